"""A fault of ours ends in a right trace or a clear error, and never harms the command.

Each test tries a few seeded cases. FAULT_CASES=10000 tries every call in turn; with FAULT_ONWARD=1,
all of a run's later calls fail too. The seed is the commit, so that each commit tries other cases
and other moments; FAULT_SEED repeats those of another.
"""
import datetime
import itertools
import json
import os
import pathlib
import random
import re
import shutil
import signal
import subprocess
import time

import pytest

import machines
from harness import (COMMIT, IS_ROOT, SANITIZE, SOURCE, assert_valid, metrics, problems, state_of,
                     wait_until)
from perf_rights import needs_perf
from region_traces import calls

CASES = int(os.environ.get("FAULT_CASES", 3))
SEED = os.environ.get("FAULT_SEED", COMMIT)
PAGES, JOULES, STATUS = 3000, 25, 7
MEMORY = [] if SANITIZE else ["memory"]
FILES = ["open", "read", "write"]
IN_RUN = [*MEMORY, *FILES, "map", "start", "socket", "perf"]
# After a fault, what a library holds is abandoned.
LEAKY = {"ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0"}

pytestmark = [pytest.mark.timeout(0)] if "FAULT_CASES" in os.environ else []


def some(kinds):
    """For a test that is slow. The seed picks one, unless FAULT_CASES asks for more."""
    return kinds if "FAULT_CASES" in os.environ else [random.Random(SEED).choice(kinds)]


def copy_stored(metrihost, *names):
    """Afresh. Between them, these samples have every kind of record."""
    for name in names:
        shutil.rmtree(metrihost.folder / name, ignore_errors=True)
        shutil.copytree(SOURCE / "test/stored/0.3.0" / name, metrihost.folder / name)


def processes_in(folder):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if os.readlink(f"/proc/{pid}/cwd") == str(folder):
                found.append(int(pid))
        except OSError:
            continue
    return found


def sweep(metrihost, kind, attempt, onward=False):
    """Calls attempt(words), with words that go before metrihost and fail one of its calls."""
    counter = metrihost.folder / "counter"
    mock = metrihost.mock("faulty_memory" if kind.endswith("memory") else "faulty")

    def fail_call(number):
        counter.write_bytes(bytes(8))
        attempt(["env", f"LD_PRELOAD={mock}", f"ASAN_OPTIONS={LEAKY['ASAN_OPTIONS']}",
                 f"FAULTY_KIND={kind}", f"FAULTY_AT={number}", f"FAULTY_COUNTER={counter}",
                 *(["FAULTY_ONWARD=1"] if onward else [])])
        return int.from_bytes(counter.read_bytes(), "little")

    count = fail_call(10 ** 9)
    failures = {}
    for number in random.Random(SEED + kind).sample(range(1, count + 1), min(CASES, count)):
        try:
            fail_call(number)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            if "for thread-local data: ABORT" not in str(error):  # ld.so gives us no say
                failures[number] = str(error)[:300]
    assert not failures, f"with FAULT_SEED={SEED}:\n" + "\n".join(
        f"call {n} of {count}: {failures[n]}" for n in sorted(failures))


