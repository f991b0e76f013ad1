"""merge --scorep, on traces that python3-otf2 writes in the shape of Score-P's."""
import filecmp
import json
import platform
import re
import socket
import subprocess
import sys

import _otf2
import otf2
import pytest

import machines
from harness import SOURCE, assert_valid, read_samples, totals

# Stamps the boundaries of a region with Score-P's timers, and CLOCK_MONOTONIC before and after.
PROGRAM = """
import json, subprocess, sys, time
timers = {"clock_gettime": lambda: time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW),
          "gettimeofday": lambda: time.time_ns() // 1000,
          "tsc": lambda: int(subprocess.check_output(sys.argv[1]))}
def stamp():
    return {name: (time.monotonic_ns(), read(), time.monotonic_ns())
            for name, read in timers.items()}
stamps = [stamp()]
time.sleep(0.05)
subprocess.run(sys.argv[3:], check=True)
time.sleep(0.05)
json.dump(stamps + [stamp()], open(sys.argv[2], "w"))
"""
RESOLUTIONS = {"clock_gettime": 10**9, "gettimeofday": 10**6}


def program(metrihost, machine, joules, stamps="stamps"):
    return [sys.executable, "-I", "-c", PROGRAM, metrihost.target("tsc"), stamps,
            *machine.consume({"package-0": joules}, 0.1)]


def write_trace(folder, resolution, processes):
    """Each process is (host, Enter, Leave, the offset from its timer to the trace's clock)."""
    with otf2.writer.open(str(folder), timer_resolution=resolution) as trace:
        _otf2.Archive_SetCreator(trace.handle, "Score-P 8.4")
        _otf2.Archive_SetProperty(trace.handle, "OTF2::MPI_COMMUNICATION_COMPLETE", "true", True)
        define = trace.definitions
        root = define.system_tree_node("Linux", class_name="machine")
        region = define.region("solve")
        threads = []
        for rank, (host, enter, leave, offset) in enumerate(processes):
            node = define.system_tree_node(host, class_name="node", parent=root)
            group = define.location_group(f"MPI Rank {rank}", system_tree_parent=node)
            threads.append(define.location("Master thread", group=group))
            writer = trace.event_writer_from_location(threads[-1])
            writer.enter(enter, region)
            writer.leave(leave, region)
            for time in (enter, leave):
                _otf2.DefWriter_WriteClockOffset(writer._def_handle, time, offset, 0)
        everyone = define.group("all", group_type=otf2.GroupType.COMM_LOCATIONS,
                                paradigm=otf2.Paradigm.MPI, members=threads)
        define.comm("MPI_COMM_WORLD", define.group(
            "world", group_type=otf2.GroupType.COMM_GROUP, paradigm=otf2.Paradigm.MPI,
            members=everyone.members))
        define.callpath(None, region)
        define.metric_member("page-faults", exponent=3)
        trace._first_timestamp = min(enter + offset for _, enter, _, offset in processes)
        trace._last_timestamp = max(leave + offset for _, _, leave, offset in processes)


def printed(folder, *options):
    return subprocess.check_output(["otf2-print", *options, folder / "traces.otf2"], text=True)


def test_each_timer_is_lined_up_and_a_region_gets_its_energy(metrihost):
    folder, machine = metrihost.folder, machines.server(metrihost, sockets=1, dram=False)
    report = metrihost.record("-e", "energy,task-clock,page-faults", "-i", "2ms", "--",
                              *program(metrihost, machine, 30), before=machine.before)
    ours = read_samples(folder / "run")["energy"]
    enter, leave = json.loads((folder / "stamps").read_text())
    tsc = [[int(number) for number in pair.split(":")]
           for pair in report["facts"].get("clock.tsc", "").split()]
    resolutions = dict(RESOLUTIONS)
    if platform.machine() in ("x86_64", "aarch64"):
        resolutions["tsc"] = (tsc[-1][1] - tsc[0][1]) * 10**9 // (tsc[-1][0] - tsc[0][0])
    for timer, resolution in resolutions.items():
        write_trace(folder / timer, resolution,
                    [(socket.gethostname(), enter[timer][1], leave[timer][1], 0)])
        both = folder / f"both-{timer}"
        said = metrihost("merge", "run", "--scorep", timer, "-o", both).stderr
        error_ns = 1000 * float(re.search(rf"within (\S+) us, by Score-P's timer {timer}", said)[1])
        assert_valid(both)
        assert filecmp.cmp(folder / timer / "traces/0.evt", both / "traces/0.evt", shallow=False)
        theirs = {line for line in printed(folder / timer, "-G").splitlines()
                  if "CLOCK" not in line}
        assert theirs <= set(printed(both, "-G").splitlines())
        assert re.search("MPI_COMMUNICATION_COMPLETE.*lined up", printed(both, "-I"), re.S)

        laid = read_samples(both)["energy"]
        assert [sample.value for sample in laid] == [sample.value for sample in ours]
        assert laid[0].scope.name == socket.gethostname()
        for before, ticks, after in (enter[timer], leave[timer]):
            near = min(range(len(ours)), key=lambda i: abs(ours[i].time - before))
            seen = ours[near].time + (ticks - laid[near].time) * 1e9 / resolution
            slack = error_ns + abs(seen - ours[near].time) / 1000  # NTP may slew the rate
            assert before - slack <= seen <= after + slack

        merged = metrihost.report(both)
        assert merged["energy"]["joules"] == 30
        assert totals(merged)["task-clock"] == totals(report)["task-clock"]
        assert totals(merged)["metrihost:page-faults"] == totals(report)["page-faults"]
        assert merged["regions"][0]["joules"] == pytest.approx(30, rel=0.05)


