"""From a journal's stack samples to the archive, the report and the exports."""
import collections
import re
import subprocess

import otf2
import pytest
from otf2.enums import Base, GroupType, InterruptGeneratorMode, Paradigm, RegionRole
from pytest import approx

from harness import SOURCE, assert_valid, problems
from stack_journals import (CUT, IN_KERNEL, MS, START, Journal, functions, rank_journal,
                            self_samples)


@pytest.fixture
def run(metrihost):
    journal = Journal(1, role__cpu_time="cpu")
    journal.busy(0, 500, "main:5 solve:12 dot:30")
    journal.busy(500, 600, "main:5 solve:13 solve:14 dot:31")
    journal.busy(600, 700, "main:6 libm.so.6!exp")
    journal.busy(700, 750, "main:7 save", flags=IN_KERNEL)
    journal.busy(750, 780, "solve:12 dot:30", flags=CUT)
    journal.busy(780, 800, "")
    journal.busy(0, 200, "main other", pid=8)
    journal.add(37, "QQ", START, 4)
    journal.counter("cpu", "s", [(0, 0), (1000 * MS, 1.25)])
    return journal.recover(metrihost)


def stack_of(context):
    return stack_of(context.parent) + [context.region.name] if context else []


def test_the_archive_has_calling_context_samples(run):
    assert_valid(run)
    stacks, pids = collections.Counter(), {}
    with otf2.reader.open(str(run / "traces.otf2")) as trace:
        for location, event in trace.events:
            if isinstance(event, otf2.events.CallingContextSample):
                given = {key.name: value for key, value in (event.attributes or {}).items()}
                pids[location] = given.get("metrihost::pid", pids.get(location))
                stacks[pids[location], *stack_of(event.calling_context)] += 1
                assert event.interrupt_generator.period == 10 * MS
                assert event.unwind_distance <= len(stack_of(event.calling_context)) + 1
        assert {(region.region_role, region.paradigm) for region in trace.definitions.regions} == {
            (RegionRole.FUNCTION, Paradigm.SAMPLING)}
        assert ("app.c", 31) in {(at.file, at.line_number)
                                 for at in trace.definitions.source_code_locations}
    assert stacks[7, "main", "solve", "dot"] == 50 and stacks[8, "main", "other"] == 20
    assert stacks[7, "main", "save", "[kernel]"] == 5 and stacks.total() == 100


def test_self_and_inclusive_time_and_what_has_no_stack(metrihost, run):
    report = metrihost.report()
    assert self_samples(report) == {
        "dot": 63, "other": 20, "exp": 10, "[kernel]": 5, "[no stack]": 2}
    solve, dot = functions(report)["solve"], functions(report)["dot"]
    assert (solve["seconds"], solve["self_seconds"], solve["joules"]) == (0.63, 0, None)
    assert [(caller["name"], caller["samples"]) for caller in solve["callers"]] == [
        ("main", 60), ("[cut]", 3)]
    assert dot["self_share_error"] == approx(1.96 * (0.63 * 0.37 / 100) ** 0.5, rel=0.05)
    stacks = report["stacks"]
    assert (stacks["whole"], stacks["cut"], stacks["without_stack"], stacks["lost"]) == (
        0.95, 3, 2, 4)
    assert stacks["unsampled_seconds"] == 0.25
    assert [module["name"] for module in stacks["modules"][:2]] == ["app", "libm.so.6"]
    assert report["regions"] == [] and report["threads"] == []
    text = " ".join(metrihost("report", "run").stdout.split())
    for part in ("dot (app) 630.0 ms 63.0", "By library: app 83%, libm.so.6 10%", "from solve",
                 "4 samples were lost", "250.0 ms of CPU time has no stack"):
        assert part in text


def test_a_window_a_process_and_a_function(metrihost, run):
    assert self_samples(metrihost.report("run", "--from", "550ms", "--to", "650ms")) == {
        "dot": 5, "exp": 5}
    assert self_samples(metrihost.report("run", "--pid", "8")) == {"other": 20}
    lines = metrihost.report("run", "--function", "dot")["stacks"]["lines"]
    assert [(line["name"], line["samples"]) for line in lines] == [
        ("app.c:30", 53), ("app.c:31", 10)]
    callees = metrihost.report("run", "--function", "solve")["stacks"]["callees"]
    assert [(callee["name"], callee["samples"]) for callee in callees] == [("dot", 63)]
    assert "did you mean 'solve'" in metrihost(
        "report", "run", "--function", "sovle", status=1).stderr
    assert "process 9" in metrihost("report", "run", "--pid", "9", status=1).stderr
    assert "--rank" in metrihost("report", "run", "--rank", "x", status=2).stderr


