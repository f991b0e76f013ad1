"""Counter histories that have fooled other tools, replayed to the rapl plugin. Values are in uJ."""
import random

import pytest

import machines
from machines import AMD_RANGE, DRAM_RANGE, INTEL_RANGE, PSYS_RANGE
from meter_host import SECOND, MeterHost

PACKAGE = "package-0"


def one_package(metrihost, range_uj=INTEL_RANGE):
    machine = machines.Machine(metrihost)
    machine.zone("intel-rapl:0", PACKAGE, range_uj)
    return machine


def replay(metrihost, readings, range_uj=INTEL_RANGE, seconds=1):
    with MeterHost(one_package(metrihost, range_uj)) as host:
        host.replay(({PACKAGE: reading} for reading in readings), seconds)
    return host


def reading_after(used_uj, nanojoules_per_count=61035):
    """What the kernel shows once the hardware has counted this much."""
    return (used_uj * 1000 // nanojoules_per_count) % 2**32 * nanojoules_per_count // 1000


def test_a_wrap_is_no_negative_power(metrihost):
    host = replay(metrihost, [262000000000, 1000000])
    assert (host.total_uj, host.marks) == (144328911, {})


def test_a_long_run_loses_no_range(metrihost):
    host = replay(metrihost, [reading_after(292955 * 10**6 * i // 359) for i in range(360)],
                  seconds=5)
    assert (host.total_uj, host.marks) == (pytest.approx(292955e6, abs=62), {})


def test_readings_at_the_plugins_own_period_catch_every_wrap(metrihost):
    with MeterHost(one_package(metrihost)) as host:
        assert int(host.facts["max_period_ns"]) == SECOND
        host.replay({PACKAGE: reading_after(400 * 10**6 * second)} for second in range(2001))
    assert (host.total_uj, host.marks) == (pytest.approx(800e9, abs=64), {})


def test_a_total_above_a_megajoule(metrihost):
    machine = machines.server(metrihost, sockets=4, dram=False)
    with MeterHost(machine) as host:
        host.replay(({domain: reading_after(300 * 10**6 * second) for domain in machine.counters}
                     for second in range(0, 3601, 20)), seconds=20)
    assert (host.total_uj, host.marks) == (pytest.approx(4320000e6, abs=4 * 65), {})


@pytest.mark.parametrize("range_uj", [None, 0, "", "unknown"])
def test_a_fall_without_a_range_is_a_flagged_gap(metrihost, range_uj):
    host = replay(metrihost, [5000, 9000, 100, 600], range_uj)
    assert host.values[PACKAGE] == [0, 4000, 4000, 4500]
    assert "gap" in host.marks[PACKAGE]["invalid"]


def test_a_counter_without_a_range_is_valid_until_it_falls(metrihost):
    host = replay(metrihost, [5000, 4000000000], None, seconds=10)
    assert (host.total_uj, host.marks) == (3999995000, {})


@pytest.mark.parametrize("readings, range_uj, word", [
    ([100000000000, 5000000], INTEL_RANGE, "reset"),
    ([100000000000, 99999999999], INTEL_RANGE, "reset"),
    ([4000000000, 10000], None, "gap"),
    ([9000000, 10000], 5000000, "gap"),
    ([71742470720, 76885335520, 80078047008], INTEL_RANGE, "implausible"),
    ([76885335520, 80078047008], INTEL_RANGE, "implausible"),
    ([7, 7, 7], INTEL_RANGE, "never moved"),
])
def test_a_faulty_history_is_invalid_and_adds_nothing(metrihost, readings, range_uj, word):
    host = replay(metrihost, readings, range_uj, seconds=0.001 if range_uj == 5000000 else 1)
    assert word in host.marks[PACKAGE]["invalid"]
    assert host.total_uj == 0


def test_impossible_power_in_small_steps_is_flagged(metrihost):
    host = replay(metrihost, [40000000 * tick for tick in range(100)], seconds=0.01)
    assert "implausible" in host.marks[PACKAGE]["invalid"]


def test_a_counter_that_pauses_and_catches_up_is_valid(metrihost):
    host = replay(metrihost, [0, *[300000000] * 60, 18300000000, 18600000000, 18600000000])
    assert (host.total_uj, list(host.marks[PACKAGE])) == (18600000000, ["estimate"])


def test_a_suspend_is_invalid_even_if_the_counter_looks_fine(metrihost):
    with MeterHost(one_package(metrihost)) as host:
        host.asleep_ns = 500 * SECOND
        host.read("first", 1, {PACKAGE: 1000})
        host.read("tick", 1, {PACKAGE: 2000})
        assert not host.marks
        host.asleep_ns += 2 * SECOND
        host.read("last", 1, {PACKAGE: 3000})
    assert "suspended" in host.marks[PACKAGE]["invalid"]


@pytest.mark.parametrize("range_uj, seconds, hides", [
    (INTEL_RANGE, 170, False), (INTEL_RANGE, 700, True), (AMD_RANGE, 40, False),
    (AMD_RANGE, 170, True), (None, 170, True)])
def test_a_gap_is_invalid_if_it_could_hide_a_wrap(metrihost, range_uj, seconds, hides):
    host = replay(metrihost, [1000, 5000000], range_uj, seconds)
    assert ("hide a wrap" in host.marks[PACKAGE].get("invalid", "")) == hides


@pytest.mark.parametrize("garbage", ["", "N/A", "-5", "12x", "9" * 25])
def test_a_failed_read_is_a_missed_sample(metrihost, garbage):
    host = replay(metrihost, [1000, garbage, 3000, garbage, 7000])
    assert (host.values[PACKAGE], host.marks) == ([0, 2000, 6000], {})


def test_failed_reads_can_add_up_to_a_gap(metrihost):
    host = replay(metrihost, [1000, *[""] * 50, 3000], AMD_RANGE)
    assert "hide a wrap" in host.marks[PACKAGE]["invalid"]


@pytest.mark.parametrize("readings, end", [(["", 1000, 3000], "start"), ([1000, 3000, ""], "end")])
def test_a_missing_first_or_last_reading_makes_it_partial(metrihost, readings, end):
    host = replay(metrihost, readings)
    assert host.total_uj == 2000 and end in host.marks[PACKAGE]["partial"]


def test_a_run_of_under_a_hundred_updates_is_an_estimate(metrihost):
    assert replay(metrihost, [0, 9000], seconds=0.09).marks[PACKAGE]["estimate"] == (
        "+/- 2%: the run is short for this counter; run for 0.1 s or more")
    assert not replay(metrihost, [0, 9000], seconds=0.1).marks


@pytest.mark.parametrize("ticks, reason", [(8, "only once"), (25, "run for 100 s"), (1001, "")])
def test_rapl_that_a_hypervisor_advances_once_a_second(metrihost, ticks, reason):
    host = replay(metrihost, [(tick + 5) // 10 * 10**8 for tick in range(ticks)], seconds=0.1)
    assert reason in host.marks[PACKAGE]["estimate"] if reason else not host.marks


def test_graphics_that_are_switched_off_are_no_slow_counter(metrihost):
    with MeterHost(machines.laptop(metrihost), token="uncore") as host:
        host.replay({"package-0/uncore": reading} for reading in [0, 900, 900, 900])
    assert (host.used_uj("package-0/uncore"), host.marks) == (900, {})


class Model:
    """A hardware counter in unbounded integers, and the kernel's view of its low 32 bits."""

    def __init__(self, rng, nanojoules_per_count):
        self.unit = nanojoules_per_count
        self.count = rng.choice([rng.randrange(2**32), 2**32 - rng.randrange(1, 10**6)])
        self.shown = self.first = self.count
        self.most_watts = rng.choice([20, 400, 1400])

    def step(self, rng, microseconds, pause):
        self.count += rng.randint(1, self.most_watts) * microseconds * 1000 // self.unit
        if not pause:
            self.shown = self.count

    @property
    def reading(self):
        return self.shown % 2**32 * self.unit // 1000

    def agrees_with(self, used_uj):
        """The kernel rounds each reading down, and its range: under 2 uJ a wrap."""
        wraps = self.shown // 2**32 - self.first // 2**32
        return abs(used_uj * 1000 - (self.shown - self.first) * self.unit) < 1000 + 2000 * wraps


def random_machine(metrihost, rng):
    machine, models = machines.Machine(metrihost), {}
    units = {INTEL_RANGE: 61035, AMD_RANGE: 15258, DRAM_RANGE: 15300, PSYS_RANGE: 10**9}

    def add(zone, name, domain, range_uj):
        machine.zone(zone, name, range_uj)
        models[domain] = Model(rng, units[range_uj])

    sockets = rng.randint(1, 3)
    for socket, index in enumerate(rng.sample(range(16), sockets)):
        name = f"package-{socket}"
        add(f"intel-rapl:{index:x}", name, name, rng.choice([INTEL_RANGE, AMD_RANGE]))
        if rng.random() < 0.5:
            add(f"intel-rapl:{index:x}:0", "dram", f"{name}/dram", DRAM_RANGE)
    if rng.random() < 0.3:
        add("intel-rapl:10", "psys", "psys", PSYS_RANGE)
    return machine, models


def wander(host, models, rng, steps):
    """Uneven ticks, pauses and failed reads, none long enough to hide a wrap."""
    for step in range(steps):
        seconds = rng.choice([0.001, 0.01, 1, 7, 10])
        settle = step % 4 == 3
        for model in models.values():
            model.step(rng, round(seconds * 1e6), pause=not settle and rng.random() < 0.1)
        host.read("tick", seconds, {domain: model.reading if settle or rng.random() > 0.1 else ""
                                    for domain, model in models.items()})


@pytest.mark.parametrize("seed", range(24))
def test_random_histories_agree_with_a_big_integer_model(metrihost, seed):
    rng = random.Random(seed)
    machine, models = random_machine(metrihost, rng)
    reset = rng.choice([None, None, PACKAGE])
    with MeterHost(machine) as host:
        host.read("first", 0, {domain: model.reading for domain, model in models.items()})
        wander(host, models, rng, 200)
        if reset:
            models[reset].shown = models[reset].count = models[reset].count - 2**30
            host.read("tick", 1, {reset: models[reset].reading})
        wander(host, models, rng, 40)
        host.read("last", 0)

    assert {(name, mark) for name, marks in host.marks.items() for mark in marks
            if mark != "estimate"} == ({(reset, "invalid")} if reset else set())
    for domain, model in models.items():
        assert host.values[domain] == sorted(host.values[domain])
        assert domain == reset or model.agrees_with(host.used_uj(domain)), domain
    assert host.total_uj == sum(host.used_uj(domain) for domain in models if domain != "psys")
