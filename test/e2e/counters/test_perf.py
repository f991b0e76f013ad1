"""The perf plugin: names, privilege, targets, and simulated hardware."""
import json
import os
import subprocess
import sys

import pytest
from pytest import approx

import pmus
from harness import AS_USER, OWN_MOUNTS, SANITIZE, SOURCE, metrics, read_samples, totals
from perf_rights import LABEL, LINUX, PARANOID, needs_kernel_counts, needs_perf, needs_root

TRACEFS = [*OWN_MOUNTS, "sh", "-c", 'mountpoint -q $0 || mount -t tracefs nodev $0; exec "$@"',
           "/sys/kernel/tracing"]
SIX_EVENTS = ["cycles", "instructions", "branches", "branch-misses", "LLC-loads", "r01c2"]

pytestmark = needs_perf
at_paranoid_2 = pytest.mark.skipif(PARANOID != 2, reason="needs perf_event_paranoid 2")
needs_linux_6_12 = pytest.mark.skipif(
    LINUX < (6, 12), reason="older kernels cannot multiplex for each thread")


def count(metrihost, events, *steps, **options):
    """The report of `burden STEPS`."""
    return metrihost.record("-e", events, "--", metrihost.target("burden"), *(steps or ["spin=30"]),
                            **options)


def refusal(metrihost, *arguments, **options):
    done = metrihost("run", *arguments, "--", "touch", "ran", status=125, **options)
    assert not (metrihost.folder / "ran").exists()
    return " ".join(done.stderr.split())


def listing(metrihost, *pattern, **options):
    listed = json.loads(metrihost("list", "--json", *pattern, **options).stdout)
    return {line["name"]: line for line in listed["metrics"] if line["source"] == "perf"}


@pytest.mark.parametrize("workers", ["threads=2", "children=2"])
def test_threads_and_children_are_counted(metrihost, workers):
    counted = totals(count(metrihost, "page-faults,task-clock",
                           workers, "touch=3000", "spin=30", "end"))
    assert 6000 < counted["page-faults"] < 6300
    assert counted["task-clock"] > 0.058


@needs_kernel_counts
def test_aliases_and_modifiers_keep_the_typed_name(metrihost):
    report = count(metrihost, "faults,faults:u,faults:k,cs,{minor-faults,cpu-clock}:u",
                   "touch=500", "naps=20")
    counted = totals(report)
    assert list(counted) == ["faults", "faults:u", "faults:k", "cs", "minor-faults:u", "cpu-clock"]
    assert counted["faults"] == counted["faults:u"] + counted["faults:k"] > 500
    assert counted["cs"] >= 20
    assert [metric["unit"] for metric in report["metrics"]] == 5 * ["#"] + ["s"]


def test_readings_survive_a_storm_of_threads(metrihost):
    report = metrihost.record("-i", "200us", "-e", "page-faults,task-clock,cs", "--",
                              metrihost.target("swarm"), 2000, 4, 2)
    assert report["complete"] and 10000 < totals(report)["page-faults"] < 13000
    faults = [sample.value for sample in read_samples(metrihost.folder / "run")["page-faults"]]
    assert faults == sorted(faults)


@needs_root
def test_tracepoints_count_exactly(metrihost):
    report = count(metrihost, "syscalls:sys_enter_writ*", "write=77", before=TRACEFS)
    assert totals(report) == {"syscalls:sys_enter_write": 77, "syscalls:sys_enter_writev": 0}


def test_a_tracepoint_without_tracefs_gives_the_remedy(metrihost):
    hidden = [*OWN_MOUNTS, "sh", "-c", 'mount -t tmpfs none /sys/kernel && exec "$@"', "sh"]
    assert "mount -t tracefs" in refusal(metrihost, "-e", "sched:sched_switch", before=hidden)


