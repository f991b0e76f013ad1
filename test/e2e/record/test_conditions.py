"""The facts about a run's conditions, and --cgroup. The cgroups are simulated, as the kernel's
admin guide describes their files."""
import os
import pathlib

import pytest
from pytest import approx

from harness import AS_USER, OWN_MOUNTS, metrics, totals, wait_until

V2 = {
    "mountinfo": "30 24 0:26 / @/my\\040groups rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n",
    "cgroup": "0::/job/step\n",
    "my groups/job/cpu.max": "150000 100000\n",
    "my groups/job/cpu.stat": "usage_usec 1\nthrottled_usec {throttled}\n",
    "my groups/job/memory.max": "4194304\n",
    "my groups/job/step/cpu.max": "max 100000\n",
    "my groups/job/step/memory.max": "8388608\n",
    "my groups/job/step/cpu.stat": "usage_usec {user}\nuser_usec {user}\nsystem_usec 0\n"
                                   "nr_throttled 3\nthrottled_usec {throttled}\n",
    "my groups/job/step/memory.stat": "anon {anon}\nfile 999999\nfile_mapped 1000\nanon_thp 77\n"
                                      "pgfault {faults}\npgmajfault 2\n",
    "my groups/job/step/memory.current": "7000000\n",
    "my groups/job/step/io.stat": "8:0 rbytes={read} wbytes=5 rios=1 wios=1 dbytes=0 dios=0\n"
                                  "8:16 rbytes={read} wbytes=5 rios=1 wios=1 dbytes=0 dios=0\n",
    "my groups/job/step/pids.current": "12\n",
}
V1 = {
    "mountinfo": "31 24 0:27 /job @/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                 "32 24 0:28 / @/memory rw - cgroup cgroup rw,memory\n"
                 "33 24 0:29 / @/io rw - cgroup cgroup rw,blkio,pids\n",
    "cgroup": "4:memory:/job/step\n2:cpu,cpuacct:/job/step\n1:name=systemd:/\n",
    "cpu/cpu.cfs_quota_us": "75000\n",
    "cpu/cpu.cfs_period_us": "50000\n",
    "cpu/cpu.stat": "nr_periods 9\nthrottled_time {throttled}000\n",
    "cpu/step/cpu.cfs_quota_us": "-1\n",
    "cpu/step/cpu.stat": "nr_periods 9\nthrottled_time {throttled}000\n",
    "cpu/step/cpuacct.usage": "{user}000\n",
    "cpu/step/cpuacct.stat": "user {ticks}\nsystem 0\n",
    "memory/job/memory.limit_in_bytes": "4194304\n",
    "memory/job/step/memory.limit_in_bytes": "9223372036854771712\n",
    "memory/job/step/memory.stat": "rss 1\npgfault 1\ntotal_rss {anon}\ntotal_rss_huge 77\n"
                                   "total_mapped_file 1000\ntotal_pgfault {faults}\n"
                                   "total_pgmajfault 2\n",
    "memory/job/step/memory.usage_in_bytes": "7000000\n",
    "io/job/step/blkio.throttle.io_service_bytes_recursive":
        "8:0 Read {read}\n8:0 Write 5\n8:0 Total 9\n8:16 Read {read}\n8:16 Write 5\nTotal 9\n",
    "io/job/step/pids.current": "12\n",
}
BEFORE = dict(throttled=100000, user=1000000, ticks=100, anon=2000, faults=100, read=1000)
AFTER = dict(throttled=350000, user=3000000, ticks=300, anon=5000, faults=700, read=4000)
VERSIONS = pytest.mark.parametrize("files", [V1, V2], ids=["v1", "v2"])


