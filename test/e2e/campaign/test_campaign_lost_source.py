"""A source that is lost during a campaign's runs costs only its own figures."""
import json


def test_runs_are_kept_when_a_plugin_crashes_in_them(metrihost):
    done = metrihost("compare", "-r", "2", "-w", "0", "--no-energy", "--json", "-i", "1ms",
                     "-e", "cpu-time", "--plugin", f"{metrihost.plugin('puppet')}=a",
                     "sleep 0.05", "sleep 0.1",
                     env={"PUPPET_IN": "get_optional_value", "PUPPET_AT": 3,
                          "PUPPET_FAULT": "crash"})
    results = json.loads(done.stdout)
    assert results["excluded_runs"] == 0 and len(results["runs"]) == 4
    assert "crashed" in done.stdout and "partial" in done.stdout
