"""The installed sets, on each simulated family of CPUs."""
import functools
import json
import operator
import os
import re

import pytest
from pytest import approx

import cpu_events
import launchers
import pmus
from cpu_events import AVX2_ALL, AVX2_DOUBLE, AVX512_ALL, AVX512_DOUBLE, CORES
from harness import AS_USER, SOURCE, metrics, totals
from perf_rights import LABEL, PARANOID, needs_perf, needs_root

pytestmark = needs_perf
on_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs libpfm4's x86 tables")

SOFTWARE_SETS = {"cpu", "io", "memory"}
CORE_SETS = {path.stem for path in (SOURCE / "sets").glob("*.set")} - SOFTWARE_SETS - {"bandwidth"}
NO_DOUBLE = {"flops-dp", "intensity-dp"}
LACKS = {"zen2": {"topdown", "stalls", *NO_DOUBLE}, "zen3": {"topdown", "stalls", *NO_DOUBLE},
         "zen4": NO_DOUBLE, "neoverse-n1": {"topdown", "flops", "intensity", *NO_DOUBLE},
         "neoverse-v1": NO_DOUBLE, "neoverse-v2": NO_DOUBLE}
# Operations in a nanosecond: all, and those in double precision.
OPERATIONS = {"skylake": (AVX2_ALL, AVX2_DOUBLE), "alderlake-p": (AVX2_ALL, AVX2_DOUBLE),
              "alderlake": (0.75 * AVX2_ALL, 0.75 * AVX2_DOUBLE), "zen2": (90, 0), "zen3": (90, 0),
              "zen4": (90, 0), "zen5": (90, 60), "neoverse-v1": (70, 0), "neoverse-v2": (50, 0)}
SHARES = ["retiring", "bad-speculation", "frontend-bound", "backend-bound"]


def record(metrihost, machine, *sets, before=()):
    metrihost("run", "-o", "run", *(f"--set={name}" for name in sets), "--",
              metrihost.target("burden"), "spin=5", before=[*machine.before, *before])
    return metrihost.report()


def figures(report):
    return {name.removesuffix(":u"): total for name, total in totals(report).items()}


def listed_sets(metrihost, machine, *pattern):
    listing = json.loads(metrihost("list", *pattern, "--json", before=machine.before).stdout)
    return listing["family"], {entry["name"]: entry for entry in listing["sets"]}


def expected_figures(cpu):
    every, double = OPERATIONS.get(cpu, (AVX512_ALL, AVX512_DOUBLE))
    by_set = {
        "ipc": {"ipc": 2, "cpi": 0.5},
        "branch": {"branches-per-instruction": 0.2, "branch-miss-rate": 0.05, "branch-mpki": 10},
        "cache": {"cache-miss-rate": 0.25, "cache-mpki": 25},
        "l1": {"l1-miss-rate": 12 / 80 if cpu.startswith("zen") else 12 / 60},
        "l2": {"l2-miss-rate": 0.5},
        "l3": {"l3-miss-rate": 0.25},
        "loadstore": {"loadstores-per-instruction": 0.4, "loadstores-per-l1-miss": 80 / 12,
                      "loadstores-per-l2-miss": 80 / 6},
        "gptl": {},
        "flops": {"flops-per-cycle": every / 100, "flops-per-instruction": every / 200},
        "flops-dp": {"dp-flops-per-cycle": double / 100, "dp-flops-per-instruction": double / 200},
        "intensity": {"intensity": every / 80},
        "intensity-dp": {"dp-intensity": double / 80},
        "topdown": dict(zip(SHARES, [0.3, 0.1, 0.2, 0.4])),
        "stalls": {"backend-stall-share": 0.7} if cpu == "neoverse-n1"
        else {"memory-stall-share": 0.5},
    }
    return {name: by_set[name] for name in CORE_SETS - LACKS.get(cpu, set())}


@pytest.mark.parametrize("cpu", CORES)
def test_the_sets_give_the_known_figures(metrihost, cpu):
    machine = cpu_events.machine(metrihost, cpu, counters=64)
    by_set = expected_figures(cpu)
    report = record(metrihost, machine, *sorted(by_set))
    found = figures(report)
    expected = {name: value for of_set in by_set.values() for name, value in of_set.items()}
    assert {name: found[name] for name in expected} == approx(expected, rel=0.01)
    if "flops" in by_set:
        assert found["gflops"] * 1e9 * report["seconds"] == approx(found["fp-operations"])

    known = {config for _, config, _ in CORES[cpu][1] + cpu_events.GRACEMONT} | {0x400}
    assert {event["config"] for event in machine.opened() if event["type"]} <= known
    marked = {name.removesuffix(":u") for name, metric in metrics(report).items()
              if metric["estimate"] or "kind of core" in str(metric["partial"])}
    assert marked == {name for name in found if cpu == "alderlake" and
                      re.match("fp-|dp-|gflops|flops|intensity", name)}