def test_a_shell_s_region_holds_what_ran_meanwhile(metrihost):
    journal = Journal(1)
    journal.busy(0, 300, "main setup")
    journal.busy(300, 1000, "main solve")
    for time, ends in ((200, 0), (600, 1)):
        journal.add(16, "QII16i", START + time * MS, 0, 8, 6, 5, *[0] * 14,
                    texts=["step", "sh"], flags=ends)
    journal.recover(metrihost)
    report = metrihost.report("run", "--region", "step")
    assert self_samples(report) == {"setup": 10, "solve": 30}
    assert [region["path"] for region in report["regions"]] == [["step"]]


def test_a_region_holds_its_thread_and_those_that_mark_none(metrihost):
    journal = Journal(1)
    journal.call("step", 200, 600)
    journal.call("write", 0, 1000, tid=8)
    for name, pid, tid in (("marks", 7, 7), ("writes", 7, 8), ("works", 7, 9), ("apart", 10, 10)):
        journal.busy(0, 1000, name, pid=pid, tid=tid)
    assert_valid(journal.recover(metrihost))
    assert self_samples(metrihost.report("run", "--region", "step")) == {"marks": 40, "works": 40}
    assert sorted(region["path"] for region in metrihost.report()["regions"]) == [
        ["step"], ["write"]]


def test_ten_thousand_processes_share_a_few_small_files(metrihost):
    journal = Journal(2)
    for index in range(10_000):
        journal.sample(index * MS // 5 + index % 3 * MS // 2, f"main f{index % 50}", pid=9 + index)
    folder = journal.recover(metrihost)
    assert_valid(folder)
    assert len([*folder.rglob("*")]) < 30
    assert self_samples(metrihost.report("run", "--pid", "5012")) == {"f3": 1}


def test_a_sample_takes_few_bytes(metrihost):
    journal = Journal(50)
    for index in range(10_000):
        journal.sample(index * 5 * MS, f"main f{index % 40} g{index % 49}", tid=7 + index % 2)
    folder = journal.recover(metrihost)
    assert sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) < 30 * 10_000


def test_a_late_name_replaces_an_address(metrihost):
    journal = Journal(1)
    journal.busy(0, 100, "0x1000")
    journal.add(38, "II", 1, 0, texts=["Main.run"])
    journal.recover(metrihost)
    assert self_samples(metrihost.report()) == {"Main.run": 10}


@pytest.mark.parametrize("bad", [(33, "II", 9, 0), (34, "IIII", 9, 1, 0, 0),
                                 (34, "IIII", 0, 0, 0, 0), (38, "II", 9, 0),
                                 (36, "QiiIIII", START, 7, 7, 9, 1, 0, 0)])
def test_an_undefined_id_costs_only_what_follows(metrihost, bad):
    journal = Journal(1)
    journal.busy(0, 100, "main")
    journal.add(*bad, texts=["", "", ""])
    journal.busy(100, 200, "main")
    assert_valid(journal.recover(metrihost))
    report = metrihost.report()
    assert self_samples(report) == {"main": 10} and "malformed" in problems(report, "loss")[0]


def test_a_job_has_the_same_functions_merged_or_not(metrihost):
    for rank, stacks in enumerate([["main a:1", "main b:2"], ["start c:3", "start main a:4"]]):
        journal = rank_journal(1, rank, 2)
        journal.source = "app.c" if rank else ""
        journal.busy(0, 300, stacks[0])
        journal.busy(300, 400, stacks[1], tid=9)
        journal.recover(metrihost, f"job/rank-{rank}")
    metrihost("merge", "job", "-o", "merged")
    assert_valid(metrihost.folder / "merged")
    assert metrihost.report("job")["functions"] == metrihost.report("merged")["functions"]
    assert self_samples(metrihost.report("merged")) == {"a": 40, "c": 30, "b": 10}
    assert functions(metrihost.report("merged"))["a"]["file"] == "app.c"
    assert self_samples(metrihost.report("merged", "--rank", "1")) == {"c": 30, "a": 10}


