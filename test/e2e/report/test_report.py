"""The figures of `report --json`, on traces that python3-otf2 wrote from docs/format.md."""
import fractions
import math
import random

import pytest
from pytest import approx

from harness import assert_valid, metrics, totals
from written_traces import MS, S, ramp, run


def test_report_has_the_facts_of_the_run(metrihost, folder):
    with run(folder / "run", 2, argument=["./app", "two words", ""], exit_status=137, signal=9,
             missed_ticks=4, meta__size="large") as written:
        written.series("page-faults", ramp(1000, 2, first=77))
    assert_valid(folder / "run")
    report = metrihost.report()
    assert {key: report[key] for key in ("format", "command", "exit_status", "signal", "seconds",
                                         "complete", "missed_ticks", "own_cpu_seconds")} == {
        "format": 1, "command": ["./app", "two words", ""], "exit_status": 137, "signal": 9,
        "seconds": 2, "complete": True, "missed_ticks": 4, "own_cpu_seconds": 0.003}
    assert report["started"].startswith("2023-11-14T22:13:20")
    assert report["facts"]["meta.size"] == "large"
    assert (report["energy"], report["job"], report["window"]) == (None, None, None)
    assert report["threads"] == report["regions"] == report["problems"] == []
    faults = metrics(report)["page-faults"]
    assert (faults["total"], faults["rate"], faults["samples"]) == (2000, 1000, 201)
    assert metrihost.report("run/traces.otf2") == report


def test_totals_are_exact_and_scaled(metrihost, folder):
    with run(folder / "run") as written:
        written.series("huge", [(0, 1), (S, 2**64 - 1)])
        written.series("twice", [(0, 0), (MS, 2**64 - 1), (2 * MS, 0, "restart"), (S, 2**64 - 1)])
        written.series("signed", [(0, -2**63), (S, 2**63 - 1)], type="i")
        written.series("debt", [(0, -2**62 - 1), (S, -2**62)], type="i", mode="RELATIVE_POINT")
        written.series("kibibytes", [(0, 0), (S, 2**60 + 1)], unit="B", base=2, exponent=10)
        written.series("time", [(0, 5), (S, 300_000_005)], unit="s", exponent=-9)
        written.series("real", [(t * MS, t * 0.1) for t in range(1001)], type="d")
    assert totals(metrihost.report()) == {
        "huge": 2**64 - 2, "twice": 2**65 - 2, "signed": 2**64 - 1, "debt": -2**63 - 1,
        "kibibytes": 2**70 + 1024, "time": 0.3, "real": 100.0}
    assert "18,446,744,073,709,551,614" in metrihost("report", "run").stdout


@pytest.mark.parametrize("mode, total, mean", [
    ("ACCUMULATED_START", 30, None), ("ACCUMULATED_POINT", 30, None),
    ("ACCUMULATED_LAST", 30, None), ("ACCUMULATED_NEXT", 30, None),
    ("RELATIVE_POINT", 70, None), ("RELATIVE_LAST", 70, None), ("RELATIVE_NEXT", 70, None),
    ("ABSOLUTE_POINT", None, 26.25), ("ABSOLUTE_LAST", None, 35), ("ABSOLUTE_NEXT", None, 17.5)])
def test_each_mode(metrihost, folder, mode, total, mean):
    with run(folder / "run") as written:
        written.series("m", [(0, 10), (250 * MS, 20), (S, 40)], mode=mode)
    metric = metrics(metrihost.report())["m"]
    assert (metric["total"], metric["mean"]) == (total, mean)
    assert (metric["min"], metric["max"]) == ((10, 40) if mean else (None, None))


def test_unknown_is_null(metrihost, folder):
    with run(folder / "run", exit_status=None, own_cpu_ns=None) as written:
        written.series("never", [], notes={"missed": 100})
        written.series("once", [(0, 5)])
        written.series("restarted", [(0, 5), (S, 9, "restart")])
        written.series("level", [], mode="ABSOLUTE_POINT")
        written.series("still", [(0, 5), (S, 5)])
    report = metrihost.report()
    assert totals(report) == {"never": None, "once": None, "restarted": None, "level": None,
                              "still": 0}
    assert metrics(report)["never"]["missed"] == 100
    assert metrics(report)["level"]["mean"] is report["exit_status"] is None
    assert report["own_cpu_seconds"] is None


