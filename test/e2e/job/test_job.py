"""Ranks of a parallel job: one folder, each node counted once, one summary."""
import os
import signal
import subprocess

import pytest

import machines
from harness import OWN_MOUNTS, assert_valid, metrics, problems, read_samples, totals, wait_until
from launchers import finish, hydra, open_mpi, slurm

HOST = os.uname().nodename


@pytest.mark.parametrize("launcher", [open_mpi, slurm, hydra])
def test_four_ranks_count_their_node_once(metrihost, launcher):
    machine = machines.server(metrihost, sockets=1, dram=False)
    printed = finish([
        metrihost.start("run", "-e", "energy,page-faults", "--",
                        *machine.consume({"package-0": 25}, 0.1), before=machine.before,
                        env=launcher(rank, 4)) for rank in range(4)])
    [job] = metrihost.folder.glob("metrihost-consume-job*")
    assert sorted(os.listdir(job)) == [f"node-{HOST}", "rank-0", "rank-1", "rank-2", "rank-3"]
    for part in job.iterdir():
        assert_valid(part)
    assert set(read_samples(job / "rank-2")) == {"page-faults"}
    report = metrihost.report(job)
    assert report["energy"]["joules"] == 100 and report["complete"]
    assert sum(map(bool, printed)) == 1 and "100.0 J" in "".join(printed)


def test_the_node_is_measured_from_the_first_start_to_the_last_exit(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    for rank in range(3):  # each has ended before the next begins
        metrihost("run", "-o", "job", "--", *machine.consume({"package-0": 10}),
                  before=machine.before, env=open_mpi(rank, 3))
    machine.advance({"package-0": 5})
    assert metrihost.report("job")["energy"]["joules"] == 30


def test_per_host_and_once_plugins_run_once(metrihost):
    finish([metrihost.start("run", "-o", "job", "--plugin", f"{metrihost.plugin('puppet')}=count",
                            "--plugin", metrihost.plugin("ancient"), "--derive", "x=count*2",
                            "true", env={**open_mpi(rank, 3), "PUPPET_LOG": "log"})
            for rank in range(3)])
    assert (metrihost.folder / "log").read_text().split().count("initialize") == 1
    found = {part.name: set(read_samples(part)) for part in (metrihost.folder / "job").iterdir()}
    assert found == {f"node-{HOST}": {"count"}, "rank-0": {"answer"}, "rank-1": set(),
                     "rank-2": set()}


def test_a_node_with_nothing_to_measure_leaves_no_folder(metrihost):
    finish([metrihost.start("run", "-o", "job", "-e", "page-faults", "true", env=open_mpi(rank, 2))
            for rank in range(2)])
    assert sorted(os.listdir(metrihost.folder / "job")) == ["rank-0", "rank-1"]
    assert metrihost.report("job")["complete"]


def test_a_refusal_of_the_nodes_plugin_stops_every_rank(metrihost):
    printed = finish([
        metrihost.start("run", "-o", "job", "--plugin", f"{metrihost.plugin('puppet')}=a",
                        "touch", "ran", env={**open_mpi(rank, 2), "PUPPET_IN": "initialize"})
        for rank in range(2)], status=125)
    assert all("initialize returned 7" in text for text in printed)
    assert not (metrihost.folder / "ran").exists()


def start_waiting_ranks(metrihost, machine):
    ranks = [metrihost.start("run", "-o", "job", "--", "sh", "-c", "echo; exec cat",
                             before=machine.before, env=open_mpi(rank, 2), stdin=subprocess.PIPE,
                             start_new_session=True) for rank in range(2)]
    for rank in ranks:
        rank.stdout.readline()
    machine.advance({"package-0": 40})
    return ranks


def test_a_time_limits_sigterm_leaves_a_whole_trace(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    ranks = start_waiting_ranks(metrihost, machine)
    for rank in ranks:
        os.killpg(rank.pid, signal.SIGTERM)
    finish(ranks, status=-signal.SIGTERM)
    report = metrihost.report("job")
    assert report["complete"] and report["energy"]["joules"] == 40


def test_a_dead_rank_hangs_no_other_and_is_recovered(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    first, second = start_waiting_ranks(metrihost, machine)
    journal = metrihost.folder / "job/rank-0/journal"
    wait_until(lambda: b"started" in journal.read_bytes())
    os.killpg(first.pid, signal.SIGKILL)
    finish([first], status=-signal.SIGKILL)
    finish([second])
    metrihost("recover", "job")
    report = metrihost.report("job")
    assert not report["complete"] and report["energy"]["joules"] == 40
    assert metrics(report)["task-clock"]["partial"]


def test_a_rank_that_comes_after_its_node_has_ended_says_so(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    for rank, status in (0, 0), (1, 125):  # Flux does not say how many ranks a node has
        metrihost("run", "-o", "job", "--", *machine.consume({"package-0": 10}), status=status,
                  before=machine.before, env={"FLUX_TASK_RANK": rank, "FLUX_JOB_SIZE": 2})
    assert "do not cover" in "".join(problems(metrihost.report("job"), "loss"))


def test_a_second_job_neither_overwrites_nor_adds_to_the_first(metrihost):
    finish([metrihost.start("run", "-o", "job", "true", env=open_mpi(rank, 2))
            for rank in range(2)])
    for rank in range(3):
        done = metrihost("run", "-o", "job", "true", env=open_mpi(rank, 3), status=125)
        assert "never overwritten" in done.stderr
    assert metrihost.report("job")["complete"]


def test_a_failed_jobs_folder_may_be_emptied_and_used_again(metrihost):
    def run(rank):
        return metrihost("run", "-o", "job", "-e", "page-faults", "true",
                         env={"FLUX_TASK_RANK": rank, "FLUX_JOB_SIZE": 2}).stderr

    run(0)
    subprocess.run("rm -r job/*", shell=True, check=True, cwd=metrihost.folder)
    assert ["Trace: " in run(rank) for rank in range(2)] == [False, True]


@pytest.mark.parametrize("variables", [
    {"SLURM_PROCID": 0, "SLURM_NTASKS": 256, "SLURM_JOB_ID": 12}, open_mpi(0, 1),
    {**open_mpi(1, 4), "METRIHOST_RANK": 0, "METRIHOST_RANKS": 1}])
def test_a_batch_script_or_a_single_rank_is_an_ordinary_run(metrihost, variables):
    assert totals(metrihost.record("true", env=variables))["page-faults"] > 0


def test_the_command_keeps_its_binding_and_the_recorder_leaves_it(metrihost):
    """Without /proc/stat, the recorder cannot find the machine full, and come back."""
    no_stat = [*OWN_MOUNTS, "sh", "-c", 'mount --bind /dev/null /proc/stat && exec "$@"', "sh"]
    cpus = sorted(os.sched_getaffinity(0))
    script = ("import os; print(sorted(os.sched_getaffinity(0)),"
              f"{cpus[0]} in os.sched_getaffinity(os.getppid()))")
    rank = metrihost("run", "-q", "-o", "job", "/usr/bin/python3", "-c", script,
                     env=open_mpi(0, 2, local_size=1), before=[*no_stat, "taskset", "-c", cpus[0]])
    assert rank.stdout == f"[{cpus[0]}] {len(cpus) == 1}\n"
