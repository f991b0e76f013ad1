"""A source that is lost during a campaign's runs costs only its own figures."""
import json
import shlex

import machines


def test_runs_are_kept_when_a_plugin_crashes_in_them(metrihost):
    done = metrihost("compare", "-r", "2", "-w", "0", "--no-energy", "--json", "-i", "1ms",
                     "-e", "cpu-time", "--plugin", f"{metrihost.plugin('puppet')}=a",
                     "sleep 0.05", "sleep 0.1",
                     env={"PUPPET_IN": "get_optional_value", "PUPPET_AT": 3,
                          "PUPPET_FAULT": "crash"})
    results = json.loads(done.stdout)
    assert results["excluded_runs"] == 0 and len(results["runs"]) == 4
    assert "crashed" in done.stdout and "partial" in done.stdout


def hanging_gpu(metrihost, *hangs):
    """Compares two commands. Where `hangs` says so, the GPU's counter blocks whoever reads it."""
    machine = machines.Machine(metrihost)
    counter = machine.gpu() / "energy_uj"
    work = shlex.join(machine.consume({"gpu0": 10}, 0.05))
    hang = f"mkfifo fifo; mv fifo {counter}; sleep 0.05"
    done = metrihost("compare", "-r", 1, "-w", int(all(hangs)), "--idle", 0, "-i", "10ms", "--json",
                     "-e", "cpu-time", "--plugin-timeout", "0.7s",
                     "--cleanup", f"rm {counter}; echo 5000000000 >{counter}",
                     *(hang if one else work for one in hangs), before=machine.before)
    return json.loads(done.stdout)


def test_an_energy_source_that_hangs_in_every_run_costs_only_the_energy(metrihost):
    results = hanging_gpu(metrihost, True, True)
    assert results["excluded_runs"] == 0 and results["headline_metric"] == "seconds"
    assert [metric["name"] for metric in results["metrics"]] == ["seconds", "cpu-time"]
    assert [run["values"]["energy"] for run in results["runs"]] == [None, None]
    assert "An energy source was lost in 2 of 2 runs" in results["notes"][0]


def test_the_energy_of_other_runs_still_counts(metrihost):
    results = hanging_gpu(metrihost, False, True)
    whole, lost = (c["metrics"] for c in results["configurations"])
    assert whole["energy"]["mean"] == 10 and lost["energy"]["runs"] == 0
    assert lost["seconds"]["runs"] == 1 and "lost in 1 of 2 runs" in results["notes"][0]
