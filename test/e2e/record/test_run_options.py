"""Several processes with -p, and options that are given twice."""
import subprocess

import pytest

from harness import AS_USER, state_of, totals, wait_until

# Once it has read a line, it takes so many faults, and prints how many it took.
WORKER = """
import mmap, resource, sys
print(flush=True)
sys.stdin.readline()
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
pages = mmap.mmap(-1, int(sys.argv[1]) * mmap.PAGESIZE)
pages[::mmap.PAGESIZE] = bytes(int(sys.argv[1]))
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


def start_worker(pages):
    worker = subprocess.Popen([*AS_USER, "/usr/bin/python3", "-c", WORKER, str(pages)], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    worker.stdout.readline()
    return worker


def let_work(worker):
    """It stays a zombie, as reaping would take its last faults out of /proc before a reading."""
    worker.stdin.close()
    return int(worker.stdout.read())


@pytest.mark.parametrize("spelling", [["-p", "{a}", "-p", "{b}"], ["-p", "{b},{a},{b}"],
                                      ["-p", "{a} {b}"]], ids=" ".join)
def test_all_processes_count_until_the_last_has_ended(metrihost, spelling):
    with start_worker(10000) as a, start_worker(20000) as b:
        words = [word.format(a=a.pid, b=b.pid) for word in spelling]
        with metrihost.start("run", "-o", "run", "-e", "page-faults", *words,
                             before=AS_USER) as process:
            journal = metrihost.folder / "run/journal"
            wait_until(lambda: journal.exists() and b"started" in journal.read_bytes())
            faults = let_work(a)
            size = journal.stat().st_size
            wait_until(lambda: journal.stat().st_size > size)
            assert state_of(process.pid)
            faults += let_work(b)
            assert process.wait(30) == 0
    report = metrihost.report()
    assert totals(report)["page-faults"] == pytest.approx(faults, rel=0.05)
    assert sorted(report["facts"]["target_pid"].split(",")) == sorted([str(a.pid), str(b.pid)])


@pytest.mark.parametrize("words, message", [
    (["-p", "1,4194305"], "there is no process 4194305"),
    (["-p", ""], "give the id of a process"),
    (["-p", "1", "2"], "put commas between"),
    (["-p", ",".join(map(str, range(1, 1026)))], "up to 1024 processes"),
    (["--user=-x", "true"], "'-x' is no login name"),
])
def test_bad_options_are_refused(metrihost, words, message):
    assert message in metrihost("run", *words, env={"SUDO_USER": "nobody"}, status=125).stderr
    assert not list(metrihost.folder.iterdir())


@pytest.mark.parametrize("first, told", [
    ("5ms", ""), ("1ms", "metrihost: --interval takes one value: '5ms' counts, and not '1ms'\n")])
def test_a_value_that_is_overridden_is_named(metrihost, first, told):
    words = ["-q", "-e", "rss", "-e", "user-time", "-i", first, "--interval=5ms"]
    assert metrihost("run", "-o", "run", *words, "true").stderr == told
    assert metrihost.report()["interval_seconds"] == 0.005


def test_an_event_may_be_typed_in_capitals(metrihost):
    assert list(totals(metrihost.record("-e", "User-Time", "true"))) == ["user-time"]