def test_a_falling_count_is_flagged_unless_it_is_an_estimate(metrihost, folder):
    falling = [(0, 100), (MS, 900), (2 * MS, 850), (S, 1000)]
    with run(folder / "run") as written:
        written.series("counted", falling)
        written.series("scaled", falling, notes={"estimate": "multiplexed", "coverage": 0.5})
        written.series("below", [(0, 100), (S, 90)], notes={"estimate": "multiplexed"})
    found = metrics(metrihost.report())
    assert found["counted"]["total"] is found["below"]["total"] is None
    assert "fell" in found["counted"]["invalid"]
    assert (found["scaled"]["total"], found["scaled"]["coverage"]) == (900, 0.5)
    assert totals(metrihost.report("run", "--from", "2ms"))["counted"] == 150


def test_values_that_are_no_numbers(metrihost, folder):
    holed = [(0, 1.0), (500 * MS, math.nan), (S, 3.0)]
    with run(folder / "run") as written:
        written.series("bridged", holed, type="d")
        written.series("summed", holed, type="d", mode="RELATIVE_LAST")
        written.series("level", holed, type="d", mode="ABSOLUTE_POINT")
        written.series("cut", [(0, 1.0), (MS, 2.0), (S, math.inf)], type="d")
    found = metrics(metrihost.report())
    assert (found["bridged"]["total"], found["bridged"]["partial"]) == (2, None)
    assert found["summed"]["total"] == 4 and found["summed"]["partial"]
    assert (found["level"]["mean"], found["level"]["missed"]) == (2, 1)
    assert found["cut"]["total"] == 1 and found["cut"]["partial"]


def test_the_widest_scope_gives_the_total(metrihost, folder):
    with run(folder / "run") as written:
        threads = [written.thread(100), written.thread(101), written.thread(200, pid=200)]
        for number, thread in enumerate(threads, 1):
            for name in ("everywhere", "by-process", "by-thread"):
                thread.series(name, ramp(number * 100))
            thread.series("time", ramp(100 if number == 2 else 1), unit="s", exponent=-3)
        threads[0].series("holed", ramp(7))
        threads[1].series("holed", [(0, 1)])
        for pid in (100, 200):
            written.series("everywhere", ramp(1000), pid=pid)
            written.series("by-process", ramp(1000), pid=pid)
        written.series("everywhere", ramp(9000))
    report = metrihost.report()
    assert totals(report) == {"everywhere": 9000, "by-process": 2000, "by-thread": 600,
                              "time": approx(0.102), "holed": 7}
    assert metrics(report)["holed"]["partial"]
    busiest = report["threads"][0]
    assert (busiest["pid"], busiest["tid"], busiest["name"]) == (100, 101, "worker101")
    assert busiest["totals"] == {"everywhere": 200, "by-process": 200, "by-thread": 200,
                                 "time": 0.1, "holed": None}
    assert {p["pid"]: (p["totals"]["by-process"], p["totals"]["by-thread"])
            for p in report["processes"]} == {100: (1000, 300), 200: (1000, 300)}


def test_many_threads_need_few_descriptors(metrihost, folder):
    with run(folder / "run") as written:
        for tid in range(300):
            written.thread(tid).series("work", [(0, 0), (S, tid)])
    report = metrihost.report("run", before=["prlimit", "--nofile=16"])
    assert [thread["totals"]["work"] for thread in report["threads"]] == list(range(299, -1, -1))
    assert "and 280 more" in metrihost("report", "run").stdout


@pytest.mark.parametrize("facts, complete", [
    ({"problem": [{"severity": "warning", "source": "p", "text": "slow"}]}, True),
    ({"problem": [{"severity": "loss", "source": "p", "text": "crashed"}]}, False),
    ({"recovered": 1}, False)])
