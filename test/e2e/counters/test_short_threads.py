"""Threads that end before their first tick have no location, and sleeping ones few samples."""
import collections
import csv
import io

import pytest

import pmus
from harness import assert_valid, read_samples
from perf_rights import LABEL, needs_exit_counts, needs_perf
from short_threads import read_short_threads

FAULTS = "page-faults" + LABEL
NO_TICKS = ["--per-thread", "-i", "60s", "-e", f"task-clock,{FAULTS}"]

pytestmark = needs_perf


def exported(metrihost, run):
    text = metrihost("export", run, "--format", "csv", "-o", "-").stdout
    return list(csv.DictReader(io.StringIO(text)))


@needs_exit_counts
def test_they_take_no_files_and_are_in_the_trace_the_report_and_an_export(metrihost):
    report = metrihost.record(*NO_TICKS, metrihost.target("swarm"), 600, 4, 4)
    threads, locations = read_short_threads(metrihost.folder / "run")
    assert locations == 2 and len(list((metrihost.folder / "run/traces").iterdir())) == 4
    assert sorted(thread["name"] for thread in threads.values()) == sorted(
        f"w{number}" for number in range(600))
    rows = collections.defaultdict(list)
    for row in exported(metrihost, "run"):
        if row["scope"] == "thread" and row["name"] == FAULTS:
            rows[int(row["tid"])].append((int(row["time_ns"]), int(row["stored"]), row["thread"]))
    reported = {thread["tid"]: thread for thread in report["threads"]}
    assert len(reported) == len(rows) == 601 and "short_threads" not in report["facts"]
    for tid, thread in threads.items():
        name, faults = thread["name"], thread[FAULTS]
        assert 0 <= faults - 4 * (1 + int(name[1:]) % 4) < 16
        assert (reported[tid]["name"], reported[tid]["process"]) == (name, "swarm")
        assert reported[tid]["totals"] == {
            FAULTS: faults, "task-clock": pytest.approx(thread["task-clock"] / 1e9)}
        assert rows[tid] == [(thread["start"], 0, name), (thread["end"], faults, name)]


def test_an_unknown_total_stays_unknown_and_marked(metrihost):
    report = metrihost.record(*NO_TICKS, metrihost.target("swarm"), 200, 1, 1,
                              before=pmus.plain(metrihost, no_exit_counts=1).before)
    threads, locations = read_short_threads(metrihost.folder / "run")
    assert locations == 2 and any(thread[FAULTS] is None for thread in threads.values())
    workers = [thread for thread in report["threads"] if thread["name"] != "swarm"]
    assert len(workers) == 200
    for thread in workers:
        assert thread["totals"][FAULTS] == threads[thread["tid"]][FAULTS]
        assert list(thread["marks"]) == [FAULTS] and thread["totals"]["task-clock"] > 0


def test_a_merge_keeps_each_with_its_rank_and_process(metrihost):
    swarm = metrihost.target("swarm")
    ranks = [metrihost.start("run", "-o", "job", *NO_TICKS, "sh", "-c",
                             f"{swarm} {3 + rank} 1 4; {swarm} 2 1 4; exit",
                             env={"PMI_RANK": rank, "PMI_SIZE": 2}) for rank in range(2)]
    for rank in ranks:
        rank.communicate()
    metrihost("merge", "job", "-o", "merged")
    assert_valid(metrihost.folder / "merged")
    threads = metrihost.report("merged")["threads"]
    assert threads == metrihost.report("job")["threads"]
    assert exported(metrihost, "merged") == exported(metrihost, "job")
    stored, _ = read_short_threads(metrihost.folder / "merged")
    workers = [thread for thread in threads if thread["name"].startswith("w")]
    assert all(thread["pid"] == stored[thread["tid"]]["pid"] for thread in workers)
    sizes = collections.Counter((thread["rank"], thread["pid"]) for thread in workers)
    assert sorted((rank, size) for (rank, _), size in sizes.items()) == [
        (0, 2), (0, 3), (1, 2), (1, 4)]


def test_a_damaged_list_is_refused(metrihost):
    metrihost.record(*NO_TICKS, metrihost.target("swarm"), 2, 1, 4)
    definitions = metrihost.folder / "run/traces.def"
    definitions.write_bytes(definitions.read_bytes().replace(b'"process":0', b'"process":7'))
    assert "short threads" in metrihost("report", "run", status=1).stderr


def test_a_sleep_has_a_sample_at_each_end_and_none_between(metrihost):
    metrihost.record("--per-thread", "-i", "2ms", "-e", FAULTS, metrihost.target("burden"),
                     "threads=1", "sleep=300", "touch=500", "sleep=300", "end")
    timelines = collections.defaultdict(list)
    for sample in read_samples(metrihost.folder / "run")[FAULTS]:
        if sample.scope is sample.location:
            timelines[sample.location].append(sample)
    worker = max(timelines.values(), key=lambda samples: samples[-1].value)
    assert max(collections.Counter(sample.value for sample in worker[1:-1]).values()) < 10
    last_asleep = max(sample.time for sample in worker if sample.value <= worker[1].value + 20)
    assert last_asleep - worker[0].time > 1e8
