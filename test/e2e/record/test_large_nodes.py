"""On a node with many CPUs, a rank has perf_event rings only on those that it is bound to."""
import os

import pytest

from harness import AS_USER
from launchers import finish, open_mpi
from perf_rights import needs_perf

CPUS = os.sched_getaffinity(0)
pytestmark = [needs_perf, pytest.mark.skipif(len(CPUS) < 2, reason="needs a CPU to leave to")]


def record_bound_ranks(metrihost, *arguments):
    finish([metrihost.start("run", "-o", "run", *arguments,
                            before=[*AS_USER, "taskset", "-c", max(CPUS)],
                            env={**open_mpi(rank, 2), "LD_PRELOAD": metrihost.mock("many_cpus")})
            for rank in range(2)])
    return metrihost.report()


def test_short_processes_are_seen_on_the_ranks_cpu_and_not_its_recorders(metrihost):
    report = record_bound_ranks(metrihost, "sh", "-c", "/bin/true; " * 20 + ":")
    assert {each["name"]: each["processes"] for each in report["programs"]} == {"sh": 2, "true": 40}


def test_stacks_are_sampled_on_the_ranks_cpu_and_not_its_recorders(metrihost):
    report = record_bound_ranks(metrihost, "--stacks=1000", "--", "sh", "-c",
                                "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done")
    assert report["stacks"]["samples"] >= 10


def test_a_rank_that_moves_to_a_cpu_without_a_ring_keeps_its_name_and_time(metrihost):
    report = record_bound_ranks(metrihost, "taskset", "-c", min(CPUS), metrihost.target("burden"),
                                "sleep=100", "spin=100")
    assert [each["name"] for each in report["programs"]] == ["burden"]
    assert [each["cpu_seconds"] for each in report["thread_times"]] == [
        pytest.approx(0.1, rel=0.3)] * 2
