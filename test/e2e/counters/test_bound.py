"""What a default run says of memory and computing, on simulated CPUs."""
import shutil

import pytest
from pytest import approx

import cpu_events
from harness import metrics
from perf_rights import LABEL, needs_perf

pytestmark = needs_perf

ZEN_LOADS, ZEN_STORES, ARM_BACKEND = 0xA2D6, 0x04AE, 0x24


def run(metrihost, machine, *options, steps=("spin=260",)):
    done = metrihost("run", "-o", "run", "--no-stacks", *options, "--", metrihost.target("burden"),
                     *steps, before=machine.before)
    return done.stderr, metrihost.report()


@pytest.mark.parametrize("cpu, changes, by, shares, words", [
    ("alderlake", {}, "memory", (0.5, 0.5), "Bound by memory: the cores waited for it in 50%"),
    ("zen4", {ZEN_LOADS: 30}, "both", (0.3, 0.37), "Bound partly by memory"),
    ("neoverse-n1", {ARM_BACKEND: 12.5}, "computing", (0, 0.125), "in under 13% of their cycles"),
])
def test_a_default_run_says_what_binds_it(metrihost, cpu, changes, by, shares, words):
    text, report = run(metrihost, cpu_events.machine(metrihost, cpu, changes))
    bound = report["bound"]
    assert bound["by"] == by
    assert (bound["least_share"], bound["most_share"]) == approx(shares, rel=0.01)
    assert words in text and "cycles" + LABEL + "  " in text and "-stalls" not in text


@pytest.mark.parametrize("changes, steps", [
    ({ZEN_LOADS: 5, ZEN_STORES: 60}, ["spin=260"]),
    ({ZEN_LOADS: 0}, ["spin=260"]),
    ({}, ["spin=10", "sleep=260"]),
], ids=["unclear stalls", "filtered event", "asleep"])
def test_it_says_nothing_where_it_cannot_know(metrihost, changes, steps):
    text, report = run(metrihost, cpu_events.machine(metrihost, "zen4", changes), steps=steps)
    assert "load-stalls" + LABEL in metrics(report)
    assert report["bound"] is None and "Bound" not in text


@pytest.mark.parametrize("library, working_ms, spinning_ms", [
    ("libcuda.so.1", 1, 260), ("libmpi.so.40", 190, 100)])
def test_spinning_does_not_pass_for_computing(metrihost, library, working_ms, spinning_ms):
    shutil.copy(metrihost.target("burden"), metrihost.folder / library)
    machine = cpu_events.machine(metrihost, "zen4", {ZEN_LOADS: 17, ZEN_STORES: 1})
    metrihost("run", "-o", "run", "--", "sh", "-c",
              f"$0 spin={working_ms}; ./{library} spin={spinning_ms}", metrihost.target("burden"),
              before=machine.before)
    report = metrihost.report()
    assert "load-stalls" + LABEL in metrics(report) and report["bound"] is None


def test_stalls_give_their_counters_back_when_the_program_wants_them(metrihost):
    machine = cpu_events.machine(metrihost, "zen4", counters=6, taken=1, taken_later=3)
    text, report = run(metrihost, machine)
    found = metrics(report)
    assert "stopped" in found["load-stalls" + LABEL]["partial"] and "stopped" not in text
    assert found["instructions" + LABEL]["total"] == approx(
        2 * found["cycles" + LABEL]["total"], rel=0.01)
    assert report["bound"] is None


@pytest.mark.parametrize("cpu, counters, options, has_stalls", [
    ("cascadelake", 5, [], True), ("neoverse-v2", 4, ["-e", "+rss"], True),
    ("cascadelake", 4, [], False), ("zen3", 8, [], False), ("zen4", 8, ["--per-thread"], False),
    ("zen4", 8, ["-e", "+branches"], False), ("zen4", 8, ["-e", "cycles"], False),
    ("zen4", 8, ["--set", "+stalls"], True),
])
def test_stalls_take_only_counters_that_are_spare(metrihost, cpu, counters, options, has_stalls):
    machine = cpu_events.machine(metrihost, cpu, counters=counters, taken=1)
    report = run(metrihost, machine, *options, steps=["spin=2"])[1]
    assert any("-stalls" in name for name in metrics(report)) == has_stalls
    assert not metrics(report)["cycles" + LABEL]["estimate"]
    assert not [problem for problem in report["problems"] if "stalls" in problem["text"]]