class Workload:
    """A command that uses known amounts, on a machine with one energy counter."""

    def __init__(self, metrihost, mode, milliseconds=0):
        self.metrihost = metrihost
        self.machine = machines.server(metrihost, sockets=1, dram=False)
        self.run = metrihost.folder / "run"
        self.mark = metrihost.folder / "mark"
        self.ranks = range(2 if mode == "job" else 1)
        events = ["-e", "energy,page-faults"]
        self.options = {"default": [], "threads": ["--per-thread"], "job": events,
                        "plugin": [*events, "--plugin", metrihost.plugin("ancient")],
                        "all": ["--stacks=1000", "--arguments", "--markers",
                                "--energy-from", "package-0", "--meter",
                                "wall:W=exec:while echo 100; do sleep 0.01; done"]}[mode]
        consume = " ".join(self.machine.consume({"package-0": JOULES / len(self.ranks)}))
        more = (f"{metrihost.prefix}/fixtures/markers/gptl +a +b -a -b >/dev/null; "
                f"{metrihost.target('burden')} spin=30; " if mode == "all" else "")
        self.script = (f"echo begun >>mark; {metrihost.target('burden')} sleep={milliseconds} "
                       f"touch={PAGES // len(self.ranks)} && {consume}; {more}"
                       f"echo ended >>mark; exit {STATUS}")

    def start(self, before=(), all_will_come=False):
        """A node that is told how many ranks it has waits 10 s for one that has died."""
        shutil.rmtree(self.run, ignore_errors=True)
        self.mark.write_text("")
        node = {"MPI_LOCALNRANKS": len(self.ranks)} if all_will_come else {}
        return [self.metrihost.start("run", "-o", "run", *self.options, "sh", "-c", self.script,
                                     before=[*self.machine.before, *before],
                                     env={"PMI_RANK": rank, "PMI_SIZE": len(self.ranks), **node})
                for rank in self.ranks]

    def count(self, word):
        return self.mark.read_text().count(word)

    def await_all(self, recorders):
        """Returns the statuses, and what was said."""
        try:
            said = "".join(recorder.communicate(timeout=40)[1] for recorder in recorders)
            wait_until(lambda: not processes_in(self.metrihost.folder))
        finally:
            for pid in processes_in(self.metrihost.folder):
                os.kill(pid, signal.SIGKILL)
        assert "Sanitizer" not in said, said
        return [recorder.returncode for recorder in recorders], said

    def check_trace(self, said=""):
        """A figure is right, or is marked; one that is absent has a problem to show for it."""
        if list(self.run.rglob("journal")):
            self.metrihost("recover", "run")
        for anchor in self.run.rglob("traces.otf2"):
            assert_valid(anchor.parent)
        report = self.metrihost.report()
        found = metrics(report)
        for name, low, high in ("page-faults", PAGES, PAGES + 1500), ("energy", JOULES, JOULES):
            metric = found.get(name, {"total": None})
            if metric["total"] is None:
                reason = (metric.get("invalid") or metric.get("partial")
                          or report["facts"].get(f"absent.{name}"))
                assert report["problems"] or reason, f"no {name}: {said}"
            elif not metric["partial"] and not metric["invalid"] and report["complete"]:
                assert low <= metric["total"] <= high, f"{name} is {metric['total']}: {said}"
        return report


def check_all_sources(report, said):
    """What is wrong has a mark or a problem to show for it."""
    if report["problems"] or not report["complete"]:
        return
    assert calls(report) == {"a": 1, "a/b": 1, "b": 0}, said
    meter = metrics(report)["wall/energy"]
    if not meter["partial"] and not meter["invalid"]:
        assert meter["rate"] == pytest.approx(100, rel=0.001), said
    counts = {program["name"]: program["processes"] for program in report["programs"]}
    assert counts.get("burden") == 2 or report["facts"].get("tasks_searched"), said
    assert report["stacks"]["samples"] > 0, said


@pytest.mark.parametrize("mode, kind", [
    *itertools.product(["default", "threads", "plugin", "job"], IN_RUN),
    *(pytest.param("all", kind, marks=needs_perf)
      for kind in some([*IN_RUN, *(f"thread-{kind}" for kind in MEMORY)]))])
def test_a_failed_call_in_run(metrihost, mode, kind):
    workload = Workload(metrihost, mode, milliseconds=15)
    onward = bool(os.environ.get("FAULT_ONWARD"))

    def attempt(before):
        statuses, said = workload.await_all(workload.start(before))
        ran = workload.count("begun")
        assert statuses.count(STATUS) == ran and set(statuses) <= {STATUS, 125, 126}, said
        assert workload.count("ended") == ran
        if ran < len(statuses):
            assert re.search("^metrihost: .{12}", said, re.MULTILINE), said
        if ran:
            report = workload.check_trace(said)
            if mode == "all":
                check_all_sources(report, said)
        else:
            left = list(workload.run.glob("[!.]*" if onward else "*"))  # tidying up fails too
            assert not left and (mode == "job" or not workload.run.exists())

    sweep(metrihost, kind, attempt, onward)


