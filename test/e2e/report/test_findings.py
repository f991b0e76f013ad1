"""Findings, the split of time, ranks, and the quiet summary, from real runs of an ordinary user.

Other tests load the machine meanwhile, so only the slowdowns that survive that are planted here.
The rules have unit tests, and `make bench BENCH=findings` plants every kind.
"""
import pytest

import machines
from harness import AS_USER, totals
from launchers import finish, open_mpi
from slowdowns import PLANTS


@pytest.mark.parametrize("kind, words", [
    ("cpu-starved", "other processes used"), ("busy-machine", "their energy is in the total"),
    ("outlived", "still running when the command ended")])
def test_a_planted_slowdown_is_named(metrihost, kind, words):
    with PLANTS[kind](metrihost) as (command, before):
        done = metrihost("run", "-o", "run", "--", *command, before=[*before, *AS_USER])
    found = {finding["kind"]: finding["text"] for finding in metrihost.report()["findings"]}
    assert words in found[kind] and words in done.stderr


def test_the_parts_of_the_time_add_up(metrihost):
    report = metrihost.record(metrihost.target("burden"), "spin=200", "sleep=300", before=AS_USER)
    time = report["time"]
    assert time["computing_seconds"] + time["kernel_seconds"] == pytest.approx(
        totals(report)["task-clock"], abs=0.01)
    assert 0.25 < time["asleep_seconds"] < report["seconds"] - 0.19
    assert sum(time.values()) == pytest.approx(report["seconds"], rel=0.1)


def test_ranks_have_a_table_and_a_node_the_sum_of_their_memory(metrihost):
    printed = finish([
        metrihost.start("run", "-o", "run", metrihost.target("burden"), f"touch={pages}",
                        "sleep=400", env=open_mpi(rank, 3))
        for rank, pages in enumerate([5000, 5000, 40000])])
    report = metrihost.report()
    assert [(rank["rank"], rank["signal"]) for rank in report["ranks"]] == [
        (0, None), (1, None), (2, None)]
    assert [rank["outlier"] for rank in report["ranks"]] == [False, False, True]
    assert report["ranks"][2]["peak_bytes"] == pytest.approx(40000 * 4096, rel=0.05)
    assert report["job"]["nodes"][0]["peak_bytes"] == pytest.approx(50000 * 4096, rel=0.05)
    assert "outlier" in "".join(printed) and "peak memory of a node" in "".join(printed)


def test_the_summary_of_an_ordinary_run_fits_a_screen_and_has_no_footnote(metrihost):
    script = f"{metrihost.target('burden')} touch=20000 spin=300 write=2000 | cat"
    done = metrihost("run", "sh", "-c", script, before=AS_USER, env={"COLUMNS": 80})
    lines = done.stderr.partition("Finding:")[0].splitlines()
    assert len(lines) <= 27 and max(map(len, lines)) <= 80
    assert "peak memory" in done.stderr and "Time:" in done.stderr
    for noise in "[1]", "Note:", "unavailable", "sudo", "context-switches":
        assert noise not in done.stderr


def test_only_the_full_report_says_why_energy_and_functions_are_missing(metrihost):
    before = [*machines.Machine(metrihost).before, metrihost.target("no_perf_event")]
    brief = metrihost("run", "-o", "run", "true", before=before).stderr
    full = metrihost("report", "run").stdout
    assert "No energy: rapl: no RAPL counters" in full and "RAPL" not in brief
    assert "perf_event" in full.partition("No functions: ")[2] and "perf_event" not in brief


def test_a_metric_that_was_named_is_shown(metrihost):
    assert "major-faults" in metrihost("run", "-e", "+major-faults", "true").stderr