def counters_needed(cpu, events):
    """General counters. The NMI watchdog has the one for cycles, or else a general one."""
    is_intel = pmus.INTEL in pmus.CPUINFO[cpu]
    general = [event for event in events
               if not (is_intel and re.match("instructions|topdown-", event))]
    pairs = sum("event=0x03,umask" in event for event in general)
    return len(general) + pairs + cpu.startswith("zen")


def is_multiplexed(cpu, entry):
    """With two threads on each core. From Ice Lake on, the events of loads need counters 0 to 3."""
    events = {event for line in entry["events"]
              for event in re.findall(r"(?:\w+/[^/]*/\+?)+|[\w-]+", line)}
    counters = 4 if cpu in ("skylake", "cascadelake") else 6 if cpu[0] in "zn" else 8
    of_loads = sum(bool(re.search("event=0xd[01]", event)) for event in events)
    return counters_needed(cpu, events) > counters or of_loads > 4


@pytest.mark.parametrize("cpu", CORES)
def test_the_list_and_the_manual_say_what_works(metrihost, cpu):
    family, sets = listed_sets(metrihost, pmus.family(metrihost, cpu))
    del sets["bandwidth"]
    assert {name for name in sets if not sets[name]["available"]} == LACKS.get(cpu, set())
    assert all(sets[name]["counts"] for name in CORE_SETS if sets[name]["available"])

    encodings = {}
    for line in {line for entry in sets.values() for line in entry["events"]}:
        for name in re.findall(r"name=([\w-]+)", line):
            assert encodings.setdefault(name, line) == line

    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]]
            for line in (SOURCE / "docs/counter-sets.md").read_text().splitlines()]
    titles = next(row for row in rows if row[:2] == ["Family", "topdown"])
    row = next(row for row in rows if len(row) == len(titles) and family in row[0].split("`, `"))
    said = dict(zip(titles[1:], row[1:]))
    for name in CORE_SETS:
        assert said.get(name, "yes").split()[0] == (
            "no" if not sets[name]["available"] else
            "turns" if is_multiplexed(cpu, sets[name]) else "yes"), name


@on_x86
@pytest.mark.parametrize("cpu", [cpu for cpu in CORES if CORES[cpu][0]])
def test_libpfm_has_the_same_encodings(metrihost, cpu):
    table, events = CORES[cpu]
    machine = pmus.plain(metrihost, counters=64)
    machine.environment["LIBPFM_FORCE_PMU"] = table
    wanted = {names: config for names, config, _ in events if names}
    parts = sorted({name for names in wanted for name in names.split(",")})
    metrihost("run", "-e", ",".join(parts), "--", "true", before=machine.before)
    control_bits = 0x530000  # USR, OS, INT and EN, which the kernel sets itself
    encoded = {name: event["config"] & ~control_bits
               for name, event in zip(parts, machine.opened(inherit=1), strict=True)}
    assert wanted == {names: functools.reduce(operator.or_, map(encoded.get, names.split(",")))
                      for names in wanted}


# The configs of reads and of writes, and the bytes that a count of each stands for.
CONTROLLERS = {
    "skylake": ([0x01], [0x02], 64, 64), "icelake": ([0x01], [0x02], 64, 64),
    "cascadelake": ([0x0304], [0x0C04], 64, 64), "icelake-sp": ([0x0F04], [0x3004], 64, 64),
    "sapphirerapids": ([0xCF05], [0xF005], 64, 64), "emeraldrapids": ([0xCF05], [0xF005], 64, 64),
    "graniterapids": ([0xCF05, 0xCF06], [0xF005, 0xF006], 64, 64),
    "alderlake": ([0x20FF], [0x30FF], 64, 64), "alderlake-p": ([0x20FF], [0x30FF], 64, 64),
    "zen4": ([0x10A], [0x20A], 64, 64), "zen5": ([0x10A], [0x20A], 64, 64),
    "tigerlake": ([0x20FF], [0x30FF], 64, 64), "neoverse-v2": ([0x1A5], [0x1DB], 32, 1),
}


