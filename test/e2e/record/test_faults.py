"""A fault of ours ends in a right trace or a clear error, and never harms the command.

Each test tries a few seeded cases. FAULT_CASES=10000 tries every call in turn; with FAULT_ONWARD=1,
all of a run's later calls fail too. The seed is the commit, so that each commit tries other cases
and other moments; FAULT_SEED repeats those of another.
"""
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
from harness import (COMMIT, IS_ROOT, SANITIZE, assert_valid, metrics, problems, state_of,
                     wait_until)

CASES = int(os.environ.get("FAULT_CASES", 3))
SEED = os.environ.get("FAULT_SEED", COMMIT)
PAGES, JOULES, STATUS = 3000, 25, 7
MEMORY = [] if SANITIZE else ["memory"]
FILES = ["open", "read", "write"]
# After a fault, what a library holds is abandoned.
LEAKY = {"ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0"}

pytestmark = [pytest.mark.timeout(0)] if "FAULT_CASES" in os.environ else []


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
    mock = metrihost.mock("faulty_memory" if kind == "memory" else "faulty")

    def fail_call(number):
        counter.write_bytes(bytes(8))
        attempt(["env", f"LD_PRELOAD={mock}", f"ASAN_OPTIONS={LEAKY['ASAN_OPTIONS']}",
                 f"FAULTY_KIND={kind}", f"FAULTY_AT={number}", f"FAULTY_COUNTER={counter}",
                 *(["FAULTY_ONWARD=1"] if onward else [])])
        return int.from_bytes(counter.read_bytes(), "little")

    calls = fail_call(10 ** 9)
    failures = {}
    for number in random.Random(SEED + kind).sample(range(1, calls + 1), min(CASES, calls)):
        try:
            fail_call(number)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            failures[number] = str(error)[:300]
    assert not failures, f"with FAULT_SEED={SEED}:\n" + "\n".join(
        f"call {n} of {calls}: {failures[n]}" for n in sorted(failures))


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
                        "plugin": [*events, "--plugin", metrihost.plugin("ancient")]}[mode]
        consume = " ".join(self.machine.consume({"package-0": JOULES / len(self.ranks)}))
        self.script = (f"echo begun >>mark; {metrihost.target('burden')} sleep={milliseconds} "
                       f"touch={PAGES // len(self.ranks)} && {consume}; "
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


@pytest.mark.parametrize("mode", ["default", "threads", "plugin", "job"])
@pytest.mark.parametrize("kind", [*MEMORY, *FILES, "map", "start", "socket", "perf"])
def test_a_failed_call_in_run(metrihost, mode, kind):
    workload = Workload(metrihost, mode, milliseconds=15)

    def attempt(before):
        statuses, said = workload.await_all(workload.start(before))
        ran = workload.count("begun")
        assert statuses.count(STATUS) == ran and set(statuses) <= {STATUS, 125, 126}, said
        assert workload.count("ended") == ran
        if ran < len(statuses):
            assert re.search("^metrihost: .{12}", said, re.MULTILINE), said
        if ran:
            workload.check_trace(said)
        else:
            assert not list(workload.run.glob("*")) and (mode == "job" or not workload.run.exists())

    sweep(metrihost, kind, attempt, onward=bool(os.environ.get("FAULT_ONWARD")))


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
    if path.is_dir():  # a CTF trace, whose files all hold a random id
        return {entry.name: entry.stat().st_size for entry in path.iterdir()}
    return path.read_bytes()


def figures(report):
    return {key: report[key] for key in ("metrics", "regions", "threads", "complete", "facts")}


def record_with_regions(metrihost, output="run", **options):
    return metrihost.start("run", "-q", "-o", output, "-i", "1ms", "--per-thread",
                           metrihost.target("marked"), "20(", "+a", "+b", "-b", "-a", ")",
                           **options)


@pytest.mark.parametrize("kind", [*MEMORY, *FILES])
@pytest.mark.parametrize("command", [
    "report run --json", "report run --html out", "export run -f csv -o out",
    "export run -f json -o out", "export run -f perfetto -o out", "export run -f ctf -o out",
    "merge run -o out"])
def test_a_failed_call_gives_the_whole_output_or_none(metrihost, command, kind):
    is_merge = command.startswith("merge")
    size = 2 if is_merge else 1
    for recorder in [record_with_regions(metrihost, env={"PMI_RANK": rank, "PMI_SIZE": size})
                     for rank in range(size)]:
        recorder.communicate()
    out, right = metrihost.folder / "out", []

    def attempt(before):
        subprocess.run(["rm", "-rf", out, *metrihost.folder.glob(".metrihost-*")], check=True)
        done = metrihost(*command.split(), before=before, status=None)
        assert not list(metrihost.folder.glob(".metrihost-*")), done.stderr
        if done.returncode:
            assert done.returncode in (1, 125) and "metrihost: " in done.stderr, done.stderr
            if not out.exists():
                return
        right.append(figures(metrihost.report(out)) if is_merge
                     else content(out) if out.exists() else done.stdout)
        is_same = right[-1] == right[0]
        assert is_same

    sweep(metrihost, kind, attempt)


@pytest.mark.parametrize("kind", [*MEMORY, *FILES])
def test_recover_deletes_the_journal_only_for_a_whole_archive(metrihost, kind):
    run = metrihost.folder / "run"
    with metrihost.start("run", "-o", run, "--per-thread", "sh", "-c",
                         f"{metrihost.target('marked')} +a -a; exec cat",
                         stdin=subprocess.PIPE) as recorder:
        wait_until(lambda: (run / "journal").exists() and b"marked" in content(run / "journal"))
        recorder.kill()
    journal, right = content(run / "journal"), []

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
