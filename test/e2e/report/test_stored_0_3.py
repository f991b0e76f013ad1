"""What 0.3.0 has stored opens, whole, for ever. Never write test/stored/0.3.0 again.

It was recorded on a simulated machine:

run, journal-only  30 J in a shell mark, a meter of 400 W and one of 21.5 degC, LIKWID's markers
                   with a continuation, nine processes, stacks with made code, and threads wN that
                   touch 100 * (1 + N % 4) pages, most of them short
imported           a run of 10 J, whose total is now from a log of 300 W
job, merged        two ranks of 10 J each, with stacks and four such threads
campaign           a sweep that takes 4 * size J and captures 100 * size^2 items; extended by a
                   third size, and given that log
"""
import collections
import shutil
import subprocess

import pytest

from export_readers import FORMATS, exported
from harness import SOURCE, assert_valid, metrics, totals
from region_traces import calls
from short_threads import read_short_threads

MAIN = "_start;__libc_start_main;__libc_start_call_main;main;"


@pytest.fixture(autouse=True)
def stored(folder):
    shutil.copytree(SOURCE / "test/stored/0.3.0", folder, symlinks=True, dirs_exist_ok=True)


def events(run):
    """How many of each kind otf2-print shows."""
    assert_valid(run)
    printed = subprocess.check_output(["otf2-print", run / "traces.otf2"], text=True)
    return collections.Counter(line.split(" ")[0] for line in printed.splitlines())


def programs(report):
    return {program["name"]: program["processes"] for program in report["programs"]}


def faults_of_workers(report):
    return sorted((thread["name"], thread["totals"]["page-faults"])
                  for thread in report["threads"] if thread["name"].startswith("w"))


def folded(metrihost, run):
    lines = metrihost("export", run, "--format", "folded", "-o", "-").stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}


@pytest.mark.parametrize("run", ["run", "journal-only"])
def test_a_run(metrihost, folder, run):
    metrihost("recover", run)
    report = metrihost.report(run)
    assert report["complete"] and not report["problems"]
    found = totals(report)
    assert (found["energy"], found["page-faults"]) == (30, 6312)
    assert found["wall/energy"] == pytest.approx(400 * report["seconds"], rel=0.001)
    assert metrics(report)["room"]["mean"] == pytest.approx(21.5)
    assert calls(report) == {"solve": 1, "a": 1, "a/b": 1, "b": 0}
    assert programs(report) == {"app": 1, "metrihost": 2, "consume": 1, "shapes": 1, "swarm": 1,
                                "likwid": 1, "sleep": 1, "ln": 1}
    assert faults_of_workers(report) == [
        (f"w{n}", faults) for n, faults in enumerate([103, 200, 300, 400, 100, 200, 300, 400])]
    assert sum(thread["totals"]["page-faults"] for thread in report["threads"]) == 6312
    hottest = report["functions"][0]
    assert [hottest[key] for key in ("name", "line", "self_samples")] == ["spin", 32, 14]
    stacks = folded(metrihost, run)
    assert stacks[MAIN + "plain;spin"] == stacks[MAIN + "in_made_code;int Made.run();spin"] == 7
    assert report["facts"]["environment.OMP_NUM_THREADS"] == "2"

    shown = events(folder / run)
    assert [shown[kind] for kind in ("METRIC", "ENTER", "CALLING_CONTEXT_SAMPLE")] == [558, 4, 17]
    assert len(read_short_threads(folder / run)[0]) == 9


@pytest.mark.parametrize("format", FORMATS)
def test_its_export(metrihost, format):
    export = exported(metrihost, format)
    assert sorted(call.name for call in export.calls) == ["a", "b", "b", "solve"]
    last = {value.tid: value.stored for value in export.values if value.metric == "page-faults"}
    assert len(last) == 1 + 17 and sum(last.values()) == 2 * 6312  # the run, and its threads


def test_an_import(metrihost, folder):
    report = metrihost.report("imported")
    assert report["energy"]["joules"] == pytest.approx(300 * report["seconds"])
    assert totals(report)["recorded-energy"] == 10
    assert metrihost.report("imported/recorded.otf2")["energy"]["joules"] == 10
    assert_valid(folder / "imported")


def test_a_job(metrihost, folder):
    metrihost("merge", "job", "-o", "merged-now")
    for job in "job", "merged", "merged-now":
        report = metrihost.report(job)
        assert report["complete"] and report["job"]["ranks"] == 2
        assert (report["energy"]["joules"], totals(report)["page-faults"]) == (20, 2467)
        assert programs(report) == {"rank": 2, "shapes": 2, "swarm": 2, "consume": 2}
        assert [faults for _, faults in faults_of_workers(report)] == [
            105, 106, 200, 200, 300, 300, 400, 400]
        assert folded(metrihost, job)[MAIN + "plain;spin"] == 14
    for merged in "merged", "merged-now":
        shown = events(folder / merged)
        assert (shown["METRIC"], shown["CALLING_CONTEXT_SAMPLE"]) == (208, 15)


def test_a_campaign(metrihost):
    report = metrihost.report("campaign")
    assert report["finished"] and report["extended"] and len(report["runs"]) == 8
    ratios = collections.defaultdict(list)
    for comparison in report["comparisons"]:
        ratios[comparison["metric"]].append(comparison["ratio"])
    for metric, right in {"energy": [2, 3], "items": [4, 9], "items_per_joule": [2, 3],
                          "wall/energy": ratios["seconds"]}.items():
        assert ratios[metric] == pytest.approx(right)
    assert [entry["name"] for entry in report["ranking"]] == ["size=1", "size=2", "size=3"]
