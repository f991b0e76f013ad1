"""Programs that are built as a user builds them, and scripts that use `metrihost mark`."""
import os
import subprocess

import pytest

from harness import SOURCE, metrics
from region_traces import calls, complaints, timeline, tree

STRICT = ["-O2", "-Wall", "-Wextra", "-pedantic", "-Werror"]
# What the library's clock may differ by from the program's, for each call.
CLOCK_ERROR = 50e-9


@pytest.fixture
def build(prefix, folder):
    def compile_and_link(compiler, source, *options):
        flags = subprocess.check_output(
            ["pkg-config", "--cflags", "--libs", "metrihost"], text=True,
            env={**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}).split()
        subprocess.run([compiler, *STRICT, *options, SOURCE / "test/fixtures/regions" / source,
                        *flags, "-o", "program"], cwd=folder, check=True)
        return folder / "program"
    return compile_and_link


@pytest.mark.parametrize("linking", [[], ["-static"]])
def test_threads_in_c_agree_with_their_own_clocks(metrihost, build, linking):
    program = build("cc", "threads.c", "-pthread", *linking)
    lines = metrihost("run", "-o", "run", "--", program).stdout.splitlines()
    regions = tree(metrihost.report())
    assert len(lines) == len(regions) == 2
    for path, count, inside, around in map(str.split, lines):
        assert (regions[path]["calls"], regions[path]["threads"]["count"]) == (int(count), 4)
        error = CLOCK_ERROR * int(count)
        assert float(inside) - error <= regions[path]["seconds"] <= float(around) + error


def test_fortran_agrees_with_its_own_clock(metrihost, folder, build):
    program = build("gfortran", "solver.f90", "-std=f2008")
    assert subprocess.check_output(program, text=True).split()[2:] == ["0", "0", "[]"]
    inside, around, *rest = metrihost("run", "-o", "run", "--", program).stdout.split()
    assert rest == ["500000", "1", "[solve]"]
    report = metrihost.report()
    assert calls(report) == {"solve": 1, "solve/step": 5, "solve/step/kernel": 500000}
    assert float(inside) - 1e-6 <= tree(report)["solve"]["seconds"] <= float(around) + 1e-6
    assert (metrics(report)["flops"]["total"], metrics(report)["flops"]["unit"]) == (50, "flop")
    assert (metrics(report)["residual"]["min"], report["facts"]["meta.grid"]) == (0.2, "64x64")
    assert timeline(folder / "run")[1].attributes == {
        "iteration": 1, "level": 3, "cells": 5000000000, "half": 0.5, "tolerance": 1e-6,
        "method": "cg"}


def test_cxx_guards_end_with_their_scope(metrihost, build):
    report = metrihost.record("--", build("c++", "guards.cpp", "-std=c++11", "-Wshadow"))
    inner = "whole/pass/a name that is gone at once 7"
    assert calls(report) == {"whole": 1, "whole/pass": 3, inner: 3, f"{inner}/fails": 3}
    assert complaints(report) == []


def test_a_module_with_the_static_library_may_be_unloaded(metrihost, prefix, folder):
    words = ["cc", SOURCE / "test/fixtures/regions/module.c", f"-I{prefix}/include",
             prefix / "lib/libmetrihost.a", "-pthread", "-ldl"]
    for output in (["-shared", "-fPIC", "-o", "module.so"], ["-o", "program"]):
        subprocess.run([*words, *output], cwd=folder, check=True)
    assert calls(metrihost.record("--", "./program")) == {"mark": 1}


def test_the_library_exports_only_its_interface(prefix):
    for options in (["--dynamic", "libmetrihost.so"], ["--extern-only", "libmetrihost.a"]):
        names = subprocess.check_output(["nm", "--defined-only", "--just-symbols", *options],
                                        cwd=prefix / "lib", text=True).split()
        assert names and all(name.lower().startswith("metrihost") for name in names)


@pytest.fixture
def script(metrihost):
    """Records a shell script in which `mark` stands for `metrihost mark`."""
    def run(text, *options):
        return metrihost.record(*options, "--", "bash", "-ec",
                                text.replace("mark ", f"{metrihost.path} mark "))
    return run


def test_marks_nest_across_scripts(script, folder):
    report = script("mark begin --phase all; date +%s%N >times; for i in 1 2; do "
                    "sh -c 'mark begin step; (mark begin step; sleep 0.05; mark end step); "
                    "mark end step'; done; date +%s%N >>times; mark end all")
    assert calls(report) == {"all": 1, "all/step": 2, "all/step/step": 2}
    assert (report["regions"][0]["kind"], complaints(report)) == ("phase", [])
    before, after = map(int, (folder / "times").read_text().split())
    assert (after - before) / 1e9 < tree(report)["all"]["seconds"] < report["seconds"]
    assert tree(report)["all/step/step"]["min_seconds"] > 0.05
    assert len(timeline(folder / "run")) == 5


def test_parallel_jobs_keep_their_own_marks(script, folder):
    report = script("mkfifo a b; (mark begin job; echo >a; read <b; mark end job; echo >a) & "
                    "read <a; (mark begin job; echo >b; read <a; sleep 0.1; mark end job); wait")
    first, second = timeline(folder / "run")
    assert first.begin < second.begin < first.end < second.end
    assert (calls(report), complaints(report)) == ({"job": 2}, [])


def test_a_mark_covers_the_shells_children(script):
    report = script("mark begin a; head -c 50M /dev/zero | cksum; mark end a",
                    "--per-thread", "-e", "task-clock", "-i", "1ms")
    assert tree(report)["a"]["totals"]["task-clock"] > metrics(report)["task-clock"]["total"] / 2


def test_marks_of_different_shells_pair_up(script):
    report = script("sh -c 'mark begin a; true'; sleep 0.05; sh -c 'mark end a; true'")
    assert tree(report)["a"]["seconds"] > 0.05 and complaints(report) == []


def test_marks_beside_the_library(script, metrihost):
    report = script(f"mark begin script; exec {metrihost.target('marked')} +a -a")
    assert calls(report) == {"script": 1, "a": 1}


def test_mismatched_marks_are_reported(script):
    report = script("mark end x; mark begin a; mark begin b; mark end a; mark end b; "
                    "mark begin c; mark begin d; mark end c")
    assert {path: region["open"] for path, region in tree(report).items()} == {
        "a": False, "b": False, "c": False, "c/d": True}
    assert [text.split("'")[1] for text in complaints(report)] == ["x", "b", "d"]


def test_filters_hold_for_marks(script):
    report = script("mark begin a; mark begin b; mark begin c; mark end c; mark end b; mark end a",
                    "--region-exclude", "a", "--region-depth", "1")
    assert calls(report) == {"b": 1}


def test_mark_without_a_recorder_and_misused(metrihost):
    done = metrihost("mark", "begin", "a")
    assert done.stdout + done.stderr == ""
    for words in (["begin"], ["start", "a"], ["begin", ""], ["end", "two", "words"]):
        assert "metrihost mark --help" in metrihost("mark", *words, status=2).stderr
