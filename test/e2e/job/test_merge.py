"""`metrihost merge`, over simulated nodes and under a real launcher."""
import hashlib
import os
import re
import shutil
import subprocess

import otf2
import pytest

import machines
from harness import ABANDONS_MEMORY, assert_valid, metrics, problems, read_samples, totals
from launchers import MPIRUN, finish, open_mpi


def record_cluster(metrihost, output="job"):
    """Three nodes with clocks days apart; rank N uses N + 1 joules, and local rank 0 ends first."""
    ranks = []
    for node in range(3):
        machine = machines.server(metrihost, sockets=1, dram=False, hostname=f"n{node}",
                                  clock_offset=[500000, 0, 90000][node])
        for local in range(2):
            rank = 2 * node + local
            ranks.append(metrihost.start(
                "run", "-q", "-o", output.format(node=node), "-e", "energy,page-faults", "--",
                *machine.consume({"package-0": rank + 1}, 0.3 * local), before=machine.before,
                env=open_mpi(rank, 6, 2)))
    finish(ranks)


def digest(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest()
            for path in folder.rglob("*") if path.is_file()}


def wall_times(run):
    with otf2.reader.open(str(run / "traces.otf2")) as trace:
        clock = trace.definitions.clock_properties
    return sorted((sample.time - clock.global_offset + clock.realtime_timestamp, sample.value)
                  for sample in read_samples(run).get("energy", []))


def test_three_nodes_give_the_exact_total_and_line_up(metrihost):
    record_cluster(metrihost)
    job, merged = metrihost.folder / "job", metrihost.folder / "merged"
    before = digest(job)
    done = metrihost("merge", "job", "-o", "merged")
    assert "6 ranks on 3 nodes" in done.stderr and "wall clocks" in done.stderr
    assert digest(job) == before
    assert_valid(merged)

    report = metrihost.report("merged")
    assert report["energy"]["joules"] == 21 and report["complete"] and report["seconds"] < 60
    assert totals(report) == totals(metrihost.report("job"))

    samples = read_samples(merged)
    assert {sample.scope.name for sample in samples["package-0"]} == {"n0", "n1", "n2"}
    assert {(sample.scope.name, sample.scope.system_tree_parent.name)
            for sample in samples["page-faults"]} == {(f"rank {n}", f"n{n // 2}") for n in range(6)}
    assert wall_times(merged) == sorted(
        pair for node in job.glob("node-*") for pair in wall_times(node))


def test_node_local_folders_and_what_is_missing_or_repeated(metrihost):
    record_cluster(metrihost, "local{node}/job")
    folders = [f"local{node}/job" for node in range(3)]
    metrihost("merge", *folders, "-o", "whole")
    assert metrihost.report("whole")["energy"]["joules"] == 21

    def refusal(*arguments):
        printed = metrihost("merge", *arguments, "-o", "out", status=1,
                            env=ABANDONS_MEMORY).stderr
        assert not list(metrihost.folder.glob("*out*"))
        return printed

    assert "missing: ranks 2 to 3" in refusal(folders[0], folders[2])
    assert "more than once: rank 1" in refusal(*folders, "local0/job/rank-1", "--partial")
    assert "more than once: node n2" in refusal(*folders, "local2/job/node-n2")
    assert "merged already" in refusal("whole")
    metrihost("merge", *folders, "-o", "whole", status=1)

    shutil.rmtree(metrihost.folder / "local1/job/node-n1")
    assert "missing: node n1" in refusal(*folders)
    metrihost("merge", *folders, "--partial", "-o", "some")
    report = metrihost.report("some")
    assert not report["complete"] and "node n1" in problems(report, "loss")[0]
    assert metrics(report)["energy"]["partial"]

    os.truncate(metrihost.folder / "local0/job/rank-0/traces/0.evt", 30)
    assert "cut short" in refusal(*folders, "--partial")


def test_ranks_of_two_jobs_are_refused(metrihost):
    for rank, job in enumerate("ab"):
        metrihost("run", "-o", job, "true", env={**open_mpi(rank, 2, 1), "PMIX_NAMESPACE": job})
    assert "another job" in metrihost("merge", "a", "b", "-o", "out", status=1).stderr