def lay_out(folder, files, counts):
    """In place, since the recorder keeps the files open."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with open(folder / name, "r+" if (folder / name).exists() else "w") as file:
            file.write(text.format(**counts).replace("@", str(folder)))


def with_mounts(*pairs):
    mounts = "".join(f"mount --bind {source} {point} && " for source, point in pairs)
    return [*OWN_MOUNTS, "sh", "-c", mounts + 'exec "$@"', "-"]


def wait_for_fact(folder, key):
    journal = folder / "run/journal"
    wait_until(lambda: journal.exists() and key.encode() in journal.read_bytes())


@VERSIONS
def test_a_cgroup_is_measured_by_its_controllers(metrihost, folder, files):
    lay_out(folder, files, BEFORE)
    with metrihost.start("run", "-q", "-o", "run", "--cgroup", "job/step",
                         before=with_mounts(("mountinfo", "/proc/$$/mountinfo"))) as recorder:
        try:
            wait_for_fact(folder, "cgroup.cpu_quota_milli")
            lay_out(folder, files, AFTER)
        finally:
            recorder.terminate()
        assert recorder.wait() == 0
    report = metrihost.report()
    expected = {"task-clock": 2, "user-time": 2, "system-time": 0, "throttled-time": 0.25,
                "page-faults": 600, "major-faults": 0, "disk-read": 6000, "disk-write": 0}
    assert {name: totals(report)[name] for name in expected} == approx(expected)
    expected = {"pss": 6000, "peak-pss": 6000, "charged-memory": 7000000, "threads": 12}
    assert {name: metrics(report)[name]["max"] for name in expected} == expected
    expected = {"target": "cgroup", "target_cgroup": "job/step", "cgroup.cpu_quota_milli": "1500",
                "cgroup.memory_limit_bytes": "4194304", "cgroup.throttled_ns": "250000000"}
    assert {key: report["facts"][key] for key in expected} == expected


@VERSIONS
def test_a_command_has_the_tightest_limits_above_it(metrihost, folder, files):
    lay_out(folder, files, BEFORE)
    # Both are this shell's, and the recorder's after its exec; -p gives it another process.
    script = ('sleep 100 >/dev/null 2>&1 & mount --bind cgroup /proc/$!/cgroup && echo $! > pid && '
              'mount --bind mountinfo /proc/$$/mountinfo && exec "$@" -p $!')
    try:
        metrihost("run", "-q", "-o", "run", "-e", "rss", "--duration", "100ms",
                  before=[*OWN_MOUNTS, "sh", "-c", script, "-"])
    finally:
        os.kill(int((folder / "pid").read_text()), 9)
    facts = metrihost.report()["facts"]
    assert facts["cgroup.cpu_quota_milli"] == "1500"
    assert facts["cgroup.memory_limit_bytes"] == "4194304"
    assert facts["cgroup.throttled_ns"] == "0"


def test_a_run_ends_with_its_cgroup(metrihost, folder):
    lay_out(folder, V2, BEFORE)
    with metrihost.start("run", "-q", "-o", "run", "--cgroup", folder / "my groups/job/step",
                         before=with_mounts(("mountinfo", "/proc/$$/mountinfo"))) as recorder:
        try:
            wait_for_fact(folder, "cgroup.cpu_quota_milli")
            (folder / "my groups/job/step").rename(folder / "gone")
            assert recorder.wait(30) == 0
        finally:
            recorder.kill()
    assert metrihost.report()["complete"]


def test_bad_uses_of_a_cgroup_are_refused(metrihost, folder):
    def refusal(*arguments):
        return metrihost("run", "--cgroup", *arguments, status=125,
                         before=with_mounts(("mountinfo", "/proc/$$/mountinfo"))).stderr
    lay_out(folder, V2, BEFORE)
    assert "no cgroup '/nope'" in refusal("/nope")
    assert "excludes" in refusal("job", "-a")
    assert "not enabled" in refusal("job", "-e", "proc:disk-read")
    assert "does not keep it" in refusal("job", "-e", "queue-time")


def test_a_run_tells_its_cpus_and_openmp_settings_but_no_other_variable(metrihost):
    cpu = str(max(os.sched_getaffinity(0)))
    report = metrihost.record(
        "--", metrihost.target("burden"), "spin=300", before=["taskset", "-c", cpu, *AS_USER],
        env={"OMP_PLACES": "cores", "MKL_NUM_THREADS": "3", "MY_TOKEN": "secret"})
    facts = report["facts"]
    assert (facts["allowed_cpus"], facts["allowed_cpu_count"]) == (cpu, "1")
    assert (facts["environment.OMP_PLACES"], facts["environment.MKL_NUM_THREADS"]) == ("cores", "3")
    assert "environment.MY_TOKEN" not in facts
    busy = dict(pair.split(":") for pair in facts["machine.busy_ms_by_cpu"].split(","))
    assert int(busy[cpu]) * 10**6 == int(facts["machine.allowed_busy_ns"]) > 0.15e9
    assert int(facts["machine.allowed_busy_ns"]) < int(facts["machine.watched_ns"]) + 0.05e9
    assert sum(map(int, busy.values())) * 10**6 == int(facts["machine.busy_ns"])
    total = pathlib.Path("/proc/meminfo").read_text().split()[1]
    assert int(facts["machine.memory_bytes"]) >= int(total) * 1024


def test_the_topology_comes_from_hwloc_unless_the_run_is_short(metrihost):
    machine = {"HWLOC_SYNTHETIC": "package:2 numa:1 core:2 pu:2"}
    report = metrihost.record("--", "sleep", "0.5", env=machine)
    expected = {"packages": "2", "cores": "4", "numa_nodes": "2", "numa_cpus": "0-3;4-7",
                "core_cpus": "0-1;2-3;4-5;6-7"}
    assert {key: report["facts"][f"machine.{key}"] for key in expected} == expected
    short = metrihost.record("--", "true", env=machine, output="short")
    assert "machine.cores" not in short["facts"] or short["seconds"] > 0.2


@pytest.mark.parametrize("part, name", [("0xd4f", "Arm Neoverse V2"),
                                        ("0xfff", "implementer 0x41, part 0xfff")])
def test_an_arm_cpu_is_named_by_its_id(metrihost, folder, part, name):
    (folder / "cpuinfo").write_text(
        f"processor\t: 0\nBogoMIPS\t: 2000.00\nFeatures\t: {'sve2 ' * 120}\n"
        f"CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: {part}\n")
    report = metrihost.record("-e", "rss", "--", "true",
                              before=with_mounts(("cpuinfo", "/proc/cpuinfo")))
    assert report["facts"]["machine.cpu"] == name