def test_a_jobs_nodes_follow_score_ps_own_offsets(metrihost):
    processes = []
    for rank, (host, joules) in enumerate([("alpha", 10), ("beta.cluster", 25)]):
        machine = machines.server(metrihost, sockets=1, dram=False, hostname=host)
        metrihost("run", "-q", "-o", "job", "-e", "energy,task-clock", "-i", "2ms", "--",
                  *program(metrihost, machine, joules, host), before=machine.before,
                  env={"METRIHOST_RANK": rank, "METRIHOST_RANKS": 2, "METRIHOST_RANKS_ON_NODE": 1,
                       "METRIHOST_JOB": metrihost.folder.name})
        enter, leave = (stamp["clock_gettime"][1]
                        for stamp in json.loads((metrihost.folder / host).read_text()))
        # The ranks ran in turn, and the offset says that they began at once.
        processes.append((host.split(".")[0], enter, leave, processes[0][1] - enter if rank else 0))
    write_trace(metrihost.folder / "scorep", 10**9, processes)
    said = metrihost("merge", "job", "--scorep", "scorep", "-o", "both").stderr
    assert "Score-P's own offsets" in said
    assert_valid(metrihost.folder / "both")
    samples = read_samples(metrihost.folder / "both")
    assert {sample.scope.name for sample in samples["task-clock"]} == {"MPI Rank 0", "MPI Rank 1"}
    for (host, enter, leave, offset), joules in zip(processes, (10, 25)):
        inside = [sample.value * 10.0**sample.member.exponent for sample in samples["energy"]
                  if sample.scope.name == host and enter <= sample.time - offset <= leave]
        assert inside[-1] - inside[0] == pytest.approx(joules, rel=0.05)
    assert metrihost.report("both")["energy"]["joules"] == 35

    said = metrihost("merge", "--partial", "job/rank-0", "job/node-alpha", "--scorep", "scorep",
                     "-o", "half").stderr
    assert "not recorded: beta" in said and "beta" in metrihost.report("half")["energy"]["partial"]


def test_what_is_not_of_one_execution_is_refused(metrihost):
    folder, host = metrihost.folder, socket.gethostname()
    report = metrihost.record("-e", "task-clock", "--", "sleep", "0.02")
    first, last = (int(pair.split(":")[1]) for pair in report["facts"]["clock.raw"].split()[:2])
    write_trace(folder / "right", 10**9, [(host, first, last, 0)])
    write_trace(folder / "later", 10**9, [(host, first + 10**10, last + 10**10, 0)])
    write_trace(folder / "elsewhere", 10**9, [("other-" + host, first, last, 0)])
    (folder / "profile").mkdir()
    (folder / "profile/scorep.cfg").touch()
    metrihost("merge", "run", "--scorep", "right/traces.otf2", "-o", "both")
    for scorep, words in [("later", "do not cover the same time"),
                          ("elsewhere", "no process there"),
                          ("run", "is a run of metrihost"), ("both", "already"),
                          ("profile", "SCOREP_ENABLE_TRACING"), ("absent", "absent")]:
        assert words in metrihost("merge", "run", "--scorep", scorep, "-o", "out", status=1).stderr
    old = min(path.parent for path in SOURCE.glob("test/stored/format-1/**/traces.otf2"))
    write_trace(folder / "then", 10**9,
                [(metrihost.report(old)["facts"]["machine.hostname"], first, last, 0)])
    refusal = metrihost("merge", "--partial", old, "--scorep", "then", "-o", "out", status=1)
    assert "record it again" in refusal.stderr
    assert not (folder / "out").exists() and not list(folder.glob(".metrihost-*"))
