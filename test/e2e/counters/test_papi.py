"""plugins/papi: attached on a simulated PMU, without a PMU, and inside the target."""
import json
import os
import pathlib
import signal
import subprocess
import sys

import pytest
from pytest import approx

import machines
import pmus
from harness import AS_USER, BUILD, IS_ROOT, SOURCE, metrics, read_samples

LIBRARY = "lib/metrihost/libmetrihost_papi.so"
FAULTS = "papi:perf::PAGE-FAULTS"
PARANOID = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())
# Skylake's tables give real presets, whatever this CPU is.
SKYLAKE = {"LIBPFM_FORCE_PMU": "skx"}

pytestmark = [
    pytest.mark.skipif(not (BUILD / "tree" / LIBRARY).exists(), reason="built without PAPI"),
    pytest.mark.skipif(not IS_ROOT and PARANOID > 2, reason="perf_event is forbidden"),
]
every_route = pytest.mark.parametrize(
    "counters, options", [(8, []), (0, []), (0, ["--per-thread"])],
    ids=["attached", "no PMU", "inside"])
needs_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86 event tables")


def pmu(metrihost, counters=8, **more):
    return {"LD_PRELOAD": metrihost.mock("pmu"), "MOCK_PMU_COUNTERS": counters, **more}


def machine_with(metrihost, name):
    machine = machines.Machine(metrihost)
    machines.write_files(machine.sys / "bus/event_source/devices" / name, type=77, cpumask=0)
    return machine


def burden(metrihost, events, steps, *options, **more):
    """Records burden's steps; gives the report, and the rusage if they print it."""
    done = metrihost("run", "-o", "run", "-e", events, *options, "--", metrihost.target("burden"),
                     *steps.split(), **more)
    return metrihost.report(), json.loads(done.stdout or "null")


def offered(metrihost, pattern, **options):
    listed = json.loads(metrihost("list", pattern, "--json", **options).stdout)
    return {metric["name"] for metric in listed["metrics"] if metric["available"]}


def only(report):
    [metric] = report["metrics"]
    return metric


@every_route
def test_threads_and_children_are_within_two_percent_of_getrusage(metrihost, counters, options):
    report, usage = burden(metrihost, FAULTS,
                           "threads=4 touch=15000 drop end children=2 touch=15000 end usage",
                           *options, env=pmu(metrihost, counters))
    assert only(report)["total"] == approx(usage["faults"], rel=0.02)


@every_route
def test_a_shell_with_two_workers_counts_both(metrihost, counters, options):
    worker = f"{metrihost.target('burden')} touch=10000"
    report = metrihost.record("-e", FAULTS, *options, "--", "sh", "-c",
                              f"{worker} & {worker}; wait", env=pmu(metrihost, counters))
    assert only(report)["total"] == approx(20000, rel=0.03)


@every_route
def test_the_recorder_is_not_counted(metrihost, counters, options):
    report, _ = burden(metrihost, "papi:perf::TASK-CLOCK", "sleep=500", "-i", "100us", *options,
                       env=pmu(metrihost, counters))
    assert only(report)["unit"] == "s"
    assert only(report)["total"] < 0.01


def test_attached_counts_rise_to_the_total(metrihost):
    report, _ = burden(metrihost, "PAPI_TOT_INS", "spin=200", env=pmu(metrihost))
    [samples] = read_samples(metrihost.folder / "run").values()
    counts = [sample.value for sample in samples]
    assert counts == sorted(counts) and len(set(counts)) > 5
    assert counts[-1] - counts[0] == only(report)["total"] == approx(200e6, rel=0.25)


def test_per_thread(metrihost):
    report, _ = burden(metrihost, FAULTS, "threads=3 touch=2000 end", "--per-thread",
                       env=pmu(metrihost))
    faults = sorted(sum(thread["totals"].values()) for thread in report["threads"])
    assert faults[1:] == [approx(2000, abs=50)] * 3
    assert "start-up" in only(report)["partial"]


@needs_x86
def test_multiplexed_presets_are_signed_estimates(metrihost):
    report, _ = burden(metrihost, "PAPI_TOT_INS,PAPI_TOT_CYC,PAPI_BR_TKN", "spin=200",
                       env=pmu(metrihost, 2, **SKYLAKE))
    instructions, _, difference = report["metrics"]
    assert instructions["total"] == approx(200e6, rel=0.25)
    assert abs(difference["total"]) < 10e6
    for metric in report["metrics"]:
        assert metric["estimate"] and metric["coverage"] == approx(0.5, abs=0.01)


