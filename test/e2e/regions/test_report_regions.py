"""Call trees, and the energy and counters of regions."""
import json

import otf2
from pytest import approx

from written_traces import MS, S, ramp, run


def regions(report):
    return {"/".join(region["path"]): region for region in report["regions"]}


def steady(watts, seconds=2):
    return ramp(watts * 10**6, seconds)


def test_call_tree(metrihost, folder):
    with run(folder / "run", 2, regions__pair_ns=50) as written:
        written.thread(1).calls(
            ("main", 0, 2 * S, ("solve", 0, 200 * MS, ("solve", 0, 100 * MS)),
             ("solve", S, 1600 * MS), ("io", 1600 * MS, 1700 * MS)),
            io={"kind": "phase", "open": True})
        written.thread(2).calls(("main", 0, S))
    found = regions(metrihost.report())
    assert list(found) == ["main", "main/solve", "main/solve/solve", "main/io"]
    assert [found["main/solve"][key] for key in (
        "calls", "seconds", "exclusive_seconds", "min_seconds", "mean_seconds", "max_seconds",
        "percent", "overhead_seconds", "joules")] == [
        2, 0.8, 0.7, 0.2, 0.4, 0.6, 40, approx(150e-9), None]
    assert (found["main/io"]["kind"], found["main/io"]["open"]) == ("phase", True)
    assert (found["main"]["seconds"], found["main"]["percent"]) == (3, 100)
    assert found["main"]["threads"] == {"count": 2, "min": 1, "mean": 1.5, "max": 2,
                                        "deviation": 0.5, "min_at": "thread 2",
                                        "max_at": "thread 1"}


