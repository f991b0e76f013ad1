"""--per-thread, and -p on a process with many threads."""
import collections
import contextlib
import statistics
import subprocess
import time

import pytest
from pytest import approx

import machines
import pmus
from harness import AS_USER, as_user, assert_valid, metrics, problems, read_samples, totals
from perf_rights import LABEL, MAY_WITHHOLD_EXIT_COUNTS, needs_exit_counts, needs_perf, needs_root

FAULTS, CYCLES = "page-faults" + LABEL, "cycles" + LABEL
OF_KERNEL = [] if LABEL else ["context-switches", "cpu-migrations"]
EVENTS = ",".join(["task-clock", FAULTS, *OF_KERNEL])
FEW_FILES = ["prlimit", "--nofile=1024:1024"]
# Without exit counts a thread's time comes from its switches, which miss a microsecond or so each.
TIME_SLACK = 0.02 if MAY_WITHHOLD_EXIT_COUNTS else 0.002

pytestmark = needs_perf


@pytest.fixture(autouse=True)
def own_descriptor_tables(folder, monkeypatch):
    """ThreadSanitizer takes equal numbers in the tables of two threads for one descriptor."""
    users = "clear_table", "group_spec_close", "fetch_group", "^closedir$", "files_close"
    (folder / "suppressions").write_text("".join(f"race:{name}\n" for name in users))
    monkeypatch.setenv("TSAN_OPTIONS", f" suppressions={folder}/suppressions", prepend=" ")


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def record_swarm(metrihost, *swarm, events=EVENTS, wrap=(), **options):
    """The report, and what each thread said of itself: (faults, seconds) by id."""
    # An interval that is given does not stretch for some hundred threads, which would be a note.
    done = metrihost("run", "-o", "run", "--per-thread", "-i", "10ms", "-e", events, "--", *wrap,
                     metrihost.target("swarm"), *swarm, **options)
    assert_valid(metrihost.folder / "run")
    told = {int(tid): (int(faults), float(seconds))
            for tid, faults, seconds in map(str.split, done.stdout.splitlines())}
    return metrihost.report(), told


def record_gated(metrihost, target, *arguments, **options):
    """Attaches to a swarm that waits at its gate, and opens that once the recording runs."""
    assert target.stdout.readline() == "ready\n"
    with metrihost.start("run", "-o", "run", "-p", target.pid, *arguments, **options) as recorder:
        journal = metrihost.folder / "run/journal"
        while recorder.poll() is None and not (journal.exists()
                                               and b"started" in journal.read_bytes()):
            time.sleep(0.02)
        target.stdin.close()
        errors = recorder.communicate()[1]
    assert recorder.returncode == 0, errors
    assert_valid(metrihost.folder / "run")
    return metrihost.report()


def workers(report):
    return {int(thread["name"][1:]): thread for thread in report["threads"]
            if thread["name"].startswith("w")}


def is_withheld(thread, name):
    return MAY_WITHHOLD_EXIT_COUNTS and name in thread.get("marks", ())


def assert_adds_up(report, *names):
    for name in names:
        summed = sum(thread["totals"][name] or 0 for thread in report["threads"])
        if any(is_withheld(thread, name) for thread in report["threads"]):
            assert summed <= totals(report)[name]
        else:
            assert summed == approx(totals(report)[name],
                                    rel=TIME_SLACK if metrics(report)[name]["unit"] == "s" else 0)


def assert_own_pages(report, count, pages, name=FAULTS):
    assert sorted(workers(report)) == list(range(count))
    for number, thread in workers(report).items():
        excess = (thread["totals"][name] or 0) - pages * (1 + number % 4)
        assert excess < 16
        assert is_withheld(thread, name) or (excess >= 0 and "marks" not in thread)


@needs_exit_counts
@pytest.mark.parametrize("at_once", [1, 8])
def test_short_threads_have_exact_totals(metrihost, at_once):
    report, told = record_swarm(metrihost, 2000, at_once, 16, "tell")
    assert report["complete"] and len(report["threads"]) == 2001
    assert_own_pages(report, 2000, 16)
    assert_adds_up(report, "task-clock", FAULTS)
    for thread in workers(report).values():
        assert 0 <= thread["totals"][FAULTS] - told[thread["tid"]][0] < 10
    assert 0.8 < statistics.median(thread["totals"]["task-clock"] / told[thread["tid"]][1]
                                   for thread in workers(report).values()) < 3


def test_threads_of_a_grandchild_do_not_mix_their_counts(metrihost):
    one_cpu = ["taskset", "-c", pmus.CPUS[0], "sh", "-c", '"$@"; exit', "sh"]
    report, _ = record_swarm(metrihost, 400, 8, 16, wrap=one_cpu)
    assert_own_pages(report, 400, 16)
    assert_adds_up(report, "task-clock", FAULTS, *OF_KERNEL)
    assert {thread["process"] for thread in report["threads"]} == {"sh", "swarm"}


