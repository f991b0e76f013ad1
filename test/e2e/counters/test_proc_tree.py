"""Orphans, daemons, PID namespaces and several pids, against what each process says it used."""
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from pytest import approx

from harness import (AS_USER, IS_ROOT, NOBODY, OWN_MOUNTS, SANITIZE, SOURCE, metrics,
                     read_samples, state_of, totals, wait_until)

PAGE = os.sysconf("SC_PAGESIZE")
MARKS = "partial", "estimate", "invalid"


def marks(report):
    return {name: metric[mark] for name, metric in metrics(report).items() for mark in MARKS
            if metric.get(mark)}


def script(metrihost, text, *options, **more):
    """Records a shell script in which $0 is burden; gives the report and the lines printed."""
    done = metrihost("run", "-o", "run", *options, "--", "sh", "-c", text,
                     metrihost.target("burden"), **more)
    return metrihost.report(), done.stdout.splitlines()


def peak(metrihost, name="peak-rss"):
    return max(sample.value for sample in read_samples(metrihost.folder / "run")[name])


def rates(metrihost, name):
    """In CPUs, for each step of a time's timeline, with the step's length in seconds."""
    samples = read_samples(metrihost.folder / "run")[name]
    return [((b.value - a.value) / (b.time - a.time), (b.time - a.time) / 1e9)
            for a, b in zip(samples, samples[1:])]


@pytest.fixture(params=["perf_event", "no perf_event"])
def kernel(request, metrihost):
    """What to put before metrihost, which then runs as an ordinary user."""
    if request.param == "perf_event":
        return AS_USER
    return [*AS_USER, metrihost.target("no_perf_event")]


@pytest.mark.parametrize("orphaned", ["({} &)", "setsid -f {}"], ids=["orphan", "daemon"])
def test_an_orphan_that_no_sample_saw_counts_in_every_metric(metrihost, kernel, orphaned):
    work = orphaned.format("$0 touch=10000 spin=150 naps=200 write=5000 usage")
    report, lines = script(
        metrihost, work + " | cat", "-i", "1h", "-e",
        "cpu-time,proc:page-faults,proc:context-switches,peak-rss,io-write", before=kernel)
    found, usage = totals(report), json.loads(lines[0])
    assert usage["cpu"] < found["cpu-time"] < usage["cpu"] + 0.05
    assert usage["faults"] < found["proc:page-faults"] < usage["faults"] + 1000
    assert usage["switches"] < found["proc:context-switches"] < usage["switches"] + 100
    assert found["io-write"] == 5000 * 1024 + 2 * len(lines[0] + "\n")
    assert peak(metrihost) == approx(10000 * PAGE, rel=0.06)
    assert not marks(report)


def test_an_orphans_memory_is_in_the_timeline(metrihost, kernel):
    report, _ = script(metrihost, "($0 touch=10000 sleep=300 &) | cat", before=kernel)
    assert peak(metrihost, "rss") == approx(10000 * PAGE, rel=0.2)
    assert not marks(report)


def test_a_daemon_that_outlives_the_command_counts_and_lives_on(metrihost):
    report, lines = script(
        metrihost, "($0 touch=10000 spin=100 usage sleep=60000 2>&- & echo $!) | head -n 2",
        "-i", "1h", before=AS_USER)
    daemon, usage = min(lines), json.loads(max(lines))
    try:
        assert state_of(daemon) in ("S", "R")
    finally:
        os.kill(int(daemon), signal.SIGKILL)
    found = totals(report)
    assert usage["cpu"] < found["task-clock"] < usage["cpu"] + 0.05
    assert found["user-time"] + found["system-time"] == approx(found["task-clock"], abs=0.001)
    assert peak(metrihost) == approx(10000 * PAGE, rel=0.06)
    assert not marks(report)


def test_the_time_of_a_child_that_nobody_waits_for_is_the_clocks(metrihost):
    report, _ = script(metrihost, "exec $0 ignore-children children=2 spin=100 end", "-i", "1h")
    assert totals(report)["task-clock"] > 0.2
    assert "waited" in marks(report)["user-time"]


def test_an_orphan_does_not_stay_a_zombie(metrihost):
    _, lines = script(metrihost, "pid=$(sleep 0.1 >&- & echo $!); for i in $(seq 2000); do "
                      "kill -0 $pid || { echo gone; exit; }; sleep 0.01; done", "-i", "1h")
    assert lines == ["gone"]


def test_other_children_of_the_recorder_do_not_count(metrihost):
    older = f"{metrihost.target('burden')} touch=10000 sleep=150 >&- 2>&- & exec \"$@\""
    report = metrihost.record("-e", "processes,peak-rss,proc:page-faults", "--plugin",
                              f"{metrihost.plugin('puppet')}=a", "--", "sleep", "0.4",
                              before=["sh", "-c", older, "sh"])
    assert peak(metrihost, "processes") == 1
    assert totals(report)["proc:page-faults"] < 1000 and peak(metrihost) < 5000 * PAGE


@pytest.mark.skipif(not IS_ROOT or bool(SANITIZE), reason="needs PID namespaces")
def test_children_and_orphans_in_pid_namespaces(metrihost):
    inner = "unshare --pid --fork sh -c '($0 touch=5000 spin=100 sleep=200 usage &) | cat; " \
            "sleep 0.2' $0"
    report, lines = script(metrihost, f"{inner} & {inner}; wait", before=OWN_MOUNTS)
    cpu = sum(json.loads(line)["cpu"] for line in lines)
    assert len(lines) == 2 and cpu < totals(report)["task-clock"] < cpu + 0.08
    assert peak(metrihost, "rss") > 10000 * PAGE
    assert not marks(report)


