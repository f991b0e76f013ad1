"""Every process and busy thread of a command, in a default run."""
import json
import os
import resource
import subprocess

import otf2
import pytest
from pytest import approx

import pmus
from harness import AS_USER, assert_valid, problems, wait_until
from launchers import finish, open_mpi
from perf_rights import needs_perf, needs_root


def programs(report):
    return {program["name"]: program for program in report["programs"]}


def counts(report):
    return {program["name"]: program["processes"] for program in report["programs"]}


def cpu_seconds(report):
    return sum(program["cpu_seconds"] for program in report["programs"])


def record_burden(metrihost, steps, **options):
    return metrihost.record(metrihost.target("burden"), *steps.split(), **options)


@needs_perf
def test_short_processes_are_all_there_and_add_up(metrihost):
    script = 'for i in $(seq 400); do /bin/true; done; echo $$; times'
    done = metrihost("run", "-o", "run", "bash", "-c", script, before=AS_USER)
    assert_valid(metrihost.folder / "run")
    report = metrihost.report()
    assert counts(report) == {"bash": 1, "seq": 1, "true": 400}
    pid, *times = done.stdout.split()
    assert cpu_seconds(report) == approx(sum(float(time[2:-1]) for time in times),
                                         rel=0.02, abs=0.006)
    assert report["unseen_cpu_seconds"] == 0
    shell, *children = report["processes"]
    assert {child["parent"] for child in children} == {shell["pid"]} == {int(pid)}
    assert all(one["start"] < one["end"] <= next["start"]
               for one, next in zip(children, children[1:]))
    assert len(list((metrihost.folder / "run").rglob("*"))) < 50

    with otf2.reader.open(str(metrihost.folder / "run/traces.otf2")) as trace:
        stored = [json.loads(each.value) for each in trace.definitions.location_group_properties
                  if each.name.startswith("metrihost::tasks#")]
    assert sum(len(tasks.get("processes", [])) for tasks in stored) == 402


@needs_perf
def test_each_process_has_its_own_time_without_its_children(metrihost):
    report = record_burden(metrihost, "spin=30 children=2 threads=2 spin=40 end end",
                           before=pmus.plain(metrihost, no_exit_counts=1).before)
    assert [(process["cpu_seconds"], process["threads"]) for process in report["processes"]] == [
        (approx(0.03, rel=0.3), 1), (approx(0.08, rel=0.2), 3), (approx(0.08, rel=0.2), 3)]
    assert [thread["cpu_seconds"] for thread in report["thread_times"][:4]] == [
        approx(0.045, abs=0.01)] * 4


@needs_perf
def test_per_thread_cpu_time_is_whole_without_exit_counts(metrihost):
    done = metrihost("run", "-o", "run", "--per-thread", "-e", "task-clock", "--",
                     metrihost.target("swarm"), 40, 4, 200, "tell",
                     before=pmus.plain(metrihost, no_exit_counts=1).before)
    told = {int(tid): float(seconds) for tid, _, seconds in map(str.split,
                                                                done.stdout.splitlines())}
    report = metrihost.report()
    threads = {thread["tid"]: thread for thread in report["threads"]}
    assert not any("marks" in thread for thread in report["threads"])
    assert not problems(report, "warning")
    ratios = sorted(threads[tid]["totals"]["task-clock"] / seconds for tid, seconds in told.items())
    assert len(ratios) == 40 and ratios[4] > 0.8 and ratios[20] == approx(1, rel=0.15)


def test_threads_that_share_a_cpu_are_queued(metrihost):
    cpu = max(os.sched_getaffinity(0))
    report = record_burden(metrihost, "threads=2 spin=150 sleep=400 end",
                           before=["taskset", "-c", cpu])
    for thread in report["thread_times"][:2]:
        assert thread["cpu_seconds"] == approx(0.15, rel=0.1)
        assert thread["user_seconds"] + thread["system_seconds"] == approx(thread["cpu_seconds"])
        assert thread["queue_seconds"] > 0.1 and thread["blocked_seconds"] == 0
        assert thread["allowed_cpus"] == thread["used_cpus"] == str(cpu) == str(thread["cpu"])


def test_waiting_for_vfork_is_not_being_blocked(metrihost):
    report = record_burden(metrihost, "vfork sleep=400 end")
    assert {thread["blocked_seconds"] for thread in report["thread_times"]} == {0}


def test_peak_memory_is_each_processes_own(metrihost):
    report = record_burden(metrihost, "children=1 touch=5000 drop sleep=700 end")
    parent, child = report["processes"]
    assert child["peak_bytes"] - parent["peak_bytes"] == approx(5000 * resource.getpagesize(),
                                                                rel=0.2)
    assert programs(report)["burden"]["largest"]["pid"] == child["pid"]


@pytest.mark.parametrize("options, kept", [
    ([], "'a b' --in=data"), (["--arguments"], "sh -c 'sleep 0.6; :' hunter2 'a b' --in=data")])
