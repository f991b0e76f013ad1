"""Metrics of one name stay apart in a job, unless they are the same thing."""
import collections

import pytest

from export_readers import FORMATS, exported
from harness import totals
from written_traces import S, archive


def write_job(folder, node, *ranks):
    """Each part is a list of (name, source, total, more about the member)."""
    for number, series in enumerate([node, *ranks], -1):
        with archive(folder / (f"rank-{number}" if number >= 0 else "node-alpha")) as written:
            part = written.run(
                job__id="1", job__ranks=len(ranks), job__part="rank" if number >= 0 else "node",
                job__rank=number if number >= 0 else None)
            for name, source, total, *member in series:
                options = {"notes": {"source": source}, **dict(member)}
                if number < 0:
                    part.series(name, [(0, 0), (S, total)], scope="host", **options)
                else:
                    part.thread(100 + len(written.records)).series(
                        name, [(0, 0), (S, total)], **options)


JOBS = {
    "host and thread": ([("x", "h", 1000)], [("x", "t", 1)], [("x", "t", 2)],
                        {"x": 3, "h:x": 1000}),
    "one plugin name": ([("x", "p", 1000)], [("x", "p", 1)], {"x": 1, "p:x": 1000}),
    "two ranks": ([], [("x", "b", 1)], [("x", "a", 20)], {"x": 20, "b:x": 1}),
    "apart in one rank": ([], [("x", "a", 1), ("b:x", "b", 20)], [("x", "b", 300)],
                          {"x": 1, "b:x": 320}),
    "two units": ([("x", "h", 1000, ("unit", "B"))], [("x", "t", 1)], [("x", "u", 20)],
                  {"x": 1, "u:x": 20, "h:x": 1000}),
    "two scales": ([], [("x", "t", 1)], [("x", "t", 2, ("exponent", 3))], {"x": 2001}),
    "perf on one node only": ([], [("x", "perf", 1)], [("x", "proc", 2)], {"x": 3}),
}


@pytest.mark.parametrize("job", JOBS)
def test_merged_or_not(metrihost, folder, job):
    *parts, expected = JOBS[job]
    write_job(folder / "job", *parts)
    metrihost("merge", "job", "-o", "merged")
    for path in "job", "merged":
        report = metrihost.report(path)
        assert totals(report) == expected and len(report["metrics"]) == len(expected)


@pytest.mark.parametrize("format", FORMATS)
def test_exports_have_the_report_s_names(metrihost, folder, format):
    *parts, expected = JOBS["host and thread"]
    write_job(folder / "run", *parts)
    sums = collections.Counter()
    for value in exported(metrihost, format).values:
        sums[value.metric] += value.stored
    assert sums == expected