def test_threads_and_regions_keep_their_names(metrihost):
    script = '"$0" mark begin "$1"; "$0" mark begin both; "$0" mark end both; "$0" mark end "$1"'
    finish([metrihost.start("run", "-o", "job", "--per-thread", "-e", "page-faults", "sh", "-c",
                            script, metrihost.path, f"only{rank}", env=open_mpi(rank, 2))
            for rank in range(2)])
    metrihost("merge", "job", "-o", "merged")
    assert_valid(metrihost.folder / "merged")
    with otf2.reader.open(str(metrihost.folder / "merged/traces.otf2")) as trace:
        entered = {(location.group.creating_location_group.name, event.region.name)
                   for location, event in trace.events if isinstance(event, otf2.events.Enter)}
        assert len(trace.definitions.regions) == 3
    assert entered == {("rank 0", "only0"), ("rank 0", "both"), ("rank 1", "only1"),
                       ("rank 1", "both")}

    max((metrihost.folder / "merged/traces").glob("*.def")).unlink()
    assert ".def is missing" in metrihost("report", "merged", status=1).stderr


def test_many_call_paths_and_the_texts_of_attributes(metrihost):
    finish([metrihost.start("run", "-o", "job", "-e", "page-faults", metrihost.target("marked"),
                            "thread(", f"string=who=rank{rank}", "+a", "-a", ")",
                            f"{40000 * rank + 1}(", "+r%d", "-r%d", ")", env=open_mpi(rank, 2))
            for rank in range(2)])
    metrihost("merge", "job", "-o", "merged")
    printed = subprocess.check_output(["otf2-print", metrihost.folder / "merged/traces.otf2"],
                                      text=True)
    assert sorted(re.findall(r'"who".*STRING; "(\w+)"', printed)) == ["rank0", "rank1"]


def test_more_texts_of_attributes_than_a_small_chunk_can_map(metrihost):
    def words(rank):
        for thread in range(12 * rank):
            yield from f"thread( 8000( string=file={thread}-%d +r%d -r%d ) )".split()

    finish([metrihost.start("run", "-o", "job", "-e", "page-faults", metrihost.target("marked"),
                            *words(rank), env=open_mpi(rank, 2)) for rank in range(2)])
    metrihost("merge", "job", "-o", "merged")
    # otf2-print takes a quarter of a minute over so many strings.
    with otf2.reader.open(str(metrihost.folder / "merged/traces.otf2")) as trace:
        last_thread = max(trace.definitions.locations, key=lambda location: location._ref)
        calls = [(event.region.name, *(value for key, value in event.attributes.items()
                                       if key.name != "metrihost::cpu_ns"))
                 for _, event in trace.events(last_thread) if isinstance(event, otf2.events.Enter)]
    assert calls == [(f"r{number}", f"11-{number}") for number in range(8000)]


def test_an_mpi_program_under_open_mpi(metrihost):
    done = metrihost("run", "--", metrihost.target("allreduce"), before=[*MPIRUN, "-n", 3])
    assert done.stdout == "6000 pages\n" and done.stderr.count("Trace: ") == 1
    [job] = metrihost.folder.glob("metrihost-allreduce-job-*")
    metrihost("merge", job, "-o", "merged")
    assert_valid(metrihost.folder / "merged")
    faults = [totals(metrihost.report(job / f"rank-{rank}"))["page-faults"] for rank in range(3)]
    assert faults[2] - faults[1] == pytest.approx(1000, abs=150)
    assert totals(metrihost.report("merged"))["page-faults"] == sum(faults)


def test_a_failing_rank_ends_the_job_at_once(metrihost):
    script = '[ $OMPI_COMM_WORLD_RANK = 1 ] && exec sleep 200; sleep 0.5; exit 3'
    metrihost("run", "-o", "job", "sh", "-c", script, before=[*MPIRUN, "-n", 2], status=3)
    assert metrihost.report("job/rank-0")["exit_status"] == 3
