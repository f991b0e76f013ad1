"""`diff`, and --fail-if as a gate."""
import json
import math
from random import Random

import numpy
import pytest
from scipy import stats

from harness import SOURCE
from written_campaigns import noisy, write

RULE = ("--fail-if", "seconds>+5%")


def diff(metrihost, *arguments, **options):
    return json.loads(metrihost("diff", "--json", *arguments, **options).stdout)


def rows(result, section):
    return {row["key"]: row for row in result["pairs"][0][section]}


def test_campaigns_get_welchs_interval_and_say_how_the_machines_differed(metrihost):
    random = Random(1)
    a, b = noisy(random, 2, 8), noisy(random, 2.4, 13, share=0.08)
    write(metrihost.folder / "a", {"x": {"seconds": a}, "gone": {"seconds": a}})
    write(metrihost.folder / "b", {"x": {"seconds": b}}, machine={"kernel": "6.8", "smt": "off"})
    result = diff(metrihost, "a", "b")
    errors = [(stats.sem(side) / numpy.mean(side)) ** 2 for side in (a, b)]
    degrees = math.floor(sum(errors) ** 2 / (errors[0] ** 2 / 7 + errors[1] ** 2 / 12))
    ends = stats.t.interval(0.95, degrees, math.log(numpy.mean(b) / numpy.mean(a)),
                            sum(errors) ** 0.5)
    row = rows(result, "metrics")["seconds"]
    assert [row["low"], row["high"]] == pytest.approx(numpy.exp(ends))
    assert row["verdict"] == "more"
    assert result["machine"] == [{"key": "kernel", "a": "6.1", "b": "6.8"},
                                 {"key": "smt", "a": None, "b": "off"}]
    assert result["notes"] == ["Only a has 'gone'."]


@pytest.mark.parametrize("command", ["diff", "report"])
def test_the_gate_trips_on_a_regression_and_seldom_on_noise(metrihost, command):
    random = Random(2)

    def trips(factor, share):
        a, b = ({"seconds": noisy(random, mean, share=share)} for mean in (1, factor))
        if command == "diff":
            folders = [write(metrihost.folder / "a", {"x": a}),
                       write(metrihost.folder / "b", {"x": b})]
        else:
            folders = [write(metrihost.folder / "a", {"old": a, "new": b})]
        status = metrihost(command, *folders, *RULE, status=None).returncode
        assert status in (0, 3)
        return status == 3

    assert all(trips(1.1, 0.03) for _ in range(8))
    # At this noise, the limit alone would be passed in a quarter of the trials.
    assert sum(trips(1, 0.15) for _ in range(40)) <= 2


def test_the_gate_does_not_pass_what_it_cannot_judge(metrihost):
    write(metrihost.folder / "a", {"x": {"seconds": [2, 2.1, 2]}})
    write(metrihost.folder / "b", {"x": {"seconds": [1, 1.1, 1]}})
    metrihost("diff", "a", "b", *RULE)
    assert "tripped" in metrihost("diff", "a", "b", "--fail-if", "seconds < -20 %", status=3).stderr
    said = metrihost("diff", "a", "b", "--fail-if", "energy>5%", status=1).stderr
    assert "no comparison has 'energy'; there are seconds" in said
    for rule in ["seconds", "seconds>5", ">5%", "seconds>-5%", "seconds<5%", "seconds>nan%"]:
        assert "--fail-if" in metrihost("diff", "a", "b", "--fail-if", rule, status=2).stderr
    metrihost("run", "-o", "failed", "--", "false", status=1)
    assert "failed" in metrihost("diff", "a", "failed", *RULE, status=1).stderr


def test_single_runs_go_down_to_regions_and_programs_and_claim_nothing(metrihost):
    mark = f"{metrihost.path} mark"
    for name, work in ("a", "sleep 0.05"), ("b", "sleep 0.4; head -c 30M /dev/zero | sha256sum"):
        metrihost("run", "-o", name, "--", "sh", "-c",
                  f"{mark} begin solve; {work}; {mark} end solve")
    result = diff(metrihost, "a", "b")
    solve = rows(result, "regions")["region:solve:seconds"]
    assert [solve["a"], solve["b"]] == pytest.approx(
        [metrihost.report(name)["regions"][0]["seconds"] for name in "ab"])
    added = rows(result, "programs")["program:sha256sum:seconds"]
    assert added["a"] is None and added["b"] > 0
    assert {row["verdict"] for row in rows(result, "metrics").values()} == {"too few runs"}
    assert "command" in [change["key"] for change in result["machine"]]
    done = metrihost("diff", "a", "b", "--fail-if", "region:solve:seconds>+5%", status=None)
    assert (done.returncode == 3) == (solve["ratio"] > 1.05)
    assert "only in B" in done.stdout and "may be noise" in done.stdout


def test_compare_is_a_gate_and_an_old_campaign_can_be_diffed(metrihost):
    quick = ("compare", "-q", "-r", 4, "-w", 0, "--idle", 0, "--no-energy", "--capture", r"n=(\d+)")
    said = metrihost(*quick, "--fail-if", "n>+5%", "echo 100", "echo 110", status=3).stderr
    assert "tripped: n>+5%: 'echo 110' against 'echo 100': +10.0%" in said
    metrihost(*quick, "--fail-if", "n>+15%", "echo 100", "echo 110")
    metrihost(*quick, "--fail-if", "n>15", "-o", "never", "true", "true", status=2)
    assert not (metrihost.folder / "never").exists()
    old = SOURCE / "test/stored/format-1/campaign"
    assert rows(diff(metrihost, old, old, *RULE), "metrics")["seconds"]["ratio"] == 1