def test_only_arguments_that_name_files_are_kept(metrihost, options, kept):
    for name in "a b", "data":
        (metrihost.folder / name).touch()
    report = metrihost.record(*options, "sh", "-c",
                              "sh -c 'sleep 0.6; :' hunter$((1+1)) 'a b' --in=data; :")
    assert report["processes"][1]["arguments"] == kept
    stored = b"".join(path.read_bytes() for path in (metrihost.folder / "run").glob("*.*"))
    assert (b"hunter2" in stored) == bool(options)


@needs_perf
@pytest.mark.parametrize("events, followed", [("page-faults", {}),
                                              ("+cpu-clock", {"sh": 1, "true": 1})])
def test_per_thread_follows_programs_only_beside_the_defaults(metrihost, events, followed):
    report = metrihost.record("--per-thread", "-e", events, "sh", "-c", "/bin/true; :")
    assert counts(report) == followed
    assert sorted(thread["name"] for thread in report["threads"]) == ["sh", "true"]


def test_a_process_that_outlives_the_command(metrihost):
    read_end, write_end = os.pipe()
    metrihost("run", "-q", "-o", "run", "sh", "-c",
              "exec 3<&0; cat <&3 >/dev/null 2>&1 & sleep 0.1", stdin=read_end)
    os.close(write_end)
    os.close(read_end)
    assert [process["name"] for process in metrihost.report()["processes"]
            if process["outlived"]] == ["cat"]


def test_without_perf_event_the_short_ones_are_one_line(metrihost):
    report = record_burden(
        metrihost, "children=1 spin=50 sleep=700 end " + "children=1 spin=5 end " * 20,
        before=[metrihost.target("no_perf_event")])
    assert report["processes"][1]["cpu_seconds"] == approx(0.05, rel=0.2)
    assert report["unseen_cpu_seconds"] > 0
    assert cpu_seconds(report) + report["unseen_cpu_seconds"] == approx(0.17, rel=0.2)
    assert "short processes, not seen" in metrihost("report", "run").stdout


@needs_root
def test_a_set_user_id_program_does_not_end_at_its_exec(metrihost):
    program, as_user = pmus.setuid_copy(metrihost, "burden")
    report = metrihost.record("sh", "-c", '"$0" spin=50 sleep=700; :', program, before=as_user)
    assert counts(report) == {"sh": 1, "setuid": 1}
    assert programs(report)["setuid"]["cpu_seconds"] == approx(0.05, rel=0.3)


def test_an_attached_process_counts_from_the_start_of_the_run(metrihost):
    with subprocess.Popen([metrihost.target("burden"), "spin=100", "usage", "sleep=60000"],
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        report = metrihost.record("-p", process.pid, "--duration", "100ms")
        process.kill()
    assert [(each["pid"], each["cpu_seconds"] < 0.01, each["outlived"])
            for each in report["processes"]] == [(process.pid, True, False)]


def test_a_recorder_that_descends_from_its_target_leaves_itself_out(metrihost):
    metrihost("run", "-o", "run", "--duration", "600ms", "-p",
              before=["sh", "-c", '"$@" $$; exit $?', "sh"])
    assert counts(metrihost.report()) == {"sh": 1}


@needs_perf
def test_processes_survive_recovery(metrihost):
    with metrihost.start("run", "-o", "run", "sh", "-c", "/bin/true; tac; :",
                         stdin=subprocess.PIPE) as recorder:
        journal = metrihost.folder / "run/journal"
        wait_until(lambda: journal.exists() and b"tac\0" in journal.read_bytes())
        recorder.kill()
    metrihost("recover", "run")
    assert counts(metrihost.report()) == {"sh": 1, "true": 1, "tac": 1}


@needs_perf
def test_a_job_adds_up_its_ranks_merged_or_not(metrihost):
    finish([metrihost.start("run", "-o", "job", "sh", "-c", "/bin/true; " * (rank + 1) + ":",
                            before=["taskset", "-c", min(os.sched_getaffinity(0))],
                            env=open_mpi(rank, 2)) for rank in range(2)])
    metrihost("merge", "job", "-o", "merged")
    report = metrihost.report("merged")
    assert counts(report) == {"sh": 2, "true": 3}
    assert [process["rank"] for process in report["processes"]] == [0, 0, 1, 1, 1]
    assert report["programs"] == metrihost.report("job")["programs"]
    assert "true x 3" in metrihost("report", "merged").stdout


def test_without_perf_event_short_threads_count_for_their_process(metrihost):
    report = record_burden(metrihost, f"children=1 {20 * 'threads=1 spin=5 end '} sleep=700 end",
                           before=[metrihost.target("no_perf_event")])
    assert report["processes"][1]["cpu_seconds"] == approx(0.11, rel=0.2)


@needs_perf
def test_a_flood_of_switches_costs_no_process(metrihost):
    report = record_burden(metrihost, "children=2 naps=6000 end children=3 spin=1 end")
    assert counts(report) == {"burden": 6} and report["unseen_cpu_seconds"] == 0


@needs_perf
def test_a_thread_that_calls_exec_stays_one_process(metrihost):
    report = metrihost.record("sh", "-c", '"$0" 1 1 0 exec; :', metrihost.target("swarm"))
    assert counts(report) == {"sh": 1, "true": 1}