@pytest.mark.parametrize("user", [[], AS_USER], ids=["root", "user"])
def test_500_live_threads_have_totals_within_1024_files(metrihost, user):
    report, _ = record_swarm(metrihost, 500, 500, 16, "linger", before=[*FEW_FILES, *user],
                             events="task-clock,cpu-clock,faults:u,minor-faults:u")
    assert report["complete"] and report["problems"] == []
    assert_own_pages(report, 500, 16, "faults:u")
    assert_adds_up(report, "faults:u")


def test_500_live_threads_have_timelines_within_1024_files(metrihost):
    metrihost.record("--per-thread", "-i", "200ms", "-e", EVENTS, "--", metrihost.target("burden"),
                     "threads=500", "sleep=1500", "end", before=FEW_FILES)
    samples = collections.Counter(
        sample.location for sample in read_samples(metrihost.folder / "run")[FAULTS])
    assert len(samples) == 502 and min(samples.values()) > 2


def test_a_thread_that_outlives_a_tick_has_a_timeline(metrihost):
    report = metrihost.record("--per-thread", "-i", "5ms", "-e", EVENTS, "--",
                              metrihost.target("burden"), "threads=2", "sleep=150", "touch=1000",
                              "sleep=150", "end")
    samples = read_samples(metrihost.folder / "run")[FAULTS]
    timelines = {}
    for sample in samples:
        if sample.scope is sample.location:
            timelines.setdefault(sample.location, []).append(sample.value)
    assert len(timelines) == len(report["threads"]) == 3
    for values in sorted(timelines.values(), key=max)[1:]:
        assert values == sorted(values) and values[0] == 0
        assert values[2] < 10 and 1000 <= values[-3] <= values[-1] < 1010


def test_what_a_thread_did_before_its_timeline_is_not_put_at_its_end(metrihost):
    metrihost.record("--per-thread", "-i", "5ms", "-e", EVENTS, "--", metrihost.target("burden"),
                     "threads=2", "touch=20", "sleep=300", "end")
    timelines = collections.defaultdict(list)
    for sample in read_samples(metrihost.folder / "run")[FAULTS]:
        if sample.scope is sample.location:
            timelines[sample.location].append(sample.value)
    for values in sorted(timelines.values(), key=max)[:2]:
        assert values[0] == 0 and 20 <= values[-2] <= values[-1]


def test_a_thread_may_call_exec(metrihost):
    report, _ = record_swarm(metrihost, 1, 1, 500, "exec")
    by_name = {thread["name"]: thread for thread in report["threads"]}
    assert sorted(by_name) == ["swarm", "true"] and report["problems"] == []
    assert by_name["true"]["totals"][FAULTS] > 500
    assert_adds_up(report, FAULTS)


@pytest.mark.parametrize("orphans", [1, 2])
def test_processes_that_outlive_the_command_are_exact_or_marked(metrihost, orphans):
    report = metrihost.record("--per-thread", "-e", EVENTS, "--", metrihost.target("burden"),
                              f"orphan={orphans}", "touch=200", "clobber", "sleep=1200", "end",
                              "sleep=200")
    marked = [thread for thread in report["threads"] if "marks" in thread]
    assert len(report["threads"]) == 1 + orphans
    if orphans == 1:
        assert not marked
        assert_adds_up(report, FAULTS)
    else:
        assert [bool(thread["marks"][FAULTS]["partial"]) for thread in marked] == [True] * 2
        assert "still running" in report["problems"][0]["text"]


@needs_exit_counts
def test_lost_records_are_reported_and_no_total_is_wrong(metrihost):
    recorder_stopped = ["sh", "-c", 'kill -STOP $PPID; "$@"; kill -CONT $PPID', "sh"]
    report, _ = record_swarm(metrihost, 6000, 1, 2, wrap=recorder_stopped, status=125)
    assert not report["complete"] and "faster than" in report["problems"][0]["text"]
    assert 30000 < totals(report)[FAULTS] < 32000
    exact = 0
    for number, thread in workers(report).items():
        faults, pages = thread["totals"][FAULTS], 2 * (1 + number % 4)
        if "marks" in thread:
            assert thread["marks"][FAULTS]["partial"]
            assert faults is None or faults < pages + 16
        else:
            assert pages <= faults < pages + 16
            exact += 1
    assert 1000 < exact <= len(workers(report)) < 6000


def test_time_on_another_cpu_is_not_taken_for_a_loss(metrihost):
    report = metrihost.record("--per-thread", "-e", "task-clock", "--", "taskset", "-c",
                              pmus.CPUS[0], metrihost.target("burden"), "threads=2", "spin=50",
                              "end")
    assert not metrics(report)["task-clock"]["partial"]


@needs_root  # to be a user whose perf_event_mlock_kb no other test is using up
def test_little_locked_memory_is_enough(metrihost):
    report, _ = record_swarm(metrihost, 8, 4, 16,
                             before=["prlimit", "--memlock=65536", *as_user(49999)],
                             events="task-clock,cpu-clock,faults:u,minor-faults:u")
    assert_own_pages(report, 8, 16, "faults:u")