@needs_perf
@pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer has its own allocator")
def test_the_command_is_awaited_if_threads_run_out_of_memory(metrihost):
    """All but the main one do, from a moment in the run. The stacks' thread then ends the run."""
    counter = metrihost.folder / "counter"
    counter.write_bytes(bytes(8))
    script = (f"printf '\\0\\0\\0\\1' 1<>counter; {metrihost.target('burden')} spin=30; "
              f"until grep -q memory said; do sleep 0.05; done; sleep 0.4; exit {STATUS}")
    with open(metrihost.folder / "said", "w") as said:
        metrihost("run", "-q", "-o", "run", "--stacks=1000", "-e", "task-clock", "sh", "-c", script,
                  stderr=said, status=STATUS,
                  env={"LD_PRELOAD": metrihost.mock("faulty_memory"), "FAULTY_COUNTER": counter,
                       "FAULTY_KIND": "thread-memory", "FAULTY_AT": 1 << 24, "FAULTY_ONWARD": 1})
    metrihost("recover", "run")
    assert metrihost.report()["recovered"]


def test_a_node_that_cannot_take_a_rank_ends_or_starts_again(metrihost):
    workload = Workload(metrihost, "job")
    whole = []

    def attempt(before):
        statuses, said = workload.await_all(workload.start(before, all_will_come=True))
        assert statuses == [STATUS, STATUS] and "of waiting" not in said, said
        whole.append(workload.check_trace(said)["complete"])

    sweep(metrihost, "accept", attempt)
    assert whole.count(False) <= 1  # only the refusal of the second rank loses anything


def content(path):
    if path.is_dir():  # the files of a CTF trace all hold a random id
        return {entry.name: entry.stat().st_size for entry in path.iterdir()}
    return path.read_bytes()


def figures(report):
    return {key: report[key] for key in ("metrics", "regions", "threads", "processes", "functions",
                                         "complete", "facts")}


@pytest.mark.parametrize("command, kind", [
    *itertools.product([
        "report run --json", "report run --html out", "export run -f csv -o out",
        "export run -f json -o out", "export run -f perfetto -o out", "export run -f ctf -o out",
        "merge job -o out"], [*MEMORY, *FILES]),
    *itertools.product([
        "report job", "report campaign --json", "report campaign --html out", "diff run job --json",
        "export run -f csv --wide -o out", "export run -f npy -o out", "export run -f paje -o out",
        "export job -f folded -o out", "export job -f pprof -o out"], some([*MEMORY, *FILES]))])
def test_a_failed_call_gives_the_whole_output_or_none(metrihost, command, kind):
    is_merge = command.startswith("merge")
    copy_stored(metrihost, *{"run", "job", "campaign"} & set(command.split()))
    out, right = metrihost.folder / "out", []

    def attempt(before):
        subprocess.run(["rm", "-rf", out, *metrihost.folder.glob(".metrihost-*")], check=True)
        done = metrihost(*command.split(), before=before, status=None)
        assert not list(metrihost.folder.glob(".metrihost-*")), done.stderr
        if done.returncode:
            assert done.returncode in (1, 2, 125) and "metrihost: " in done.stderr, done.stderr
            if not out.exists():
                return
        if right and re.search("Lost: job|not complete", done.stdout + done.stderr):
            return  # a job is read without a part that cannot be
        right.append(figures(metrihost.report(out)) if is_merge
                     else content(out) if out.exists() else done.stdout)
        is_same = right[-1] == right[0]
        assert is_same

    sweep(metrihost, kind, attempt)


@pytest.mark.parametrize("kind", [*MEMORY, *FILES])
def test_recover_deletes_the_journal_only_for_a_whole_archive(metrihost, kind):
    run = metrihost.folder / "run"
    run.mkdir()
    journal, right = content(SOURCE / "test/stored/0.3.0/journal-only/journal"), []

    def attempt(before):
        shutil.rmtree(run)
        run.mkdir()
        (run / "journal").write_bytes(journal)
        done = metrihost("recover", run, before=before, status=None)
        if done.returncode:
            assert done.returncode in (1, 125), (done.returncode, done.stderr)
            assert content(run / "journal") == journal
            metrihost("recover", run)
        assert sorted(os.listdir(run)) == ["traces", "traces.def", "traces.otf2"]
        right.append(figures(metrihost.report()))
        is_same = right[-1] == right[0]
        assert is_same

    sweep(metrihost, kind, attempt)