@pytest.mark.parametrize("token, cause", [
    ("task-clock faults", "put commas between"),
    ("proc:cycles", "leave out 'proc:'"),
    ("cycles:x", "'x' is no modifier"),
    ("perf:task-clock:u", "cannot tell user from kernel"),
    ("perf:software/config=3/u", "only in the kernel"),
    ("cs:u", "only in the kernel"),
    ("cpu/event=0x1000/", "does not fit its 12 bits"),
    ("cpu/event=ten/", "needs a number"),
    ("cpu/evnt=1/", "no term 'evnt'"),
    ("cpu/nothing/", "no event 'nothing'"),
    ("cpu/event=1,name=/", "needs a name"),
    ("cpu/latency/", "needs a value for 'ldlat'"),
    ("gpu/event=1/", "no PMU 'gpu'"),
    ("{cycles,rss}", "'rss' is no perf event"),
    ("{cycles,{cs}}", "write a group as"),
    ("{cycles,instructions,branches}", "split the group"),
])
def test_a_bad_event_is_refused_with_its_cause(metrihost, token, cause):
    machine = pmus.plain(metrihost, {"latency": "event=0xcd,ldlat=?"}, counters=2)
    machine.add("software", 1)
    assert cause in refusal(metrihost, "-e", token, before=machine.before)


def test_a_machine_without_counters_says_so(metrihost):
    machine = pmus.Pmus(metrihost, counters=0)
    assert "no hardware counters" in refusal(metrihost, "-e", "cycles", before=machine.before)


@needs_kernel_counts
def test_events_are_encoded_as_the_kernel_defines(metrihost):
    machine = pmus.plain(metrihost, {"mem-loads": "event=0xcd,umask=0x1,ldlat=3"}, counters=16)
    machine.environment["LIBPFM_FORCE_PMU"] = "skx"
    expected = {
        "cpu-cycles": (0, 0, 0),
        "branch-misses": (0, 5, 0),
        "L1-dcache-load-misses": (3, 0x10000, 0),
        "dTLB-stores": (3, 0x103, 0),
        "r01c2": (4, 0x1c2, 0),
        "cpu/event=0x1a3,umask=0x14,cmask=20,edge/": (4, 0x1140414a3, 0),
        "mem-loads": (4, 0x1cd, 3),
        "cpu/ldlat=30,mem-loads/": (4, 0x1cd, 30),
        "cpu/instructions/": (0, 1, 0),
        "cpu/config=0x77,name=mine/": (4, 0x77, 0),
    }
    report = count(metrihost, ",".join(expected), "spin=1", before=machine.before)
    assert list(totals(report)) == [*list(expected)[:-1], "mine"]
    assert [(event["type"], event["config"], event["config1"])
            for event in machine.opened(inherit=1)] == list(expected.values())


@needs_kernel_counts
def test_native_names_go_through_libpfm(metrihost):
    machine = pmus.plain(metrihost)
    machine.environment["LIBPFM_FORCE_PMU"] = "skx"
    names = ["BR_MISP_RETIRED:ALL_BRANCHES", "mem_load_retired.l3_miss:u", "skx::UOPS_ISSUED:ANY:k"]
    assert list(totals(count(metrihost, ",".join(names), before=machine.before))) == names
    assert [(event["config"] & 0xffff, event["exclude_user"], event["exclude_kernel"])
            for event in machine.opened(inherit=1)] == [(0xc5, 0, 0), (0x20d1, 0, 1), (0x10e, 1, 0)]
    assert not listing(metrihost, "MEM_LOAD_RETIRED", before=machine.before)[
        "skx::MEM_LOAD_RETIRED:L3_MISS"]["why_not"]


@needs_root
def test_a_native_event_keeps_all_three_of_its_codes(metrihost):
    machine = pmus.plain(metrihost).add("uncore_cbox_0", pmus.UNCORE, cpumask=pmus.CPUS[0])
    machine.environment["LIBPFM_FORCE_PMU"] = "hswep_unc_cbo0"
    # libpfm4 looks for the PMU in /sys/devices too.
    (machine.devices / "system").mkdir()
    script = 'mount --bind /sys/devices/system "$0/system"; mount -R "$0" /sys/devices; exec "$@"'
    count(metrihost, "hswep_unc_cbo0::UNC_C_TOR_INSERTS:OPC_RFO",
          before=[*machine.before, "sh", "-c", script, machine.devices])
    assert {(event["config"], event["config2"]) for event in machine.opened()} == {
        (0x835, 0x18000000)}


def test_other_names_do_not_load_libpfm(metrihost):
    done = metrihost("run", "-e", "task-clock,faults:u,rss,io-read", "--", "true",
                     env={"LD_DEBUG": "files"})
    assert "libmetrihost_perf" in done.stderr and "libpfm" not in done.stderr


