"""Energy and counters go to the region that used them: between readings, and among threads."""
import bisect
import itertools
import random

import otf2
import pytest
from pytest import approx

import machines
from harness import AS_USER, assert_valid
from region_traces import tree
from written_traces import MS, S, archive, ramp, run

US = 1000


def take_turns(regions, seconds):
    """Calls of (name, least ms, most ms, watts) in turn, and the energy at any time, in uJ."""
    chance, calls, starts, totals, watts = random.Random(1), [], [0], [0], []
    for name, least, most, power in itertools.cycle(regions):
        ns = int(chance.uniform(least, most) * MS) + chance.randrange(50 * US, 100 * US)
        if starts[-1] + ns > seconds * S:
            break
        calls.append((name, starts[-1], starts[-1] + ns))
        starts.append(starts[-1] + ns)
        watts.append(power * chance.uniform(0.95, 1.05))
        totals.append(totals[-1] + watts[-1] * ns / 1000)
    watts.append(20)

    def microjoules(time):
        at = bisect.bisect_right(starts, time) - 1
        return int(totals[at] + watts[at] * (time - starts[at]) / 1000)
    return calls, microjoules


def read_every_10_ms(microjoules, seconds, step):
    return [(time, microjoules(time - time % step)) for time in range(0, seconds * S + 1, 10 * MS)]


def fitted(metrihost, folder, regions, step, seconds=3):
    """By name: the true joules, and the region of the report."""
    calls, microjoules = take_turns(regions, seconds)
    with run(folder / "run", seconds) as written:
        written.energy(read_every_10_ms(microjoules, seconds, step))
        written.thread(1).calls(*calls)
    found = tree(metrihost.report())
    return {name: (sum(microjoules(end) - microjoules(begin) for each, begin, end in calls
                       if each == name) / 1e6, found[name]) for name, *_ in regions}


@pytest.mark.parametrize("step", [1, 976 * US])
@pytest.mark.parametrize("regions", [
    [("busy", 25, 25, 100), ("asleep", 25, 25, 20)],
    [("busy", 10, 10, 100), ("asleep", 10, 10, 20)],
    [("busy", 80, 80, 100), ("asleep", 15, 15, 20)],
    [("busy", 7, 7, 200), ("asleep", 60, 60, 20)],
    [("busy", 5, 45, 100), ("asleep", 5, 45, 20)],
    [("a", 10, 30, 200), ("b", 10, 30, 20), ("c", 13, 13, 60), ("d", 20, 20, 120)],
])
def test_regions_of_a_few_intervals_get_their_joules(metrihost, folder, regions, step):
    for truth, region in fitted(metrihost, folder, regions, step).values():
        assert region["joules"] == approx(truth, rel=0.07)
        assert abs(region["joules"] - truth) <= region["joules_bound"] < 0.35 * truth


@pytest.mark.parametrize("regions, step", [
    ([("busy", 4.925, 4.925, 100), ("asleep", 4.925, 4.925, 20)], 976 * US),  # as the readings
    ([("busy", 2, 2, 100), ("asleep", 2.7, 2.7, 20)], 976 * US),
    ([("busy", 25, 25, 100), ("asleep", 25, 25, 20)], 4 * MS),
    ([("busy", 25, 25, 100), ("asleep", 25, 25, 20)], 100 * MS),  # a GPU's counter
])
def test_the_bound_holds_where_the_readings_tell_little(metrihost, folder, regions, step):
    found = fitted(metrihost, folder, regions, step)
    for truth, region in found.values():
        assert abs(region["joules"] - truth) <= region["joules_bound"]
    assert found["asleep"][1]["energy_marks"]["estimate"]
    assert "+/-" in metrihost("report", "run").stdout