@pytest.mark.parametrize("kind", [*MEMORY, *FILES, "start"])
def test_a_comparison_resumes_after_a_failed_call(metrihost, kind):
    command = "compare -o out --json -q -r 2 -w 0 --idle 0 --no-energy true echo".split()

    def attempt(before):
        shutil.rmtree(metrihost.folder / "out", ignore_errors=True)
        done = metrihost(*command, before=before, status=None)
        assert done.returncode in (0, 1, 2, 125), (done.returncode, done.stderr)
        wait_until(lambda: not processes_in(metrihost.folder))
        if done.returncode:
            assert done.stderr or done.stdout
            done = metrihost(*command, status=None)
        assert done.stdout and json.loads(done.stdout)["configurations"], done.stderr

    sweep(metrihost, kind, attempt)


def write_meter_log(metrihost, started):
    start = datetime.datetime.fromisoformat(started.replace("Z", "+00:00")).timestamp()
    (metrihost.folder / "log").write_text(
        "".join(f"{start + step / 10:.1f},200\n" for step in range(-5, 20)))


@pytest.mark.parametrize("kind", [*MEMORY, *FILES])
@pytest.mark.parametrize("run", ["run", "imported"])
def test_an_import_is_made_whole_or_not_at_all(metrihost, run, kind):
    copy_stored(metrihost, run)
    was = metrihost.report(run)
    write_meter_log(metrihost, was["started"])
    right = [figures(was)]

    def attempt(before):
        copy_stored(metrihost, run)
        done = metrihost("import", "-q", run, "log", "--as", "plug:W", "--energy-from", "plug",
                         before=before, status=None)
        assert done.returncode in (0, 1, 125), done.stderr
        right.append(figures(metrihost.report(run)))
        is_right = right[-1] == right[0 if done.returncode else 1] and right[0] != right[1]
        assert is_right, done.stderr

    sweep(metrihost, kind, attempt)


@pytest.mark.parametrize("kind", some([*MEMORY, *FILES]))
def test_an_import_into_a_campaign_can_be_repeated_after_a_failed_call(metrihost, kind):
    copy_stored(metrihost, "campaign")
    write_meter_log(metrihost, metrihost.report("campaign")["runs"][0]["started"])
    command, right = "import -q campaign log --as plug:W --energy-from plug".split(), []

    def attempt(before):
        copy_stored(metrihost, "campaign")
        done = metrihost(*command, before=before, status=None)
        assert done.returncode in (0, 1, 125), done.stderr
        if done.returncode:
            metrihost(*command)
        right.append([content(metrihost.folder / "campaign" / name)
                      for name in ("log.jsonl", "results.json")])
        is_same = right[-1] == right[0]
        assert is_same, done.stderr

    sweep(metrihost, kind, attempt)


@pytest.mark.parametrize("kind", some([*MEMORY, *FILES, "map", "start"]))
def test_the_self_test_passes_no_wrong_figure(metrihost, kind):
    def attempt(before):
        done = metrihost("selftest", "--json", "bytes-written", before=before, status=None,
                         env={"TMPDIR": metrihost.folder})
        wait_until(lambda: not processes_in(metrihost.folder))
        assert not list(metrihost.folder.glob("metrihost-*")), done.stderr
        assert done.returncode in (0, 1, 2, 125), (done.returncode, done.stderr)
        if done.returncode and done.stderr:
            return
        check, = json.loads(done.stdout)["checks"]
        assert (check["verdict"] == "fail") == bool(done.returncode), check
        assert check["reason"] or check["verdict"] == "pass", check

    sweep(metrihost, kind, attempt)


