"""plugins/proc: a whole process tree with no privilege, against what getrusage says."""
import json
import os
import subprocess
import sys

import pytest
from pytest import approx

from harness import AS_USER, IS_ROOT, OWN_MOUNTS, SANITIZE, SOURCE, metrics, read_samples, totals

PAGE = os.sysconf("SC_PAGESIZE")
COUNTS = "proc:cpu-time,proc:page-faults,proc:context-switches"


def burden(metrihost, events, steps, *options, **more):
    """Records burden's steps; gives the report, and the rusage if they print it."""
    done = metrihost("run", "-o", "run", "-e", events, *options, "--", metrihost.target("burden"),
                     *steps.split(), **more)
    return metrihost.report(), json.loads(done.stdout or "null")


def timeline(metrihost, name):
    return [sample.value for sample in read_samples(metrihost.folder / "run")[name]]


def by_name(report):
    return {name.removeprefix("proc:"): metric for name, metric in metrics(report).items()}


@pytest.mark.parametrize("before", [[], AS_USER], ids=["self", "user"])
def test_totals_agree_with_getrusage(metrihost, before):
    report, usage = burden(
        metrihost, COUNTS,
        "threads=2 touch=3000 naps=300 end children=2 spin=150 children=3 touch=1000 naps=100 end "
        "end usage", before=before)
    found = by_name(report)
    assert found["cpu-time"]["total"] == approx(usage["cpu"], rel=0.02)
    assert found["page-faults"]["total"] == approx(usage["faults"], rel=0.01)
    assert found["context-switches"]["total"] == approx(usage["switches"], rel=0.01)
    assert found["cpu-time"]["unit"] == "s"
    assert not any(metric.get("partial") for metric in found.values())


def test_timeline_follows_children_and_counts_none_twice(metrihost):
    wave = "children=3 touch=1000 children=2 touch=1000 sleep=30 end end "
    _, usage = burden(metrihost, "proc:page-faults", wave * 5 + "sleep=200 usage", "-i", "1ms")
    faults = timeline(metrihost, "proc:page-faults")
    assert faults == sorted(faults)
    assert usage["faults"] * 0.99 < faults[-1] <= usage["faults"] + 20
    assert any(0.2 < value / faults[-1] < 0.8 for value in faults)


def test_rss_is_the_commands_and_never_zero(metrihost):
    report, _ = burden(metrihost, "rss,peak-rss,processes,threads",
                       "children=2 threads=3 touch=2000 sleep=700 end end")
    assert not report["problems"]
    rss = timeline(metrihost, "rss")
    assert min(rss) > 0
    assert max(rss) == approx(12000 * PAGE, rel=0.15)
    assert timeline(metrihost, "peak-rss")[-1] == approx(6000 * PAGE, rel=0.15)
    assert max(timeline(metrihost, "processes")) == 3
    assert max(timeline(metrihost, "threads")) == 9


def test_peak_between_two_samples_is_kept(metrihost):
    burden(metrihost, "rss,peak-rss", "touch=10000 drop", "-i", "1h")
    assert "rss" not in read_samples(metrihost.folder / "run")
    assert timeline(metrihost, "peak-rss") == [approx(10000 * PAGE, rel=0.1)]


def test_vfork_does_not_double_the_memory(metrihost):
    burden(metrihost, "rss", "touch=10000 vfork sleep=300 end")
    assert max(timeline(metrihost, "rss")) == approx(10000 * PAGE, rel=0.1)


@pytest.mark.parametrize("before", [[], AS_USER], ids=["self", "user"])
def test_io_is_exact_with_no_sample(metrihost, before):
    report, _ = burden(metrihost, "io-write,write-calls",
                       "write=100 threads=2 write=10 end children=3 write=1000 end", "-i", "1h",
                       before=before)
    assert totals(report) == {"io-write": 3120 * 1024, "write-calls": 3120}
    assert not metrics(report)["io-write"].get("partial")


@pytest.mark.parametrize("last_ms", [100, 1000], ids=["lives on", "ends first"])
def test_orphan_is_counted(metrihost, last_ms):
    report, _ = burden(metrihost, "proc:page-faults",
                       f"children=1 orphan touch=5000 sleep=900 end sleep=400 end sleep={last_ms}")
    assert by_name(report)["page-faults"]["total"] == approx(5100, abs=150)


