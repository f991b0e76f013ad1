"""The default metrics: queue time, the real footprint, and what only some targets have."""
import json
import os
import pathlib
import subprocess
import sys

import pytest
from pytest import approx

from harness import AS_USER, OWN_MOUNTS, SANITIZE, metrics, read_samples, totals

MIB = 1 << 20
ONE_CPU = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
DEFAULTS = {"task-clock", "user-time", "system-time", "queue-time", "page-faults", "major-faults",
            "context-switches", "io-read", "io-write", "disk-read", "disk-write", "threads", "pss",
            "rss", "peak-pss", "peak-rss"}

# Each thread tells its own wait, and stays until the recorder has had time to see it.
QUEUEING = """
import hashlib, threading, time
waits = []
def work():
    hashlib.pbkdf2_hmac("sha256", b"", b"", 200_000)
    time.sleep(0.4)
    waits.append(int(open("/proc/thread-self/schedstat").read().split()[1]))
threads = [threading.Thread(target=work) for _ in range(3)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print((sum(waits) + int(open("/proc/self/schedstat").read().split()[1])) / 1e9)
"""

# The children copy a part of what they inherited, and all map one piece of shared memory.
POOL = """
import mmap, os, time
began = time.monotonic()
data, shared = bytearray(b"x") * (48 << 20), mmap.mmap(-1, 16 << 20)
(ready, is_ready), (end, is_ended), children = os.pipe(), os.pipe(), []
for _ in range(3):
    children.append(os.fork())
    if not children[-1]:
        os.close(is_ended)
        data[:8 << 20:4096], shared[::4096] = b"y" * 2048, b"z" * 4096
        os.write(is_ready, b".")
        os.read(end, 1)
        os._exit(0)
[os.read(ready, 1) for _ in children]
time.sleep(1 + time.monotonic() - began)
print(sum(int(line.split()[1]) * 1024 for pid in [os.getpid(), *children]
          for line in open(f"/proc/{pid}/smaps_rollup") if line.startswith("Pss:")))
os.close(is_ended)
[os.wait() for _ in children]
"""


def marks(report):
    return {metric["name"]: metric[mark] for metric in report["metrics"]
            for mark in ("partial", "estimate", "invalid") if metric[mark]}


def python(metrihost, program, **options):
    done = metrihost("run", "-q", "-o", "run", "--", sys.executable, "-Sc", program, **options)
    return metrihost.report(), json.loads(done.stdout)


def test_a_healthy_run_has_the_defaults_and_no_footnote(metrihost):
    done = metrihost("run", "-o", "run", "--", metrihost.target("burden"), "write=64", "sleep=200",
                     before=AS_USER)
    report = metrihost.report()
    assert DEFAULTS <= set(metrics(report))
    assert totals(report)["io-write"] == approx(64 * 1024, abs=512)
    assert not DEFAULTS & set(marks(report))
    assert not [problem for problem in report["problems"] if problem["source"] == "metrihost"]
    assert "sudo" not in done.stderr
    assert "energy" in metrics(report) or report["facts"]["absent.energy"]


@pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer makes our fork large")
def test_the_peak_of_a_tiny_command_is_not_marked(metrihost):
    report = metrihost.record("--", "true")
    assert 0 < metrics(report)["peak-pss"]["max"] <= metrics(report)["peak-rss"]["max"]
    assert not {"peak-pss", "peak-rss"} & set(marks(report))


def test_a_plus_adds_to_the_defaults(metrihost):
    (metrihost.folder / "mine.set").write_text("events read-calls\n")
    report = metrihost.record("-e", "+processes,rss", "--set", "+./mine.set", "--", "true")
    names = [metric["name"] for metric in report["metrics"]]
    assert DEFAULTS | {"processes", "read-calls"} <= set(names)
    assert len(names) == len(set(names))
    assert "empty" in metrihost("run", "-e", "+", "--", "true", status=125).stderr


def test_a_role_names_the_metric_as_it_was_typed(metrihost):
    report = metrihost.record("-e", "proc:cpu-time,proc:task-clock,pss", "--", "true")
    assert report["facts"]["role.cpu_time"] == "proc:cpu-time"
    assert report["facts"]["role.memory"] == "pss"
    assert "role.queue_time" not in report["facts"]


