"""Reports on a job, as a folder of runs and as one merged archive."""
import contextlib
import shutil

import pytest
from pytest import approx

from harness import metrics, totals
from written_traces import MS, S, START, archive, ramp

WATTS = {"alpha": 100, "beta": 200}
HOSTS = ["alpha", "alpha", "beta", "beta"]


def write_job(folder, merged, without=(), facts_of=lambda rank: {}):
    with contextlib.ExitStack() as stack:
        shared = stack.enter_context(archive(folder)) if merged else None

        def part(name, host, **facts):
            # Each node's clock began at another time.
            written = shared or stack.enter_context(
                archive(folder / name, start=START * (1 + list(WATTS).index(host))))
            return written.run(2, host, **{"job__id": "17", "job__ranks": len(HOSTS), **facts})

        for host, watts in WATTS.items():
            if f"node-{host}" not in without:
                part(f"node-{host}", host, job__part="node", argument=None,
                     exit_status=None).energy(ramp(watts * 10**6, 2))
        for rank, host in enumerate(HOSTS):
            if f"rank-{rank}" in without:
                continue
            written = part(f"rank-{rank}", host, **{
                "job__part": "rank", "job__rank": rank, "job__node_recorded": 1,
                "formula": ["half=work/2"], **facts_of(rank)})
            written.series("work", ramp(100 * (rank + 1), 2))
            written.thread(50, pid=50).calls(("solve", 0, S + 100 * MS * rank))


@pytest.fixture(params=[False, True], ids=["folder", "merged"])
def merged(request):
    return request.param


def test_whole_job(metrihost, folder, merged):
    write_job(folder / "job", merged)
    report = metrihost.report("job")
    assert (report["complete"], report["command"], report["exit_status"]) == (True, ["./app"], 0)
    assert report["seconds"] == approx(2, abs=1e-6)
    assert totals(report) == {"energy": 600, "work": 2000, "half": 1000}
    job = report["job"]
    assert (job["id"], job["ranks"], job["imbalance"]) == ("17", 4, approx(1 / 3))
    assert [(n["host"], n["ranks"], n["joules"]) for n in job["nodes"]] == [
        ("alpha", 2, 200), ("beta", 2, 400)]
    spread = metrics(report)["work"]["spread"]
    assert [spread[key] for key in ("min", "mean", "max", "min_at", "max_at")] == [
        200, 500, 800, "rank 0", "rank 3"]
    assert metrics(report)["half"]["spread"]["max"] == 400
    assert sorted(thread["rank"] for thread in report["threads"]) == [0, 1, 2, 3]

    solve, = report["regions"]
    assert (solve["calls"], solve["ranks"]["max"], solve["ranks"]["max_at"]) == (4, 1.3, "rank 3")
    assert solve["joules"] == approx(100 * 1.1 + 200 * 1.3, rel=1e-5)
    assert solve["totals"]["work"] == approx(100 + 200 * 1.1 + 300 * 1.2 + 400 * 1.3)
    assert totals(metrihost.report("job", "--from", "1s"))["energy"] == approx(300, rel=1e-5)
    text = metrihost("report", "job").stdout
    assert "4 ranks on 2 nodes" in text and "beta used 33.3 % more" in text


@pytest.mark.parametrize("without, named", [
    (["rank-3"], "rank 3"), (["rank-0", "rank-1"], "ranks 0 to 1"), (["node-beta"], "node beta")])
def test_what_is_missing_is_named(metrihost, folder, merged, without, named):
    write_job(folder / "job", merged, without)
    report = metrihost.report("job")
    assert not report["complete"]
    assert [problem["text"] for problem in report["problems"]] == [f"missing: {named}"]
    assert named in metrics(report)["work"]["partial"] and named in report["energy"]["partial"]


@pytest.mark.parametrize("facts, reason", [
    ({"job__rank": 2}, "more than once: rank 2"), ({"job__id": "18"}, "another job: rank 3")])
def test_what_does_not_belong_makes_totals_invalid(metrihost, folder, merged, facts, reason):
    write_job(folder / "job", merged, facts_of=lambda rank: facts if rank == 3 else {})
    work = metrics(metrihost.report("job"))["work"]
    assert work["total"] is None and reason in work["invalid"]


def test_failures_and_problems_of_ranks(metrihost, folder, merged):
    slow = {"problem": [{"severity": "warning", "source": "p", "text": "slow"}]}
    write_job(folder / "job", merged,
              facts_of=lambda rank: {**slow, "exit_status": 3 if rank == 2 else 0})
    report = metrihost.report("job")
    assert report["exit_status"] == 3
    assert report["problems"] == [{**slow["problem"][0], "at": "rank 0", "repeats": 3}]


def test_a_dead_rank_is_named_with_the_remedy(metrihost, folder):
    write_job(folder / "job", merged=False)
    shutil.rmtree(folder / "job/rank-1")
    (folder / "job/rank-1").mkdir()
    (folder / "job/rank-1/journal").touch()
    report = metrihost.report("job")
    assert not report["complete"] and totals(report)["work"] == 1600
    assert "metrihost recover job/rank-1" in report["problems"][0]["text"]


def test_one_rank_alone_is_a_plain_run(metrihost, folder):
    write_job(folder / "job", merged=False)
    report = metrihost.report("job/rank-2")
    assert (report["complete"], report["job"], totals(report)["work"]) == (True, None, 600)


def test_a_level_says_that_it_is_of_one_rank(metrihost, folder):
    with archive(folder / "run") as written:
        for rank in range(2):
            written.run(job__rank=rank).series("rss", ramp(0, first=rank), mode="ABSOLUTE_POINT")
    assert "of one rank on average, not their sum" in metrihost("report", "run").stdout


def test_the_first_failure_is_named(metrihost, folder, merged):
    def outcome(rank):
        if rank == 1:
            return {"exit_status": 137, "signal": 9, "ended": START + 300 * MS}
        return {"exit_status": 143, "signal": 15, "ended": START + 1300 * MS}
    write_job(folder / "job", merged,
              facts_of=lambda rank: outcome(rank) if HOSTS[rank] == "alpha" else {})
    report = metrihost.report("job")
    assert (report["exit_status"], report["signal"]) == (137, 9)
    assert report["job"]["failure"] == {
        "at": "rank 1", "rank": 1, "host": "alpha", "seconds": approx(0.3, abs=1e-6)}
    assert "rank 1 was killed by signal 9 at 0.3 s" in metrihost("report", "job").stdout