def test_child_that_nobody_waits_for_is_counted_and_marked(metrihost):
    report, _ = burden(metrihost, "proc:page-faults",
                       "ignore-children children=1 touch=5000 sleep=500 end")
    faults = by_name(report)["page-faults"]
    assert faults["total"] == approx(5100, abs=150)
    assert "waited" in faults["partial"]


def test_closed_files_of_a_child_lose_nothing(metrihost):
    report, _ = burden(metrihost, "io-write,rss",
                       "children=1 undumpable touch=5000 write=64 sleep=300 end", before=AS_USER)
    assert totals(report)["io-write"] == 64 * 1024
    assert max(timeline(metrihost, "rss")) > 5000 * PAGE


def test_closed_files_of_the_command_are_marked(metrihost):
    report, _ = burden(metrihost, "io-write", "undumpable write=64 sleep=100", before=AS_USER)
    written = metrics(report)["io-write"]
    if written["partial"]:
        assert "setuid" in written["partial"]
    else:  # older kernels let its owner read a zombie's files again
        assert written["total"] == 64 * 1024


def test_children_are_found_on_a_kernel_that_does_not_list_them(metrihost):
    burden(metrihost, "processes", "children=2 children=2 sleep=800 end end",
           env={"LD_PRELOAD": metrihost.mock("no_children")})
    assert max(timeline(metrihost, "processes")) == 7


def test_many_tasks_fit_few_descriptors_and_thin_the_samples(metrihost):
    report, _ = burden(metrihost, "threads,proc:context-switches",
                       f"children=20 threads=25 {'sleep=100 ' * 25} end end", "-i", "1ms",
                       before=["prlimit", "--nofile=64"])
    threads = timeline(metrihost, "threads")
    assert max(threads) == 521
    assert len(threads) < 300
    assert report["complete"]


def test_running_process_counts_from_the_attach(metrihost):
    script = ("import sys; old = b'x' * 80_000_000; print(flush=True); sys.stdin.readline()")
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        found = by_name(metrihost.record("-e", COUNTS + ",rss", "-p", process.pid,
                                         "--duration", "100ms"))
    assert found["page-faults"]["total"] < 50
    assert not found["context-switches"]["partial"], "no thread has ended"
    assert min(timeline(metrihost, "rss")) > 80_000_000


def test_a_note_says_that_threads_get_no_faults(metrihost):
    report = metrihost.record("--per-thread", "-e", "proc:page-faults", "--", "true")
    assert "single threads" in report["problems"][0]["text"]


def test_the_default_run_tells_user_from_system_time(metrihost):
    assert {"user-time", "system-time"} <= set(totals(metrihost.record("--", "true")))


def test_whole_machine(metrihost):
    report, usage = burden(metrihost, COUNTS, "touch=5000 spin=200 naps=100 usage", "-a")
    found = by_name(report)
    assert found["page-faults"]["total"] >= 5000
    assert found["context-switches"]["total"] >= 100
    assert found["cpu-time"]["total"] > usage["cpu"] / 2
    refusal = metrihost("run", "-a", "-e", "io-read", "--", "true", status=125)
    assert "each process only" in refusal.stderr


def test_rusage_names(metrihost):
    report = metrihost.record("--", metrihost.target("burden"), "touch=2000",
                              env={"SCOREP_METRIC_RUSAGE": "RU_MinFlt,ru_maxrss"})
    assert totals(report)["ru_minflt"] == approx(2050, abs=100)
    every = metrihost.record("-e", "proc:all", "--", "true", output="all")
    assert len(every["metrics"]) == 9
    assert "always gives 0" in metrihost("run", "-e", "ru_nswap", "--", "true", status=125).stderr


@pytest.mark.skipif(not IS_ROOT or bool(SANITIZE), reason="needs a PID namespace")
def test_proc_of_another_namespace_is_refused(metrihost):
    done = metrihost("run", "-e", "proc:rss", "--", "true", status=125,
                     before=[*OWN_MOUNTS, "--pid", "--fork"])
    assert "another PID namespace" in done.stderr


@pytest.mark.skipif(bool(SANITIZE), reason="Python has no sanitizer runtime")
def test_plain_score_p_contract(prefix):
    rises = json.loads(subprocess.check_output(
        [sys.executable, SOURCE / "test/support/plain_host.py",
         prefix / "lib/metrihost/libmetrihost_proc.so", "metrihost_proc", "page-faults", "rss"]))
    for where in "first", "thread", "child":
        assert rises[where] == {"page-faults": approx(3000, rel=0.05),
                                "rss": approx(3000 * PAGE, rel=0.1)}
    assert rises["leaked"] == []