def test_events_that_fit_are_one_exact_group(metrihost):
    machine = pmus.plain(metrihost)
    report = count(metrihost, ",".join(["task-clock", *SIX_EVENTS]), before=machine.before)
    assert [event["leads"] for event in machine.opened(inherit=1)] == [1, 0, 0, 0, 0, 0]
    for metric in report["metrics"][1:]:
        assert metric["total"] == approx(totals(report)["task-clock"] * 1e9, rel=0.02)
        assert not metric.get("estimate")


@pytest.mark.parametrize("counters, taken", [(4, 0), (6, 1)])
def test_too_many_events_are_multiplexed_and_marked(metrihost, counters, taken):
    machine = pmus.plain(metrihost, counters=counters, taken=taken)
    report = count(metrihost, ",".join(["task-clock", *SIX_EVENTS]), before=machine.before)
    clock, *hardware = report["metrics"]
    assert not clock.get("estimate")
    for metric in hardware:
        assert metric["total"] == approx(clock["total"] * 1e9, rel=0.02)
        assert "multiplexed" in metric["estimate"]
        assert metric["coverage"] == approx((counters - taken) / 6, abs=0.01)


@pytest.mark.parametrize("options", [[], pytest.param(["--per-thread"], marks=needs_linux_6_12)])
def test_counters_that_forget_their_wait_are_still_scaled(metrihost, options):
    machine = pmus.plain(metrihost, counters=1, forgets=1)
    report = metrihost.record("-e", "cycles,instructions", *options, "--",
                              metrihost.target("burden"), "threads=2", "spin=50", "end",
                              before=machine.before)
    for metric in report["metrics"]:
        assert metric["total"] == approx(100e6, rel=0.25) and "multiplexed" in metric["estimate"]


def test_a_weak_group_is_broken_up(metrihost):
    report = count(metrihost, "{cycles,instructions,branches}:W",
                   before=pmus.plain(metrihost, counters=2).before)
    assert metrics(report)["branches" + LABEL]["coverage"] == approx(2 / 3, abs=0.01)


def test_a_group_that_never_runs_has_no_total(metrihost):
    machine = pmus.plain(metrihost, counters=2, taken=1)
    report = count(metrihost, "{cycles,instructions,task-clock}", before=machine.before,
                   status=None)
    assert totals(report)["cycles" + LABEL] is None and totals(report)["task-clock"] > 0.029
    assert "never got a hardware counter" in metrics(report)["cycles" + LABEL]["invalid"]


def test_a_hybrid_cpu_counts_on_both_kinds_of_core(metrihost):
    machine = pmus.hybrid(metrihost, shares=f"{pmus.CORE}=0.25,{pmus.ATOM}=0.75")
    report = count(metrihost, "task-clock,cycles,r01c2,cpu_atom/instructions/",
                   before=machine.before)
    clock, cycles, raw, of_atom = report["metrics"]
    assert {(event["type"], event["config"]) for event in machine.opened(inherit=1)} == {
        (0, pmus.CORE << 32), (0, pmus.ATOM << 32), (pmus.CORE, 0x1c2), (pmus.ATOM, 0x1c2),
        (0, pmus.ATOM << 32 | 1)}
    for metric in cycles, raw:
        assert metric["total"] == approx(clock["total"] * 1e9, rel=0.02)
        assert not metric.get("estimate") and not metric.get("partial")
    assert of_atom["total"] == approx(clock["total"] * 0.75e9, rel=0.02)
    assert of_atom["partial"] and of_atom["coverage"] == approx(0.75, abs=0.01)


def test_libpfms_generic_names_count_on_both_kinds_of_core(metrihost):
    machine = pmus.hybrid(metrihost, shares=f"{pmus.CORE}=0.25,{pmus.ATOM}=0.75")
    cycles, = count(metrihost, "PERF_COUNT_HW_CPU_CYCLES:u", before=machine.before)["metrics"]
    assert {(event["config"] >> 32, event["exclude_kernel"])
            for event in machine.opened(inherit=1)} == {(pmus.CORE, 1), (pmus.ATOM, 1)}
    assert not cycles.get("estimate")