@needs_root
@pytest.mark.parametrize("cpu", CONTROLLERS)
def test_bandwidth_adds_up_the_memory_controllers(metrihost, cpu):
    reads, writes, read_bytes, written_bytes = CONTROLLERS[cpu]
    rates = ",".join(f"{pmus.UNCORE + box}:{config}=1000" for config in reads for box in (0, 1))
    machine = pmus.family(metrihost, cpu, rates=rates)
    report = record(metrihost, machine, "bandwidth")
    boxes = [pmus.UNCORE] if cpu in ("skylake", "icelake") else [pmus.UNCORE, pmus.UNCORE + 1]
    assert {(event["type"], event["config"]) for event in machine.opened()} == {
        (box, config) for box in boxes for config in reads + writes}
    counts = sorted(metric["total"] * (2**20 / 64 if metric["unit"] == "MiB" else 1)
                    for metric in report["metrics"] if metric["kind"] == "counter")
    read = read_bytes * sum(counts[len(writes):])
    written = written_bytes * sum(counts[:len(writes)])
    found = {name: total * 1e9 * report["seconds"] for name, total in totals(report).items()}
    assert [found["read-bandwidth"], found["write-bandwidth"], found["bandwidth"]] == approx(
        [read, written, read + written])


@needs_root
@pytest.mark.parametrize("cpu", ["zen2", "zen3"])
def test_the_data_fabric_takes_turns_and_is_marked(metrihost, cpu):
    machine = pmus.family(metrihost, cpu, counters=4)
    report = record(metrihost, machine, "bandwidth")
    assert {event["config"] for event in machine.opened()} == {
        high << 32 | 0x3807 | low for high in (0, 1) for low in (0, 0x40, 0x80, 0xC0)}
    lines = sum(metric["total"] for metric in report["metrics"] if metric["kind"] == "counter")
    assert totals(report)["bandwidth"] * 1e9 * report["seconds"] == approx(64 * lines)
    assert "multiplexed" in metrics(report)["bandwidth"]["estimate"]


@needs_root
def test_a_job_has_its_nodes_bandwidth_once(metrihost):
    machine = pmus.family(metrihost, "sapphirerapids")
    launchers.finish([metrihost.start("run", "-o", "run", "--set", "bandwidth", "--", "sleep", 0.02,
                                      before=machine.before, env=launchers.hydra(rank, 2))
                      for rank in range(2)])
    report = metrihost.report()
    found = totals(report)
    assert found["read-bandwidth"] * 1e9 * report["seconds"] == approx(64 * found["dram-reads"])
    assert not report["problems"]


def test_a_set_that_does_not_fit_is_scaled_and_marked(metrihost):
    machine = cpu_events.machine(metrihost, "cascadelake", counters=5, taken=1)
    found = metrics(record(metrihost, machine, "flops"))["flops-per-cycle" + LABEL]
    assert found["total"] == approx(AVX512_ALL / 100, rel=0.02)
    assert "multiplexed" in found["estimate"]


@pytest.mark.parametrize("cpu", ["cascadelake", "icelake", "sapphirerapids", "zen4", "neoverse-v2"])
def test_no_share_leaves_its_range_whatever_the_counters_say(metrihost, cpu):
    wild = {config: 10 ** (index * 7 % 5) for index, (_, config, _) in enumerate(CORES[cpu][1])}
    machine = cpu_events.machine(metrihost, cpu, wild, counters=64)
    found = figures(record(metrihost, machine, "topdown", "gptl", "branch", "cache", "stalls"))
    assert all(0 <= found[name] <= 1 for name in found
               if name in SHARES or name.endswith(("-rate", "-share")))
    assert sum(found[name] for name in SHARES) == approx(1)


@pytest.mark.parametrize("cpu, name, reason, nearest", [
    ("zen3", "topdown", "does not count its pipeline's slots", "ipc"),
    ("zen4", "intensity-dp", "by their precision", "intensity"),
    ("neoverse-n1", "topdown", "does not count its pipeline's slots", "stalls"),
    ("neoverse-v1", "bandwidth", "memory controllers of its own", "stalls"),
    ("haswell", "topdown", "no variant for this CPU", "ipc"),
])
def test_a_refusal_names_a_set_that_works(metrihost, cpu, name, reason, nearest):
    done = metrihost("run", "--set", name, "--", "touch", "ran", status=125,
                     before=pmus.family(metrihost, cpu).before)
    assert reason in done.stderr and f"`--set {nearest}`" in done.stderr
    assert not (metrihost.folder / "ran").exists()


def test_alder_lake_has_no_family_where_the_kernel_mixes_its_cores(metrihost):
    machine = pmus.plain(metrihost)
    machine.cpuinfo = metrihost.folder / "cpuinfo"
    machine.cpuinfo.write_text(pmus.CPUINFO["alderlake"])
    family, sets = listed_sets(metrihost, machine, "stalls")
    assert family is None and not sets["stalls"]["available"]