def test_completeness(metrihost, folder, facts, complete):
    with run(folder / "run", **facts) as written:
        written.series("m", ramp(5))
    report = metrihost.report()
    assert (report["complete"], report["problems"]) == (complete, facts.get("problem", []))
    assert bool(metrics(report)["m"]["partial"]) == ("recovered" in facts)
    assert ("INCOMPLETE" in metrihost("report", "run").stdout) != complete


def test_windows(metrihost, folder):
    with run(folder / "run") as written:
        written.series("count", [(-MS, 0), (400 * MS, 400), (600 * MS, 1000), (S + MS, 1100)])
        written.series("level", [(0, 0), (S, 100)], mode="ABSOLUTE_POINT")
        written.thread(1).series("early", ramp(100, 0.1))
    exact = metrihost.report("run", "--from", "400ms", "--to", "0.6s")
    assert (exact["seconds"], exact["window"]) == (0.2, {"from": 0.4, "to": 0.6})
    count, level = metrics(exact)["count"], metrics(exact)["level"]
    assert (count["total"], count["rate"], count["estimate"]) == (600, 3000, None)
    assert (level["min"], level["mean"], level["max"]) == approx((40, 50, 60))
    assert (exact["threads"], totals(exact)["early"]) == ([], 0)

    between = metrics(metrihost.report("run", "--from", "500ms", "--to", "1h"))["count"]
    assert between["total"] == 400 and between["estimate"]
    assert "took 1 s" in metrihost("report", "run", "--from", "1s", status=1).stderr
    assert "later than" in metrihost("report", "run", "--from", "2s", "--to", "1s", status=2).stderr
    assert "--to" in metrihost("report", "run", "--to", "5", status=2).stderr