def test_an_event_that_one_kind_of_core_lacks_is_partial(metrihost):
    machine = pmus.hybrid(metrihost, shares=f"{pmus.CORE}=0.25", absent=pmus.ATOM)
    cycles = metrics(count(metrihost, "cycles", before=machine.before))["cycles" + LABEL]
    assert "one kind of core" in cycles["partial"] and not cycles.get("estimate")


@needs_root
def test_each_cpu_of_a_hybrid_machine_gets_its_own_kind(metrihost):
    machine = pmus.hybrid(metrihost)
    metrihost.record("-a", "--duration", "20ms", "-e", "cycles", before=machine.before)
    assert {(event["config"] >> 32, event["cpu"]) for event in machine.opened(pid=-1)} == {
        (pmus.CORE, pmus.CPUS[0]), *((pmus.ATOM, cpu) for cpu in pmus.CPUS[1:])}


@needs_root
def test_uncore_boxes_are_opened_on_their_cpumask_and_scaled(metrihost):
    machine, cpus = pmus.plain(metrihost), {pmus.CPUS[0], pmus.CPUS[-1]}
    events = {"reads": "event=4,umask=3", "reads.scale": "2.5e-9", "reads.unit": "MiB"}
    for box in range(2):
        machine.add(f"uncore_imc_{box}", pmus.UNCORE + box, events,
                    cpumask=",".join(map(str, cpus)))
    machine.add("uncore_imc_free_running_0", pmus.UNCORE + 2, events, cpumask=pmus.CPUS[0])
    report = count(metrihost, "imc/reads/,task-clock", "sleep=300", before=machine.before)
    assert {(event["type"], event["pid"], event["cpu"]) for event in machine.opened()} == {
        (pmus.UNCORE + box, -1, cpu) for box in range(2) for cpu in cpus}
    samples = read_samples(metrihost.folder / "run")["imc/reads/"]
    seconds = (samples[-1].time - samples[0].time) * 1e-9
    reads = metrics(report)["imc/reads/"]
    assert reads["total"] == approx(2.5 * 2 * len(cpus) * seconds, rel=0.2)
    assert reads["unit"] == "MiB" and samples[0].scope.class_name == "node"
    assert list(listing(metrihost, "uncore*reads*", before=machine.before)) == [
        "uncore_imc/reads/", "uncore_imc_free_running/reads/"]


def test_topdown_events_share_a_leader_and_a_falling_count_is_flagged(metrihost):
    machine = pmus.plain(metrihost, falling="0x8100", events={
        "slots": "event=0x00,umask=0x4", "topdown-retiring": "event=0x00,umask=0x80",
        "topdown-bad-spec": "event=0x00,umask=0x81"})
    report = count(metrihost, "topdown-retiring,topdown-bad-spec,slots", "spin=30", "sleep=200",
                   before=machine.before, status=None)
    assert [event["config"] for event in machine.opened(inherit=1)] == [0x400, 0x8000, 0x8100]
    retiring, falling, slots = report["metrics"]
    assert retiring["total"] == approx(slots["total"], rel=0.02)
    assert falling["total"] is None and "fell" in falling["invalid"]


@at_paranoid_2
def test_an_ordinary_user_gets_whole_counts_or_a_label(metrihost):
    machine = pmus.plain(metrihost)
    report = count(metrihost, "task-clock,cycles,cpu/event=1/,page-faults:u,context-switches",
                   "naps=20", before=[*machine.before, *AS_USER])
    assert {metric["name"]: metric["source"] for metric in report["metrics"]} == {
        "task-clock": "perf", "cycles:u": "perf", "cpu/event=1/:u": "perf",
        "page-faults:u": "perf", "context-switches": "proc"}
    assert totals(report)["context-switches"] >= 20


@at_paranoid_2
@pytest.mark.parametrize("arguments, level", [
    (["-e", "perf:context-switches"], 1), (["-e", "perf:faults"], 1), (["-e", "faults:k"], 1),
    (["-a", "-e", "cpu-clock"], 0)])
def test_an_ordinary_user_is_told_the_remedy(metrihost, arguments, level):
    message = refusal(metrihost, *arguments, before=AS_USER)
    assert f"`sudo sysctl kernel.perf_event_paranoid={level}`" in message
    assert "CAP_PERFMON" not in message  # it does not pass Debian's level 3