def test_a_kernel_that_hands_over_no_counts_gives_marked_totals(metrihost):
    """As most do from 5.13 to 6.18."""
    report = metrihost.record(
        "--per-thread", "-e", FAULTS, "--", metrihost.target("burden"),
        *"threads=2 sleep=400 touch=1000 end sleep=1200".split(),
        before=pmus.plain(metrihost, no_exit_counts=1).before)
    marked = [thread for thread in report["threads"] if "marks" in thread]
    assert [thread["totals"][FAULTS] for thread in marked] == [approx(1000, abs=10)] * 2
    assert not metrics(report)[FAULTS]["partial"]
    assert ["did not hand over" in text for text in problems(report, "warning")] == [True]


def test_an_only_child_is_exact_on_such_a_kernel(metrihost):
    report, _ = record_swarm(metrihost, 1, 1, 500, events=FAULTS,
                             before=pmus.plain(metrihost, no_exit_counts=1).before)
    assert_own_pages(report, 1, 500)


def test_a_threads_last_value_is_never_below_its_timeline(metrihost):
    """Its timeline and its exit counts come from two counters. Here the first runs fast."""
    report = metrihost.record("--per-thread", "-e", "cycles", "--", metrihost.target("burden"),
                              *"threads=1 sleep=100 spin=50 sleep=100 end".split(),
                              before=pmus.plain(metrihost, fast=1).before)
    assert not any("marks" in thread for thread in report["threads"])


def test_thread_times_follow_a_time_namespace(metrihost):
    report, _ = record_swarm(metrihost, 4, 1, 16,
                             before=machines.Machine(metrihost, clock_offset=-3).before)
    assert_own_pages(report, 4, 16)
    times = [sample.time for sample in read_samples(metrihost.folder / "run")[FAULTS]]
    assert max(times) - min(times) < (report["seconds"] + 1) * 1e9


@pytest.mark.parametrize("counters, has_timelines", [(4, True), (3, False)])
def test_timelines_never_cause_multiplexing(metrihost, counters, has_timelines):
    machine = pmus.plain(metrihost, counters=counters, old_kernel=1)
    report, _ = record_swarm(metrihost, 4, 4, 500, "linger", before=machine.before,
                             events=f"task-clock,{FAULTS},cycles,instructions")
    assert_own_pages(report, 4, 500)
    assert not metrics(report)[CYCLES]["estimate"]
    for thread in report["threads"]:
        assert thread["totals"][CYCLES] == approx(thread["totals"]["task-clock"] * 1e9, rel=0.05)
    assert ("no timelines" in str(report["problems"])) != has_timelines


def test_threads_of_a_hybrid_cpu_are_not_estimates(metrihost):
    machine = pmus.hybrid(metrihost, shares=f"{pmus.CORE}=0.25,{pmus.ATOM}=0.75")
    report, _ = record_swarm(metrihost, 40, 4, 100, events="task-clock,cycles",
                             before=machine.before)
    assert report["problems"] == [] and not metrics(report)[CYCLES]["estimate"]
    assert not any("marks" in thread for thread in report["threads"])
    assert_adds_up(report, "task-clock")


def test_multiplexing_is_refused_where_the_kernel_would_mix_counts(metrihost):
    machine = pmus.plain(metrihost, counters=1, old_kernel=1)
    done = metrihost("run", "--per-thread", "-e", "cycles,instructions", "--", "true",
                     before=machine.before, status=125)
    assert "count fewer" in done.stderr


@pytest.mark.parametrize("per_thread", [[], ["--per-thread"]], ids=["whole", "per-thread"])
def test_attaching_to_500_threads_of_a_child_within_1024_files(metrihost, per_thread):
    swarm = metrihost.target("swarm")
    with running("sh", "-c", f"{swarm} 1000 500 16 gate; exit") as target:
        report = record_gated(metrihost, target, "-e", EVENTS, *per_thread, before=FEW_FILES)
    assert 40000 <= totals(report)[FAULTS] < 43000
    assert not metrics(report)[FAULTS]["partial"]
    if per_thread:
        assert_own_pages(report, 1000, 16)
        assert_adds_up(report, FAULTS)


@pytest.mark.parametrize("per_thread", [[], ["--per-thread"]], ids=["whole", "per-thread"])
def test_attaching_to_a_storm_of_threads(metrihost, per_thread):
    with running(metrihost.target("swarm"), 2, 2, 4, "forever") as target:
        for attempt in range(3 if per_thread else 15):
            report = metrihost.record("-p", target.pid, "--duration", "100ms", "-e", EVENTS,
                                      *per_thread, output=str(attempt))
            assert totals(report)[FAULTS] > 0 and report["complete"]
            assert not metrics(report)[FAULTS]["estimate"]
