"""What a release has stored opens, whole, for ever. Never write test/stored/format-1 again.

It was recorded on a simulated machine: a run of 150 J in one region, the journal of that run,
a job of two ranks of 10 J each, that job merged, and a comparison of 10 J with 8 J.
"""
import shutil

import pytest

from harness import SOURCE, totals


@pytest.fixture(autouse=True)
def stored(folder):
    shutil.copytree(SOURCE / "test/stored/format-1", folder, dirs_exist_ok=True)


@pytest.mark.parametrize("run", ["archive", "journal-only"])
def test_a_run(metrihost, run):
    metrihost("recover", run)
    report = metrihost.report(run)
    assert report["complete"] and report["command"] == ["app"] and report["exit_status"] == 0
    found = totals(report)
    assert (found["energy"], found["count"], found["twice"]) == (150, 99, 198)
    assert sum(thread["totals"].get("page-faults", 0) for thread in report["threads"]) == \
        found["page-faults"]
    assert [(region["path"], region["calls"]) for region in report["regions"]] == [(["solve"], 1)]


def test_a_job(metrihost):
    metrihost("merge", "job", "-o", "merged-now")
    for job in "job", "merged", "merged-now":
        report = metrihost.report(job)
        assert report["complete"] and report["job"]["ranks"] == 2
        assert report["energy"]["joules"] == 20


def test_a_campaign(metrihost):
    report = metrihost.report("campaign")
    assert len(report["runs"]) == 4
    assert [comparison["ratio"] for comparison in report["comparisons"]
            if comparison["metric"] == "energy"] == [pytest.approx(0.8)]