@at_paranoid_2
@pytest.mark.parametrize("script, mark", [
    ("exec $1 spin=200", "partial"), ("$0 spin=600; $1 spin=150", "partial"), (None, "invalid")],
    ids=["most", "a fifth", "the command"])
@needs_root
def test_totals_without_a_setuid_program_are_marked(metrihost, script, mark):
    program, as_user = pmus.setuid_copy(metrihost, "burden")
    shell = ["sh", "-c", script, metrihost.target("burden"), program]
    command = shell if script else [program, "spin=200"]
    report = metrihost.record("-e", "task-clock,faults:u", "--", *command, before=as_user,
                              status=None)
    for metric in report["metrics"]:
        assert "set-user-ID" in metric[mark]


@needs_kernel_counts
def test_a_material_gap_to_getrusage_is_marked(metrihost):
    clock, switches, faults, cpu_time = count(metrihost, "task-clock,cs,faults,cpu-time",
                                              "children=300", "end")["metrics"]
    assert "-e proc:context-switches" in switches["partial"] and not faults["partial"]
    # How much of an exit goes uncounted depends on the kernel.
    assert clock["total"] > 0.97 * cpu_time["total"] - 0.006 or "cpu-time" in clock["partial"]


def test_one_busy_process_is_whole(metrihost):
    report = count(metrihost, "task-clock,faults", "spin=100")
    assert not any(metric["partial"] for metric in report["metrics"])


def test_a_reading_that_counts_threads_twice_does_not_lose_the_total(metrihost):
    report = metrihost.record("-i", "70ms", "-e", "cycles", "--", metrihost.target("burden"),
                              "spin=10", "sleep=900", before=pmus.plain(metrihost, twice=1).before)
    cycles, = report["metrics"]
    assert cycles["total"] == approx(10e6, rel=0.5) and "twice" in cycles["estimate"]


def test_children_that_the_kernel_does_not_list_make_a_total_partial(metrihost):
    report = metrihost.record("-p", os.getpid(), "--duration", "10ms", "-e", "faults:u",
                              env={"LD_PRELOAD": metrihost.mock("no_children")})
    assert "children" in metrics(report)["faults:u"]["partial"]


@needs_root
def test_the_whole_system_is_counted_on_each_cpu(metrihost):
    report = metrihost.record("-a", "-e", "cpu-clock,task-clock,faults", "--",
                              metrihost.target("burden"), "touch=2000", "sleep=200")
    assert totals(report)["cpu-clock"] == approx(report["seconds"] * os.cpu_count(), rel=0.2)
    assert totals(report)["faults"] > 2000 and metrics(report)["task-clock"]["source"] == "proc"


@pytest.mark.parametrize("user", [[], AS_USER], ids=["root", "user"])
def test_all_that_list_calls_countable_can_be_recorded(metrihost, user):
    names = [name for name, line in listing(metrihost, before=user).items() if not line["why_not"]]
    assert "task-clock" in names
    report = count(metrihost, ",".join(f"perf:{name}" for name in names), before=user)
    assert sorted(totals(report)) == sorted(f"perf:{name}" for name in names)


@needs_root
def test_list_finds_tracepoints(metrihost):
    listed = listing(metrihost, "sched:sched_sw*", before=TRACEFS)
    assert not listed["sched:sched_switch"]["why_not"]


@pytest.mark.skipif(bool(SANITIZE), reason="Python has no sanitizer runtime")
@needs_kernel_counts
def test_the_plain_contract_counts_the_calling_thread(metrihost):
    rises = json.loads(subprocess.check_output(
        [sys.executable, SOURCE / "test/support/plain_host.py",
         metrihost.prefix / "lib/metrihost/libmetrihost_perf.so", "metrihost_perf",
         "page-faults", "{task-clock,minor-faults}", "no-such-event"]))
    assert rises.pop("leaked") == []
    for rise in rises.values():
        assert list(rise) == ["page-faults", "task-clock", "minor-faults"]
        assert 3000 <= rise["page-faults"] < 3200 and 3000 <= rise["minor-faults"] < 3200
        assert rise["task-clock"] > 100000
