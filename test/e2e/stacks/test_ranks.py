"""The stacks of a job's ranks: their rate, and the CPUs that they are sampled on."""
import os
import subprocess

import pytest

from harness import AS_USER, SOURCE, problems
from launchers import finish, open_mpi
from perf_rights import needs_perf

CPUS = os.sched_getaffinity(0)
pytestmark = needs_perf
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs a CPU to move to")
# It moves, and then works until `%s` is in its journal. The brackets keep it from finding itself.
MOVE_AND_WORK = f"""
exec taskset -c {min(CPUS)} awk 'BEGIN {{
    while (system("grep -qr \\"%s\\" run") && ++rounds < 500) for (i = 0; i < 300000; i++);
    for (i = 0; i < 10000000; i++); }}'
"""


@pytest.mark.parametrize("ranks, options, hertz", [
    (1, [], 99), (2, [], 49), (6, [], 19), (2, ["--stacks"], 99)])
def test_ranks_share_the_default_rate(metrihost, ranks, options, hertz):
    finish([metrihost.start("run", "-o", "run", *options, "true", env=open_mpi(rank, ranks))
            for rank in range(ranks)])
    assert metrihost.report()["stacks"]["period_seconds"] == pytest.approx(1 / hertz)


@pytest.mark.parametrize("compression, options, has_lines", [
    ("none", [], True), ("zlib", [], False), ("zlib", ["--stacks"], True)])
def test_a_rank_unpacks_a_debug_file_only_on_request(metrihost, folder, compression, options,
                                                     has_lines):
    subprocess.run(["sh", "-ec", f"""
        gcc -D_GNU_SOURCE -g -pthread {SOURCE}/test/fixtures/stacks/shapes.c -o shapes -ldl
        objcopy --only-keep-debug --compress-debug-sections={compression} shapes shapes.debug
        objcopy --strip-all --add-gnu-debuglink=shapes.debug shapes"""], cwd=folder, check=True)
    finish([metrihost.start("run", "-o", "run", *options, "--", "./shapes", *["plain"] * 4,
                            env=open_mpi(rank, 2)) for rank in range(2)])
    busiest = metrihost.report()["functions"][0]
    assert (busiest["name"], bool(busiest["line"])) == ("spin", has_lines)


def record_on_a_large_node(metrihost, script, *mocks, **env):
    preload = " ".join(str(metrihost.mock(name)) for name in ["many_cpus", *mocks])
    finish([metrihost.start("run", "-o", "run", "--stacks=1000", "--", "sh", "-c", command,
                            before=[*AS_USER, "taskset", "-c", max(CPUS)],
                            env={**open_mpi(rank, 2), "LD_PRELOAD": preload, **settings})
            for rank, command, settings in [(0, script, env), (1, ":", {})]])
    return metrihost.report()


@needs_two_cpus
def test_a_rank_is_followed_to_another_cpu(metrihost):
    report = record_on_a_large_node(metrihost, MOVE_AND_WORK % "stacks[.]rebound")
    assert "awk" in report["stacks"]["modules"][0]["name"]
    assert report["stacks"]["samples"] >= 20 and report["stacks"]["whole"] > 0.8
    assert not problems(report, "warning")


@needs_two_cpus
def test_a_rank_that_cannot_be_followed_is_told_why(metrihost):
    script = "touch locked; " + MOVE_AND_WORK % "has move[d]"
    report = record_on_a_large_node(metrihost, script, "locked_memory", MOCK_LOCKED_ONCE="locked")
    assert any("moved" in text and "ulimit" in text for text in problems(report, "warning"))