@pytest.mark.parametrize("interval", [100 * US, MS, 3 * MS])
def test_the_bound_holds_at_shorter_intervals(metrihost, folder, interval):
    calls, microjoules = take_turns([("busy", 25, 25, 100), ("asleep", 25, 25, 20)], 1)
    with run(folder / "run", 1, interval_ns=interval) as written:
        written.energy([(time, microjoules(time - time % (976 * US)))
                        for time in range(0, S + 1, interval)])
        written.thread(1).calls(*calls)
    truth = sum(microjoules(end) - microjoules(begin) for _, begin, end in calls[1::2]) / 1e6
    asleep = tree(metrihost.report())["asleep"]
    assert abs(asleep["joules"] - truth) <= min(0.1 * truth, asleep["joules_bound"])


def test_regions_inside_follow_their_parent(metrihost, folder):
    calls, microjoules = take_turns([("busy", 25, 25, 100), ("asleep", 25, 25, 20)], 1)
    with run(folder / "run", 1) as written:
        written.energy(read_every_10_ms(microjoules, 1, 1))
        written.thread(1).calls(("main", 0, S, *(
            (name, begin, end, *(("tiny", time, time + 100 * US)
                                 for time in range(begin, end - 100 * US, 200 * US)))
            for name, begin, end in calls)))
    found = tree(metrihost.report())
    assert found["main"]["joules"] == approx(microjoules(S) / 1e6)
    for name, watts in ("busy", 100), ("asleep", 20):
        tiny = found[f"main/{name}/tiny"]
        assert tiny["joules"] / tiny["seconds"] == approx(watts, rel=0.05)


def test_a_counter_that_is_read_rarely_gives_short_calls_no_figure(metrihost, folder):
    calls, count = take_turns([("busy", 25, 25, 100), ("asleep", 25, 25, 20)], 2)
    with run(folder / "run", 2) as written:
        written.series("often", read_every_10_ms(count, 2, 1))
        written.series("rarely", read_every_10_ms(count, 2, 1)[::10])
        written.energy(read_every_10_ms(count, 2, 4 * MS)[::10])
        written.thread(1).calls(("main", 0, 2 * S, *calls))
    found = tree(metrihost.report())
    assert set(found["main"]["totals"]) == {"often", "rarely", "energy"}
    asleep = found["main/asleep"]
    assert set(asleep["totals"]) == {"often", "energy"} and "readings" in asleep["unknown"]
    assert abs(asleep["joules"] - 20 * asleep["seconds"]) < asleep["joules_bound"]


def with_cpu_time(thread, *calls):
    """Calls of (name, begin, end, load), whose boundaries bear the thread's CPU time."""
    thread.calls(*(call[:3] for call in calls))
    attribute = thread.archive.definitions.attribute("metrihost::cpu_ns", type=otf2.Type.INT64)
    records, cpu_ns = iter(thread.archive.records[thread.location]), 0
    for _, begin, end, load in calls:
        next(records).attributes = {attribute: cpu_ns}
        cpu_ns += int((end - begin) * load)
        next(records).attributes = {attribute: cpu_ns}