def test_the_default_period_eases_unless_one_is_given(metrihost):
    def ticks(output, *options):
        facts = metrihost.record(*options, "--", "sleep", "1", output=output)["facts"]
        return int(facts["ticks"]) + int(facts["missed_ticks"])
    assert ticks("eased") < 0.7 * ticks("given", "-i", "10ms")


def test_queue_time_has_threads_that_have_exited(metrihost):
    report, waited = python(metrihost, QUEUEING, before=ONE_CPU + AS_USER)
    assert waited > totals(report)["task-clock"] / 2
    assert 0.9 * waited < totals(report)["queue-time"] < waited + 0.3
    assert "queue-time" not in marks(report)


def test_pss_counts_the_pages_of_a_fork_pool_once(metrihost):
    report, pss = python(metrihost, POOL, before=AS_USER)
    found = metrics(report)
    assert found["rss"]["max"] > 2 * pss
    assert found["pss"]["max"] == approx(pss, rel=0.05)
    assert found["peak-pss"]["max"] == approx(pss, rel=0.05)
    assert "pss" not in marks(report)


def test_the_peak_has_what_fell_between_two_samples(metrihost):
    report = metrihost.record("-i", "10s", "--", metrihost.target("burden"),
                              f"touch={64 * MIB // os.sysconf('SC_PAGESIZE')}", "drop")
    assert metrics(report)["peak-pss"]["max"] == approx(64 * MIB, rel=0.2)


def test_switches_of_a_running_process_are_marked_if_threads_went_unseen(metrihost):
    program = ("import sys, threading\nprint(flush=True)\nwhile True:\n"
               "    thread = threading.Thread(target=sum, args=[range(9999)])\n"
               "    thread.start(); thread.join()")
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            report = metrihost.record("-e", "proc:context-switches", "-p", process.pid,
                                      "--duration", "500ms")
        finally:
            process.kill()
    assert "last sample" in marks(report)["proc:context-switches"]


def test_the_whole_machine_has_each_cpu(metrihost):
    report = metrihost.record("-a", "-e", "+proc:cpu-time", "--", metrihost.target("burden"),
                              "spin=200")
    cpus = [line.split()[0][3:] for line in pathlib.Path("/proc/stat").read_text().splitlines()
            if line.startswith("cpu")][1:]
    times = [totals(report)[report["facts"][f"role.cpu.{cpu}"]] for cpu in cpus]
    assert sum(times) == approx(totals(report)["proc:cpu-time"], abs=0.05 * len(cpus))
    assert sum(times) > 0.1
    assert {"net-receive", "net-send", "pss"} <= set(metrics(report))
    assert "needs -a" in metrihost("run", "-e", "cpu0/time", "--", "true", status=125).stderr


@pytest.mark.parametrize("devices, received, sent", [(["eth0"], 5000, 70), ([], 10000, 140)],
                         ids=["a node", "a container"])
def test_network_bytes_count_once(metrihost, folder, devices, received, sent):
    def table(step):
        return "Inter-|   Receive\n face |bytes\n" + "".join(
            f"{name:>6}: {100 + 5000 * step} 1 0 0 0 0 0 0 {9 + 70 * step} 1 0 0 0 0 0 0\n"
            for name in ("lo", "eth0", "br0"))
    (folder / "proc").mkdir()
    (folder / "proc/dev").write_text(table(0))
    (folder / "later").write_text(table(1))
    (folder / "net").mkdir()
    for device in devices:
        (folder / "net" / device / "device").mkdir(parents=True)
    mounts = 'mount --bind net /sys/class/net && mount --bind proc /proc/$$/net && exec "$@"'
    report = metrihost.record("-e", "net-receive,net-send", "--", "dd", "status=none", "if=later",
                              "of=proc/dev", "conv=notrunc",
                              before=[*OWN_MOUNTS, "sh", "-c", mounts, "-"])
    assert totals(report) == {"net-receive": received, "net-send": sent}
    assert metrics(report)["net-send"]["scope"] == "host"
    assert read_samples(folder / "run")["net-send"][-1].value == sent


def test_list_calls_every_default_available(metrihost):
    listed = json.loads(metrihost("list", "proc", "--json").stdout)["metrics"]
    assert DEFAULTS <= {metric["name"] for metric in listed if metric["available"]}