@pytest.mark.parametrize("mode, seconds", [("TIME", 0.03), ("COUNT", None)])
def test_another_tool_s_calling_contexts(metrihost, mode, seconds):
    """Score-P enters instrumented regions; lo2s has a region for each line, and groups them."""
    with otf2.writer.open(str(metrihost.folder / "other"), timer_resolution=10**9) as trace:
        define = trace.definitions
        node = define.system_tree_node("alpha")
        writer = trace.event_writer("thread", group=define.location_group(
            "process", system_tree_parent=node))
        timer = define.interrupt_generator(
            "timer", getattr(InterruptGeneratorMode, mode), Base.DECIMAL, -6, 10_000)
        main, *lines = [define.region(name, paradigm=Paradigm.SAMPLING, begin_line_number=line)
                        for name, line in (("main", 1), ("dot", 2), ("dot", 3))]
        define.group("/lib/libdot.so", GroupType.REGIONS, Paradigm.COMPILER, members=lines)
        root = define.calling_context(main, None, None)
        step = define.calling_context(define.region("step", paradigm=Paradigm.USER), None, root)
        leaves = [define.calling_context(line, None, step) for line in lines]
        writer(otf2.events.CallingContextSample(10 * MS, root, 2, timer))
        writer(otf2.events.CallingContextEnter(15 * MS, step, 2))
        for index in range(3):
            writer(otf2.events.CallingContextSample((20 + 10 * index) * MS, leaves[index % 2], 2,
                                                    timer))
        writer(otf2.events.CallingContextLeave(45 * MS, step))
    report = metrihost.report("other")
    assert self_samples(report) == {"dot": 3, "main": 1}
    assert functions(report)["dot"]["seconds"] == seconds
    assert functions(report)["dot"]["module"] == "libdot.so"
    assert [(region["path"], region["seconds"]) for region in report["regions"]] == [
        (["step"], 0.03)]
    assert self_samples(metrihost.report("other", "--region", "step")) == {"dot": 3}


def test_folded_stacks(metrihost, run):
    assert sorted(metrihost("export", "run", "-f", "folded", "-o", "-").stdout.splitlines()) == [
        "[cut];solve;dot 3", "[no stack] 2", "main;exp 10", "main;other 20",
        "main;save;[kernel] 5", "main;solve;dot 50", "main;solve;solve;dot 10"]
    done = metrihost("export", "run", "-f", "folded", "-o", "-", "--pid", "8")
    assert done.stdout == "main;other 20\n" and "4 stack samples were lost" in done.stderr
    assert "folded and pprof" in metrihost(
        "export", "run", "-o", "a.csv", "--pid", "8", status=1).stderr


def test_a_name_cannot_break_a_folded_line(metrihost):
    journal = Journal(1)
    journal.sample(0, ["a;b\nc\x1b"])
    journal.recover(metrihost)
    assert metrihost("export", "run", "-f", "folded", "-o", "-").stdout == "a:b?c? 1\n"


def test_a_run_without_stacks_says_so(metrihost):
    Journal(1, stacks__period_ns=None).recover(metrihost)
    assert (metrihost.report()["stacks"], metrihost.report()["functions"]) == (None, [])
    assert "no call stacks" in metrihost("export", "run", "-o", "a.pprof", status=1).stderr


def test_go_reads_the_pprof_export(metrihost, run):
    metrihost("export", "run", "-o", "run.pprof")
    top = subprocess.run(["go", "tool", "pprof", "-top", "-lines", "run.pprof"], text=True,
                         cwd=metrihost.folder, capture_output=True, check=True,
                         env={"HOME": metrihost.folder, "PATH": "/usr/bin:/bin"})
    rows = {name: (flat, total) for flat, total, name in re.findall(
        r"(\S+) +\S+% +\S+% +(\S+) +\S+% +(.*)", top.stdout)}
    assert rows["dot app.c:30"] == ("530ms", "530ms") and rows["main app.c:5"] == ("0", "600ms")
    assert not top.stderr


def test_perfetto_gets_each_sample_with_its_stack(metrihost, run):
    metrihost("export", "run", "-o", "run.pftrace")
    with open(metrihost.folder / "run.pftrace") as file:
        text = " ".join(subprocess.check_output(
            ["protoc", "--decode=perfetto.Trace", "perfetto.proto"], stdin=file, text=True,
            cwd=SOURCE / "host/export/perfetto").split())
    names = dict(re.findall(r'function_names { iid: (\d+) str: "(.*?)"', text))
    frames = dict(re.findall(r"frames { iid: (\d+) function_name_id: (\d+)", text))
    stacks = {iid: " ".join(names[frames[frame]] for frame in re.findall(r"\d+", ids))
              for iid, ids in re.findall(r"callstacks { iid: (\d+) (.*?)}", text)}
    samples = collections.Counter((int(pid), stacks[iid]) for pid, iid in re.findall(
        r"perf_sample { pid: (\d+) tid: \d+ callstack_iid: (\d+)", text))
    assert samples[7, "main solve dot"] == 50 and samples[8, "main other"] == 20
    assert samples.total() == 100 and 'name: "thread-8"' in text


def test_cpu_time_without_any_sample_is_shown(metrihost):
    journal = Journal(1, role__cpu_time="cpu")
    journal.counter("cpu", "s", [(0, 0), (1000 * MS, 0.9)])
    journal.recover(metrihost)
    assert "900.0 ms of CPU time has no stack" in metrihost("report", "run").stdout