@pytest.mark.parametrize("seed", range(5))
def test_windows_add_up_and_agree_with_a_model(metrihost, folder, seed):
    chance = random.Random(seed)
    times = sorted(chance.randrange(-5, 1005) * MS for _ in range(60))
    steps = [chance.randrange(2**40) for _ in times]
    restarts = {chance.randrange(len(times)) for _ in range(3)}
    running = [(time, sum(steps[:i + 1]), *["restart"] * (i in restarts))
               for i, time in enumerate(times)]
    with run(folder / "run") as written:
        written.series("running", running)
        for timing in ("POINT", "LAST", "NEXT"):
            written.series(timing, list(zip(times, steps)), mode="RELATIVE_" + timing)
    whole = {"running": sum(step for i, step in enumerate(steps) if i and i not in restarts),
             "POINT": sum(steps), "LAST": sum(steps), "NEXT": sum(steps)}
    assert totals(metrihost.report()) == whole

    cut = chance.choice([times[30], times[30] + MS // 3])
    before = totals(metrihost.report("run", "--to", f"{cut}ns"))
    after = totals(metrihost.report("run", "--from", f"{cut}ns"))
    assert {name: before[name] + after[name] for name in whole} == approx(whole, rel=1e-12)
    shares = [fractions.Fraction(max(0, min(end, cut) - begin), end - begin) if end > begin
              else begin < cut for begin, end in zip(times, times[1:])]
    assert before["running"] == approx(float(sum(
        share * steps[i] for i, share in enumerate(shares, 1) if i not in restarts)), rel=1e-12)


def two_phases(low, high, step=10 * MS):
    """Microjoules of one second at `low` watts and one at `high`."""
    return [(t, (low * min(t, S) + high * max(0, t - S)) // 1000)
            for t in range(0, 2 * S + 1, step)]


def test_energy(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.energy(two_phases(20, 60))
        written.energy(two_phases(20, 60), "package-0", "in_total")
        written.energy(two_phases(50, 100), "psys", "apart")
    energy = metrihost.report()["energy"]
    assert [energy[key] for key in ("valid", "joules", "mean_watts", "peak_watts",
                                    "delay_product")] == [True, 80, 40, approx(60), 160]
    assert [(d["name"], d["joules"], d["in_total"]) for d in energy["domains"]] == [
        ("package-0", 80, True), ("psys", 150, False)]


def stepping(watts, period, interval, seconds=3):
    """A counter of steady power that moves every `period`, read every `interval`."""
    return [(t, t // period * period * watts // 1000) for t in range(0, seconds * S + 1, interval)]


@pytest.mark.parametrize("interval, gpu_period", [(MS, None), (700_000, None), (10 * MS, 97 * MS)])
def test_peak_power_has_no_spikes(metrihost, folder, interval, gpu_period):
    domains = {"package-0": stepping(50, 976_562, interval)}
    if gpu_period:
        domains["gpu-0"] = stepping(300, gpu_period, interval)
    with run(folder / "run", 3) as written:
        for name, samples in domains.items():
            written.energy(samples, name, "in_total")
        written.energy([(at[0][0], sum(value for _, value in at)) for at in zip(*domains.values())])
    peak = metrihost.report()["energy"]["peak_watts"]
    assert peak == approx(350, rel=0.08) if gpu_period else peak == approx(50, rel=0.03)


@pytest.mark.parametrize("seconds", [3, 8])
def test_the_peak_of_a_lone_gpu_is_right_or_unknown(metrihost, folder, seconds):
    samples = stepping(300, 97 * MS, 500 * MS, seconds)
    with run(folder / "run", seconds) as written:
        written.energy(samples, "gpu0", "in_total")
        written.energy(samples)
    peak = metrihost.report()["energy"]["peak_watts"]
    assert peak == (approx(300, rel=0.02) if seconds > 7 else None)
    assert ("too short for a peak" in metrihost("report", "run").stdout) == (peak is None)


def test_a_counter_that_pauses_shows_no_peak(metrihost, folder):
    samples = [(t, 50 * 10**6 if S <= t < 1500 * MS else value)
               for t, value in stepping(50, MS, 10 * MS)]
    with run(folder / "run", 3) as written:
        written.energy(samples)
    energy = metrihost.report()["energy"]
    assert (energy["valid"], energy["peak_watts"]) == (True, approx(50))


@pytest.mark.parametrize("samples, notes, reason", [
    (two_phases(20, 60), {"invalid": "the counter was reset"}, "the counter was reset"),
    ([(0, 5)], {}, "fewer than two readings")])
def test_invalid_energy_has_no_figures(metrihost, folder, samples, notes, reason):
    with run(folder / "run", 2, formula=["watts=energy/seconds"]) as written:
        written.energy(samples, **notes)
    report = metrihost.report()
    energy = report["energy"]
    assert not energy["valid"] and reason in energy["invalid"]
    assert energy["joules"] is energy["mean_watts"] is energy["peak_watts"] is None
    assert totals(report) == {"energy": None, "watts": None}


def test_derived_metrics(metrihost, folder):
    with run(folder / "run", 2, formula=["ipc=instructions/cycles", "gone=absent*2"]) as written:
        written.series("cycles", ramp(1000, 2), notes={"estimate": "scaled", "coverage": 0.25})
        written.series("instructions", [(0, 0), (S, 1000), (2 * S, 4000)])
        written.series("zero", ramp(0, 2))
        thread = written.thread(7)
        thread.series("cycles", ramp(100))
        thread.series("instructions", ramp(50))
    report = metrihost.report("run", "--derive", "cpi=1/ipc", "--derive", "none=cycles/zero",
                              "--derive", "both=cycles+instructions")
    found = metrics(report)
    assert [found["ipc"][key] for key in ("total", "min", "max", "estimate", "coverage")] == [
        2, approx(1), approx(3), "scaled", 0.25]
    assert (found["cpi"]["total"], found["cpi"]["estimate"]) == (0.5, "scaled")
    assert found["none"]["total"] is found["none"]["max"] is None
    assert [found["both"][key] for key in ("total", "rate", "max")] == [6000, 3000, None]
    assert report["threads"][0]["totals"]["ipc"] == 0.5
    assert "gone" not in found and "absent" in report["problems"][0]["text"]
    assert "cycles" in metrihost("report", "run", "--derive", "x=cycels", status=1).stderr