def command_line(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return ""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize("mode, victim", [
    ("threads", "recorder"), ("plugin", "recorder"), ("plugin", "worker"), ("job", "recorder"),
    ("job", "node"), ("threads", "burden")])
def test_a_process_is_killed_or_paused_at_any_moment(metrihost, mode, victim, number):
    workload = Workload(metrihost, mode, milliseconds=20)
    generator = random.Random(SEED + mode + victim)
    programs = {"recorder": "metrihost", "worker": "metrihost-worker"}

    def find_victim(recorders):
        ours = [recorder.pid for recorder in recorders]
        for pid in ours if victim == "recorder" else processes_in(metrihost.folder):
            program = os.path.basename(command_line(pid).partition("\0")[0])
            if victim == "node" and program == "metrihost":
                session = pathlib.Path(f"/proc/{pid}/stat").read_text().split()[5]
                program = "node" if int(session) == pid else None
            if program == programs.get(victim, victim):
                return pid
        return None

    for _ in range(min(CASES, 40)):
        recorders = workload.start(all_will_come=number == signal.SIGSTOP)
        try:
            while not (pid := find_victim(recorders)) and state_of(recorders[0].pid):
                time.sleep(0.001)
            handle = os.pidfd_open(pid or recorders[0].pid)
            time.sleep(generator.uniform(0, 0.25) ** 2)
            signal.pidfd_send_signal(handle, number)
            time.sleep(0.02)
            signal.pidfd_send_signal(handle, signal.SIGCONT)
            os.close(handle)
        except (ProcessLookupError, FileNotFoundError):
            pass
        statuses, said = workload.await_all(recorders)
        assert workload.count("begun") == workload.count("ended")
        if number == signal.SIGSTOP:
            assert set(statuses) == {STATUS} and workload.check_trace()["complete"], said
        elif victim == "burden":
            assert statuses == [STATUS] and metrihost.report()["complete"], said
        elif workload.count("begun"):
            assert set(statuses) <= {STATUS, -number if victim == "recorder" else 125}, said
            workload.check_trace(said)


@pytest.mark.parametrize("mode", ["threads", "plugin", "job"])
@pytest.mark.parametrize("limit, values", [
    ("nofile", range(4, 24)), ("fsize", [0, 16, *(2 ** n for n in range(7, 23, 2))]),
    ("nproc", range(1, 8))])
def test_a_low_limit(metrihost, mode, limit, values):
    """The shell cannot work under these either, so the command only says that it ran."""
    options = {"threads": ["--per-thread"], "job": [],
               "plugin": ["-e", "page-faults", "--plugin", metrihost.plugin("ancient")]}[mode]
    # Processes are counted by user, so this one has a user of its own.
    user = [f"--reuid={50000 + os.getpid() % 10000}"] if IS_ROOT and limit == "nproc" else []
    for value in random.Random(SEED + mode).sample(values, min(CASES, len(values))):
        run = metrihost.folder / f"run{value}"
        done = metrihost("run", "-o", run, *options, metrihost.target("burden"), f"touch={PAGES}",
                         "sleep=15", "usage", status=None,
                         before=["setpriv", *user, "prlimit", f"--{limit}={value}"],
                         env={**LEAKY, **({"FLUX_TASK_RANK": 0} if mode == "job" else {})})
        wait_until(lambda: not processes_in(metrihost.folder))
        assert done.returncode in (0, 125), (value, done.stderr)
        if not done.stdout:
            assert done.returncode and done.stderr and not run.exists(), (value, done.stderr)
            continue
        if list(run.rglob("journal")):
            assert "metrihost recover" in done.stderr, (value, done.stderr)
            metrihost("recover", run)
        report = metrihost.report(run)
        faults = metrics(report).get("page-faults", {"total": None})
        if faults["total"] is None:
            told = problems(report, "warning") or problems(report, "loss")
            assert told or faults.get("partial"), value
        else:
            assert faults["partial"] or PAGES < faults["total"] < PAGES + 500, value


def test_standard_error_may_be_closed_or_a_broken_pipe(metrihost):
    reader, writer = os.pipe()
    os.close(reader)
    command = "--live", "--plugin", metrihost.plugin("ancient"), "sh", "-c", f"exit {STATUS}"
    metrihost("run", "-o", "broken", *command, stderr=writer, status=STATUS,
              env={"SUDO_USER": "nobody"})
    os.close(writer)
    metrihost("run", "-o", "closed", *command, preexec_fn=lambda: os.close(2), status=STATUS)
    assert metrihost.report("broken")["complete"] and metrihost.report("closed")["complete"]


@pytest.mark.skipif(not IS_ROOT, reason="counting in the kernel needs root")
def test_thousands_of_short_children(metrihost):
    count = 3000 if CASES > 100 else 300
    report = metrihost.record("--per-thread", "-e", "page-faults", metrihost.target("burden"),
                              f"children={count}", "touch=10", "end")
    assert report["complete"] and len(report["processes"]) == count + 1
    assert metrics(report)["page-faults"]["total"] > 10 * count


def test_a_job_whose_command_is_not_found_leaves_nothing(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    metrihost("run", "-o", "job", "no-such-program", before=machine.before,
              env={"FLUX_TASK_RANK": 0}, status=127)
    assert not (metrihost.folder / "job").exists()