def test_shares_follow_cpu_time(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.energy(ramp(100 * 10**6, 2))
        written.series("faults", ramp(1000, 2))
        with_cpu_time(written.thread(1), ("full", 0, S, 1), ("nap", S, 2 * S, 0))
        with_cpu_time(written.thread(2, pid=2), ("quarter", 0, S, 0.25), ("rest", S, 2 * S, 0))
        with_cpu_time(written.thread(3), ("asleep", 0, S, 0))
    found = tree(metrihost.report())
    expected = {"full": 80, "quarter": 20, "asleep": 0, "nap": 50, "rest": 50}
    for name, region in found.items():
        assert (region["joules"], region["totals"]["faults"]) == approx(
            (expected[name], 10 * expected[name]), abs=0.01)
    assert "by CPU time" in found["asleep"]["energy_marks"]["estimate"]


def test_ranks_divide_their_node_by_cpu_time(metrihost, folder):
    with archive(folder / "run") as written:
        written.run(1, job__part="node").energy(ramp(100 * 10**6, 1))
        for rank, (name, load) in enumerate([("busy", 1), ("asleep", 0)]):
            with_cpu_time(written.run(1, job__rank=rank).thread(1 + rank), (name, 0, S, load))
    found = tree(metrihost.report())
    assert (found["busy"]["joules"], found["asleep"]["joules"]) == approx((100, 0), abs=0.01)


def test_a_mark_takes_nothing_from_the_program_inside_it(metrihost, folder):
    with run(folder / "run", 2) as written:
        written.energy(ramp(100 * 10**6, 2))
        written.thread(1).calls(("build", 0, 2 * S), build={"children": True})
        written.thread(2, pid=2).calls(("solve", 0, S), ("hot", S, S + MS),
                                       hot={"calls": 500, "ns": 500 * MS, "untraced": 499})
    assert {name: region["joules"] for name, region in tree(metrihost.report()).items()} == approx(
        {"build": 200, "solve": 100, "hot": 50})


def test_a_long_run_is_fitted_although_its_curve_is_thinned(metrihost, folder):
    calls, count = take_turns([("busy", 25, 25, 100), ("asleep", 25, 25, 20)], 200)
    with run(folder / "run", 200) as written:
        written.series("work", read_every_10_ms(count, 200, 976 * US))
        for number in range(31):  # which leave it 1,024 points
            written.series(f"other{number}", [(0, 0), (200 * S, 0)])
        written.thread(1).calls(*calls)
    truth = sum(count(end) - count(begin) for name, begin, end in calls if name == "asleep")
    assert tree(metrihost.report())["asleep"]["totals"]["work"] == approx(truth, rel=0.05)


@pytest.fixture
def powered(metrihost, folder):
    """Runs `powered` with default options. Gives its true (joules, CPU seconds), and the tree."""
    def record(*arguments):
        machine = machines.server(metrihost, sockets=1, dram=False)
        (folder / "power").touch()
        (folder / "power").chmod(0o666)
        machine.environment.update(LD_PRELOAD=metrihost.mock("live_rapl"),
                                   MOCK_LIVE_RAPL=machine.counters["package-0"],
                                   MOCK_POWER_LOG=folder / "power")
        done = metrihost("run", "-q", "-o", "run", "--", metrihost.target("powered"), *arguments,
                         before=[*machine.before, *AS_USER])
        assert_valid(folder / "run")
        lines = [line.split() for line in done.stdout.splitlines()]
        return ({name: (float(joules), float(cpu)) for name, joules, cpu in lines},
                tree(metrihost.report()))
    return record


def test_a_program_that_is_busy_and_asleep_in_turn(powered):
    truth, found = powered(30, "busy:25:80,asleep:25:0")
    for name, (joules, _) in truth.items():
        assert abs(found[name]["joules"] - joules) <= min(0.1 * joules, found[name]["joules_bound"])


def test_a_thread_that_sleeps_beside_a_busy_one_gets_next_to_nothing(powered):
    truth, found = powered(1, "busy:600:80", "asleep:500:0")
    joules, cpu_seconds = truth["busy"]
    assert found["busy"]["joules"] == approx(joules, rel=0.05)
    assert found["busy"]["totals"]["task-clock"] == approx(cpu_seconds, rel=0.1)
    assert found["asleep"]["joules"] < 0.05 * joules
    assert found["asleep"]["totals"]["task-clock"] < 0.05 * cpu_seconds


@pytest.mark.parametrize("script", [
    "daemon( +asleep sleep=9 ) sleep=0.02 +busy 100( touch=1000 ) -busy",
    "+asleep fork( +busy 100( touch=1000 ) -busy ) -asleep",
    "+asleep thread( 100( 100( +busy touch=10 -busy ) ) ) -asleep",
])
def test_faults_go_to_the_thread_that_runs(metrihost, script):
    found = tree(metrihost.record("-e", "page-faults", "--", metrihost.target("marked"),
                                  *script.split()))
    assert found["asleep"]["totals"]["page-faults"] < 0.1 * 100_000