def test_phases_get_their_energy(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.energy([(t, (20 * min(t, S) + 60 * max(0, t - S)) // 1000)
                        for t in range(0, 2 * S + 1, 10 * MS)])
        written.thread(1).calls(("low", 5 * MS, S), ("high", S, 2 * S, ("blip", S, S + MS)))
    found = regions(metrihost.report())
    assert [found[name]["joules"] for name in ("low", "high")] == approx([19.9, 60], rel=1e-3)
    assert found["high"]["energy_marks"]["estimate"] is None
    assert "shorter" in found["high/blip"]["energy_marks"]["estimate"]

    window = regions(metrihost.report("run", "--from", "500ms", "--to", "1500ms"))
    assert [(window[name]["seconds"], window[name]["joules"]) for name in ("low", "high")] == [
        (0.5, approx(10)), (0.5, approx(30))]


def test_overlapping_threads_share_the_energy(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.energy(steady(100))
        written.thread(1).calls(("work", 0, S))
        written.thread(2).calls(("work", 0, S))
        written.thread(3).calls(("other", 500 * MS, 1500 * MS))
    found = regions(metrihost.report())
    assert found["work"]["joules"] == approx(50 + 50 * 2 / 3)
    assert found["work"]["joules"] + found["other"]["joules"] == approx(150)
    assert "equal share" in found["other"]["energy_marks"]["estimate"]

    alone = regions(metrihost.report("run", "--region", "work"))
    assert (alone["work"]["joules"], alone["other"]["joules"]) == (approx(100), None)
    assert alone["work"]["energy_marks"]["estimate"] is None
    assert "'work' gets all" in metrihost("report", "run", "--region", "work").stdout
    assert "did you mean 'work'" in metrihost("report", "run", "--region", "wrok", status=1).stderr


def test_a_share_of_the_runs_counter_says_so(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.series("faults", ramp(1001, 2))
        written.thread(1).calls(("busy", 0, S), ("alone", S, 1234 * MS))
        written.thread(2).calls(("asleep", 0, S))
    found = regions(metrihost.report())
    assert "--per-thread" in found["asleep"]["estimates"]["faults"]
    assert found["alone"]["estimates"]["faults"] == "taken from the timeline"
    text = metrihost("report", "run").stdout
    assert "--per-thread" in text and "~234\n" in text


def test_calls_shorter_than_an_interval_get_energy_but_no_counts(metrihost, folder):
    turns = [(name, t + offset, t + offset + MS) for t in range(0, S, 2 * MS)
             for name, offset in (("ping", 0), ("pong", MS))]
    with run(folder / "run", 2, formula=["twice=2*faults"]) as written:
        written.series("faults", ramp(1000, 2))
        written.energy(steady(100))
        written.thread(1).calls(*turns, ("pong", S, 2 * S))
    found = regions(metrihost.report())
    assert found["ping"]["totals"] == {"energy": approx(50)}
    assert "--region-counters" in found["ping"]["unknown"]
    assert (found["pong"]["totals"]["faults"], found["pong"]["unknown"]) == (approx(1500), None)
    assert "no estimate of counters" in metrihost("report", "run").stdout


def test_many_short_calls_share_as_long_ones_do(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.energy(ramp(100 * 10**6, 2, step=100 * MS))
        for tid, name in enumerate("abc"):
            written.thread(tid).calls(*((name, t, t + 2 * MS) for t in range(0, S, 4 * MS)))
    assert [region["joules"] for region in metrihost.report()["regions"]] == approx([50 / 3] * 3)


def test_a_long_run_keeps_the_edges_of_its_phases(metrihost, folder):
    edge = 12_345 * MS
    with run(folder / "run", 50) as written:
        written.series("work", [(t, (10 * min(t, edge) + 200 * max(0, t - edge)) // 1000)
                                for t in range(0, 50 * S + 1, MS)])
        written.thread(1).calls(("idle", 0, edge), ("busy", edge, 50 * S))
    assert regions(metrihost.report())["idle"]["totals"]["work"] == approx(123.45e6, abs=1)


def test_counters_are_exact_where_stored(metrihost, folder):
    with run(folder / "run", 2, formula=["ipc=instructions/cycles"]) as written:
        written.series("cycles", ramp(9000, 2))
        written.series("instructions", ramp(9000, 2))
        written.series("faults", ramp(10, 2))
        thread = written.thread(1)
        thread.series("cycles", ramp(1000, 2))
        thread.calls(("solve", 0, S), solve={"counters": {"instructions": 2500}})
    solve = regions(metrihost.report())["solve"]
    assert solve["totals"] == approx({"instructions": 2500, "cycles": 1000, "faults": 10,
                                      "ipc": 2.5})
    assert set(solve["estimates"]) == {"cycles", "faults", "ipc"}


def test_untraced_calls_are_reckoned_and_marked(metrihost, folder):
    hot = {"calls": 1000, "ns": S, "untraced": 999}
    with run(folder / "run", 2) as written:
        written.energy(steady(100))
        written.thread(1).calls(("main", 0, 2 * S, ("hot", 0, MS)), hot=hot)
    found = regions(metrihost.report())["main/hot"]
    assert (found["calls"], found["untraced"], found["joules"]) == (1000, 999, approx(100))
    assert "reckoned" in found["energy_marks"]["estimate"]
    assert "not in the timeline" in metrihost("report", "run").stdout
    assert "lack them" in metrihost.report("run", "--to", "1s")["problems"][0]["text"]


def test_reckoning_never_exceeds_the_total(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.energy(steady(100))
        for tid in range(4):
            written.thread(tid).calls(("hot", tid * 20 * MS, (tid * 20 + 1) * MS),
                                      hot={"calls": 1900, "ns": 1900 * MS, "untraced": 1899})
    assert regions(metrihost.report())["hot"]["joules"] == approx(200)


def test_invalid_energy_gives_regions_none(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.energy(steady(100), invalid="reset")
        written.thread(1).calls(("main", 0, S))
    main = regions(metrihost.report())["main"]
    assert (main["joules"], main["energy_marks"]["invalid"]) == (None, "reset")


def test_a_thread_with_no_stored_tree_is_read_from_its_records(metrihost, folder):
    with run(folder / "run", 2) as written:
        thread = written.thread(1)
        thread.boundary(otf2.events.Leave, 0, "never-begun")
        thread.boundary(otf2.events.Enter, 0, "main")
        thread.calls(("step", MS, S), stored=False)
    found = regions(metrihost.report())
    assert {path: (region["seconds"], region["open"]) for path, region in found.items()} == {
        "main": (1, True), "main/step": (0.999, False)}


def test_endless_recursion_is_folded(metrihost, folder):
    with run(folder / "run") as written:
        thread = written.thread(1)
        for time in range(1100):
            thread.boundary(otf2.events.Enter, time, "f")
            thread.boundary(otf2.events.Leave, S - time, "f")
    report = json.loads(metrihost("report", "run", "--json").stdout)
    assert len(report["regions"]) == 1024 and report["regions"][0]["seconds"] == 1
    assert "1024 deep" in report["problems"][0]["text"]
    assert "824 shorter" in metrihost("report", "run").stdout


def test_a_slow_domain_is_spread_over_its_interval(metrihost, folder):
    package, gpu = steady(50), ramp(300 * 10**6, 2, step=500 * MS)
    with run(folder / "run", 2, rapl__route="perf") as written:
        written.energy([(t, value + gpu[t // (500 * MS)][1]) for t, value in package])
        written.energy(package, "package-0", "in_total")
        written.energy(gpu, "gpu0", "in_total")
        written.thread(1).calls(("between", 100 * MS, 400 * MS))
    report = metrihost.report()
    assert regions(report)["between"]["joules"] == approx(105)
    assert (report["energy"]["route"], report["energy"]["peak_watts"]) == ("perf", None)
    window = metrihost.report("run", "--from", "100ms", "--to", "400ms")["energy"]
    assert window["joules"] == approx(105) and window["estimate"]
    assert "#" * 24 in metrihost("report", "run", env={"LC_ALL": "C"}).stdout.splitlines()[5]


def test_a_region_is_summed_over_its_paths(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.energy(steady(100))
        written.thread(1).calls(("first", 0, S, ("solve", 0, 500 * MS, ("solve", 0, 100 * MS))),
                                ("second", S, 2 * S, ("solve", S, 1300 * MS)))
        written.thread(2).calls(("solve", 0, 600 * MS))
    solve = metrihost.report("run", "--region", "solve")["region"]
    assert [solve[key] for key in ("calls", "seconds", "elapsed_seconds", "joules")] == approx(
        [3, 1.4, 0.8, 90])
    assert metrihost.report("run", "--region", "second/solve")["region"]["joules"] == approx(30)


def test_the_first_calls_of_a_tiny_region_are_no_sample(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.energy([(0, 0), (10 * MS, 10**9), (2 * S, 10**9)])
        written.thread(1).calls(("main", 0, 2 * S, ("hot", 0, 1000)),
                                hot={"calls": 10**6, "ns": 200 * MS, "untraced": 10**6 - 1})
    assert regions(metrihost.report())["main/hot"]["joules"] == approx(100, abs=1)


def test_marks_of_a_shell_cover_its_children(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.series("work", ramp(1000, 2))
        shell = written.thread(1)
        shell.series("work", ramp(1, 2))
        shell.calls(("build", 0, S), build={"children": True})
    assert regions(metrihost.report())["build"]["totals"] == {"work": 1000}


def test_untraced_calls_get_the_power_of_their_own_phase(metrihost, folder):
    burst = [("hot", 995 * MS + 100 * i, 995 * MS + 100 * i + 50) for i in range(2000)]
    trickle = [("hot", time, time + 50) for time in range(S, 2 * S, 10 * MS)]
    with run(folder / "run", 2) as written:
        written.energy([(0, 0), (S, 10 * 10**6), (2 * S, 110 * 10**6)])
        written.thread(1).calls(("main", 0, 2 * S, *burst, *trickle),
                                hot={"calls": 10**7, "ns": 500 * MS, "untraced": 10**7 - 2100})
    assert regions(metrihost.report())["main/hot"]["joules"] == approx(50, rel=0.01)