@needs_x86
def test_a_set_that_does_not_fit_beside_the_watchdog_takes_turns(metrihost):
    report, _ = burden(metrihost, "PAPI_TOT_INS,PAPI_TOT_CYC,PAPI_BR_INS", "spin=200",
                       env=pmu(metrihost, 3, MOCK_PMU_TAKEN=1, **SKYLAKE))
    for metric in report["metrics"]:
        assert metric["total"] == approx(200e6, rel=0.25)
        assert metric["estimate"] and metric["coverage"] == approx(2 / 3, abs=0.01)


@needs_x86
def test_no_multiplexing_where_it_could_not_be_marked(metrihost):
    done = metrihost("run", "--per-thread", "-e", "PAPI_TOT_INS,PAPI_TOT_CYC", "--", "true",
                     env=pmu(metrihost, 1, **SKYLAKE), status=125)
    assert "too few counters" in done.stderr


def test_a_falling_count_is_invalid(metrihost):
    report, _ = burden(metrihost, "papi:perf::BRANCHES", "spin=50 sleep=200",
                       env=pmu(metrihost, MOCK_PMU_FALLING=4))
    assert only(report)["total"] is None and "fell" in only(report)["invalid"]


def test_a_reading_that_counts_threads_twice_does_not_lose_the_total(metrihost):
    report, _ = burden(metrihost, "papi:perf::BRANCHES", "spin=10 sleep=900", "-i", "70ms",
                       env=pmu(metrihost, MOCK_PMU_TWICE=1))
    assert only(report)["total"] == approx(10e6, rel=0.5) and "twice" in only(report)["estimate"]


@pytest.mark.skipif(not IS_ROOT or PARANOID > 2, reason="needs root, and perf_event for users")
def test_a_total_without_a_setuid_program_is_marked(metrihost):
    program, as_user = pmus.setuid_copy(metrihost, "burden")
    report = metrihost.record("-e", FAULTS, "--", "sh", "-c", "$0 spin=100; exit", program,
                              before=as_user)
    assert "set-user-ID" in only(report)["partial"]


def test_a_set_that_loses_its_counters_has_no_total(metrihost):
    report, _ = burden(metrihost, "papi:perf::BRANCHES", "spin=300",
                       env=pmu(metrihost, MOCK_PMU_EVICTED=1))
    assert "no free counter" in only(report)["invalid"]


def test_exclamation_mark_makes_a_level(metrihost):
    metrihost.record("--", "true", env=pmu(metrihost, SCOREP_METRIC_PAPI="!perf::TASK-CLOCK"))
    samples = read_samples(metrihost.folder / "run")["perf::TASK-CLOCK"]
    assert str(samples[0].member.metric_mode).endswith("ABSOLUTE_NEXT")


@pytest.mark.skipif(PARANOID != 2, reason="needs perf_event_paranoid 2")
def test_a_user_gets_a_label_or_a_refusal(metrihost):
    report, _ = burden(metrihost, FAULTS, "touch=3000", env=pmu(metrihost), before=AS_USER)
    assert only(report)["name"] == FAULTS + ":u"
    done = metrihost("run", "-e", "papi:perf::CONTEXT-SWITCHES", "--", "true", before=AS_USER,
                     status=125)
    assert "perf_event_paranoid" in done.stderr


@pytest.mark.parametrize("event", ["perf::TASK-CLOCK:u", "perf::CS:k=0"])
def test_a_modifier_that_would_mislead_is_refused(metrihost, event):
    assert "modifier" in metrihost("run", "-e", f"papi:{event}", "--", "true", status=125).stderr


@pytest.mark.parametrize("counters", [8, 0])
def test_running_process_with_all_its_threads_and_children(metrihost, counters):
    with subprocess.Popen([metrihost.target("burden"), "children=1", "threads=2", "usage",
                           "spin=60000"], stdout=subprocess.PIPE,
                          start_new_session=True) as process:
        try:
            process.stdout.readline()
            options = "-p", process.pid, "--duration", "300ms", "-e", "papi:perf::TASK-CLOCK"
            found = metrics(metrihost.record(*options, "-e", "cpu-time",
                                             env=pmu(metrihost, counters)))
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    cpu_time = found.pop("cpu-time")["total"]
    assert [metric["total"] for metric in found.values()] == [approx(cpu_time, rel=0.25)]