@pytest.mark.skipif(PARANOID != 2, reason="needs perf_event_paranoid 2")
def test_an_ordinary_user_gets_the_cores_but_not_the_controllers(metrihost):
    machine = cpu_events.machine(metrihost, "sapphirerapids")
    machine.environment["MOCK_PMU_LOG"] = "/dev/null"
    done = metrihost("run", "--set", "bandwidth", "--", "true", status=125,
                     before=[*machine.before, *AS_USER])
    assert "for the whole machine" in done.stderr and "`--set stalls`" in done.stderr
    found = totals(record(metrihost, machine, "topdown", before=AS_USER))
    assert found["backend-bound:u"] == approx(0.4, rel=0.01)


def test_without_a_pmu_only_the_software_sets_work(metrihost):
    machine = pmus.Pmus(metrihost, counters=0)
    sets = listed_sets(metrihost, machine)[1]
    assert {name for name in sets if sets[name]["available"]} == SOFTWARE_SETS
    assert "no hardware counters" in sets["l1"]["why_not"]
    done = metrihost("run", "--set", "l1", "--", "true", status=125, before=machine.before)
    assert "no hardware counters" in done.stderr and "do: cpu, io, memory" in done.stderr


@pytest.mark.parametrize("name, table", [
    ("flops", "amd64_fam19h_zen3"), ("intensity", "amd64_fam19h_zen3"), ("l2", "snb"),
    ("loadstore", "wsm"), ("flops-dp", "skx"), ("intensity-dp", "skx"),
    ("l1 l3 branch cache ipc cpu io memory", None)])
def test_other_cpus_have_generic_events_and_presets(metrihost, name, table):
    machine = pmus.family(metrihost, "haswell", counters=16)
    if table:
        if not (metrihost.prefix / "lib/metrihost/libmetrihost_papi.so").exists() or \
                os.uname().machine != "x86_64":
            pytest.skip("needs PAPI and its x86 tables")
        machine.environment["LIBPFM_FORCE_PMU"] = table
    metrihost("run", "-o", "run", *(f"--set={word}" for word in name.split()), "--",
              metrihost.target("burden"), "spin=10", "write=1", before=machine.before)
    derived = [metric for metric in metrihost.report()["metrics"] if metric["kind"] == "derived"]
    assert derived and all(metric["total"] is not None for metric in derived)


def test_a_users_set_may_have_variants_and_build_on_installed_ones(metrihost):
    (metrihost.folder / "mine.set").write_text(
        "include l2 l2\nfamily intel\ncannot not here\nfamily amd\n"
        "derive l2-hit-rate = 1 - l2-miss-rate\n")
    found = figures(record(metrihost, cpu_events.machine(metrihost, "zen3"), "./mine.set", "l2"))
    assert found["l2-hit-rate"] == approx(0.5, rel=0.01)


def test_the_list_explains_a_set_that_is_named(metrihost):
    text = metrihost("list", "l2", before=pmus.family(metrihost, "zen4").before).stdout
    assert "family zen4" in text and "Code and prefetches are left out" in text
    assert "l2-miss-rate = min(l2-misses / l1-misses, 1)" in text


def test_big_little_gets_each_pmus_own_events(metrihost):
    machine = pmus.Pmus(metrihost)
    for index, name in enumerate(["armv8_cortex_a55", "armv8_cortex_a76"]):
        machine.add(name, pmus.ARM + index, pmus.ARM_EVENTS, cpus=pmus.CPUS[-index])
    record(metrihost, machine, "branch")
    assert {(event["type"], event["config"]) for event in machine.opened()} == {
        (pmus.ARM + index, config) for index in (0, 1) for config in (0x08, 0x21, 0x22)}


def test_a_pmu_that_cannot_count_guests_is_not_asked_to(metrihost):
    assert figures(record(metrihost, pmus.plain(metrihost, no_guests=1), "ipc"))["ipc"] == approx(
        1, rel=0.01)


def test_an_arm_cpu_has_a_name(metrihost):
    report = record(metrihost, pmus.family(metrihost, "neoverse-v2"), "ipc")
    assert "Arm Neoverse V2" in json.dumps(report)


@pytest.mark.parametrize("event", ["cpu_core/r1/+cpu_core/r2/", "cpu/event=1/+cpu_atom/r2/"])
def test_a_plus_joins_only_different_kinds_of_core(metrihost, event):
    done = metrihost("run", "-e", event, "--", "true", status=125,
                     before=pmus.family(metrihost, "alderlake").before)
    assert "one event for each kind of core" in done.stderr