def test_the_default_run_of_a_shell_loop_is_exact_and_has_no_footnote(metrihost, kernel):
    report, lines = script(
        metrihost, "$0 touch=16384; for i in $(seq 400); do /bin/true; done; exec $0 usage",
        before=kernel)
    usage, found = json.loads(lines[0]), totals(report)
    assert found["task-clock"] == approx(usage["cpu"], rel=0.01, abs=0.002)
    assert found["task-clock"] == approx(found["user-time"] + found["system-time"], abs=0.001)
    assert found["context-switches"] == approx(usage["switches"], rel=0.01)
    assert set(marks(report)) <= {"queue-time"}  # the children's, on a busy machine
    assert not [problem for problem in report["problems"] if problem["source"] == "proc"]


@pytest.mark.skipif(not IS_ROOT, reason="needs a set-user-ID program")
def test_the_default_run_counts_a_set_user_id_program(metrihost):
    program = shutil.copy(metrihost.target("burden"), metrihost.folder)
    os.chown(program, NOBODY - 1, NOBODY - 1)
    os.chmod(program, 0o4755)
    report, lines = script(metrihost, f"{program} touch=5000 spin=150 usage", before=AS_USER)
    usage = json.loads(lines[0])
    assert usage["cpu"] < totals(report)["task-clock"] < usage["cpu"] + 0.03
    # Only a PMU's counters, which the kernel takes off such a program, have no second source.
    assert all(metrics(report)[name]["source"] == "perf" for name in marks(report))
    assert not {"task-clock", "page-faults", "context-switches"} & set(marks(report))


@pytest.mark.parametrize("interval", ["1ms", "10ms"])
def test_no_timeline_is_finer_than_its_source(metrihost, kernel, interval):
    script(metrihost, "exec $0 spin=450", "-i", interval, before=kernel)
    for name in "user-time", "system-time":
        assert len(rates(metrihost, name)) >= 3
        assert all(rate < 1.2 and seconds > 0.05 for rate, seconds in rates(metrihost, name))
    assert rates(metrihost, "task-clock")[-1][0] < 1.2
    assert (len(rates(metrihost, "task-clock")) > 2 * len(rates(metrihost, "user-time"))) == (
        kernel == AS_USER)


@pytest.mark.parametrize("source", ["perf", "proc"])
def test_several_pids_each_count_once(metrihost, source):
    work = f"read go; {metrihost.target('burden')} touch=5000; echo; read end"
    nested = f"exec 3<&0; sh -c '{work}' <&3 & echo $!; wait"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    event = "perf:page-faults:u" if source == "perf" else "proc:page-faults"
    with subprocess.Popen(["sh", "-c", work], **pipes) as first, \
            subprocess.Popen(["sh", "-c", nested], **pipes) as second:
        child = second.stdout.readline().strip()
        with metrihost.start("run", "-o", "run", "-e", event, "-p", child,
                             "-p", f"{first.pid},{second.pid}") as recorder:
            journal = metrihost.folder / "run/journal"
            wait_until(lambda: journal.exists() and b"started" in journal.read_bytes())
            for process in first, second:
                print(file=process.stdin, flush=True)
                process.stdout.readline()
            recorder.send_signal(signal.SIGINT)
            recorder.communicate()
    assert metrihost.report()["metrics"][0]["total"] == approx(10000, rel=0.05)


@pytest.mark.skipif(not IS_ROOT or bool(SANITIZE) or not shutil.which("setcap"),
                    reason="needs setcap")
def test_file_capabilities_cost_the_command_nothing_and_give_it_nothing(metrihost):
    shutil.copytree(metrihost.prefix / "lib", metrihost.folder / "lib", symlinks=True)
    (metrihost.folder / "bin").mkdir()
    metrihost.path = shutil.copy(metrihost.path, metrihost.folder / "bin")
    if subprocess.run(["setcap", "38+ep", metrihost.path]).returncode:  # CAP_PERFMON
        pytest.skip("no file capabilities here")
    given = {"LD_LIBRARY_PATH": "/opt/lib", "TMPDIR": "/scratch", "LOCPATH": "/opt/locale"}
    _, lines = script(metrihost, "env; grep Cap /proc/self/status", "-e", "migrations", env=given,
                      before=AS_USER)
    assert {f"{name}={value}" for name, value in given.items()} <= set(lines)
    assert {f"Cap{kind}:\t{0:016}" for kind in ("Prm", "Eff", "Amb")} <= set(lines)


@pytest.mark.skipif(bool(SANITIZE), reason="Python has no sanitizer runtime")
@pytest.mark.parametrize("plugin, token, reason", [
    ("perf", "task-clok", "unknown"), ("perf", "task-clock:u", "modifier"),
    ("proc", "rsss", "unknown"), ("proc", "processes", "metrihost run")])
def test_a_refused_token_is_explained_under_another_host(prefix, plugin, token, reason):
    done = subprocess.run(
        [sys.executable, SOURCE / "test/support/plain_host.py",
         prefix / f"lib/metrihost/libmetrihost_{plugin}.so", f"metrihost_{plugin}", token],
        capture_output=True, text=True, check=True)
    assert f"'{token}'" in done.stderr and reason in done.stderr