@pytest.mark.skipif(not IS_ROOT, reason="needs root")
def test_every_cpu(metrihost):
    report = metrihost.record("-a", "--duration", "200ms", "-e", "papi:perf::CPU-CLOCK",
                              env=pmu(metrihost))
    assert only(report)["total"] == approx(os.cpu_count() * report["seconds"], rel=0.2)


@needs_x86
@pytest.mark.skipif(not IS_ROOT, reason="needs root")
def test_uncore_component_measures_the_machine_from_the_recorder(metrihost):
    machine = machine_with(metrihost, "uncore_imc_0")
    report, _ = burden(metrihost, "papi:snbep_unc_imc0::UNC_M_CLOCKTICKS:cpu=0", "sleep=200",
                       env=pmu(metrihost, LIBPFM_FORCE_PMU="snbep_unc_imc0"), before=machine.before)
    assert only(report)["scope"] == "host"
    assert only(report)["total"] == approx(report["seconds"] * 1e9, rel=0.2)


@pytest.mark.parametrize("kinds", [("cpu_core", "cpu_atom"), ("armv8_pmuv3_0", "armv8_pmuv3_1")])
def test_hybrid_cpu_is_refused_for_hardware_events(metrihost, kinds):
    machine = machines.Machine(metrihost)
    for cpu, kind in enumerate(kinds):
        machines.write_files(machine.sys / "bus/event_source/devices" / kind, type=77, cpus=cpu)
    done = metrihost("run", "-e", "PAPI_TOT_INS", "--", "true", env=pmu(metrihost),
                     before=machine.before, status=125)
    assert "only one kind" in done.stderr


def test_descriptors_that_the_program_took_over_are_left_alone(metrihost):
    (metrihost.folder / "input").write_text("x" * 100)
    with open(metrihost.folder / "input") as stdin:
        burden(metrihost, FAULTS, "clobber spin=50", "--per-thread", stdin=stdin, status=None)
        assert os.lseek(stdin.fileno(), 0, os.SEEK_CUR) == 0


@needs_x86
@pytest.mark.parametrize("counters", [8, 0])
def test_list_offers_only_what_opens(metrihost, counters):
    assert offered(metrihost, "PAPI_L1_DCM", env=pmu(metrihost, counters, **SKYLAKE)) == (
        {"PAPI_L1_DCM"} if counters else set())


def test_list_has_native_events(metrihost):
    names = offered(metrihost, "perf::", env=pmu(metrihost, 0))
    assert "perf::PAGE-FAULTS" in names and "perf::CYCLES" not in names


def test_plain_score_p_contract(prefix):
    rises = json.loads(subprocess.check_output(
        [sys.executable, SOURCE / "test/support/plain_host.py", prefix / LIBRARY, "metrihost_papi",
         "perf::PAGE-FAULTS:u"]))
    for where in "first", "thread", "child":
        assert rises[where] == {"perf::PAGE-FAULTS:u": approx(3000, rel=0.02)}
    assert rises["leaked"] == []


def plain_host(prefix, token, **env):
    return subprocess.run(
        [sys.executable, SOURCE / "test/support/plain_host.py", prefix / LIBRARY, "metrihost_papi",
         token], env={**os.environ, **env}, capture_output=True, text=True, check=True)


def test_another_host_is_told_why_a_token_gives_nothing(prefix):
    assert "'PAPI_NO_SUCH': the name is unknown" in plain_host(prefix, "PAPI_NO_SUCH").stderr
    assert "modifier" in plain_host(prefix, "perf::TASK-CLOCK:u").stderr


@needs_x86
def test_score_p_links_papi_without_using_it(metrihost):
    """Its programs have libpapi and SCOREP_InitMeasurement in their global scope."""
    (metrihost.folder / "scorep.c").write_text("void SCOREP_InitMeasurement(void) {}")
    library = metrihost.folder / "libscorep.so"
    subprocess.run(["cc", "-shared", "scorep.c", "-Wl,--no-as-needed", "-lpapi", "-o", library],
                   cwd=metrihost.folder, check=True)
    token, mock = "PAPI_TOT_INS:u", metrihost.mock("pmu")
    done = plain_host(metrihost.prefix, token, LD_PRELOAD=f"{mock} {library}", **SKYLAKE)
    assert json.loads(done.stdout)["first"][token] > 0
    done = plain_host(metrihost.prefix, token, LD_PRELOAD=f"{mock} libpapi.so", **SKYLAKE)
    assert "uses PAPI itself" in done.stderr
