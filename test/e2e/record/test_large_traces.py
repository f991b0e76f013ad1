"""Writing a trace that takes seconds: it shows progress, and a signal loses nothing."""
import collections
import os
import pty
import re
import signal
import subprocess
import time

import pytest

from harness import assert_valid, totals

SAMPLES = 1_000_000


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_long_finish_leaves_a_folder_for_recover(metrihost, number):
    run = metrihost.folder / "run"
    ours, theirs = pty.openpty()
    with metrihost.start("run", "-o", "run", "--plugin", f"{metrihost.plugin('puppet')}=a", "true",
                         env={"PUPPET_SYNC": 3, "PUPPET_COUNT": SAMPLES,
                              "ASAN_OPTIONS": "detect_leaks=0"}, stderr=theirs,
                         preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as recorder:
        while not (run / "traces").exists():
            assert recorder.poll() is None
        recorder.send_signal(signal.SIGSTOP)  # which makes any finish a long one
        time.sleep(1.1)
        recorder.send_signal(number)
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(30) == -number
    said = os.read(ours, 9999).decode()
    os.close(ours)
    os.close(theirs)
    assert re.search(r"Writing the trace +\d+%", said) and "`metrihost recover run`" in said
    assert os.listdir(run) == ["journal"]
    metrihost("recover", "run")
    report = metrihost.report()
    assert report["complete"] and report["exit_status"] == 0 and totals(report)["a"] == SAMPLES - 1


def test_each_of_many_locations_has_its_own_records(metrihost):
    threads = 1100
    metrihost("run", "-q", "-o", "job", metrihost.target("marked"), f"{threads}(", "thread(", "+r",
              "-r", ")", ")", env={"METRIHOST_RANK": 0})
    metrihost("merge", "job", "-o", "merged")
    for name in "job/rank-0", "merged":
        folder = metrihost.folder / name
        assert_valid(folder)
        printed = subprocess.run(["otf2-print", folder / "traces.otf2"], capture_output=True,
                                 text=True, check=True).stdout
        entered = re.findall(r"^ENTER +(\d+) ", printed, re.MULTILINE)  # in time order
        assert list(map(int, entered)) == sorted(set(map(int, entered))) and len(entered) == threads
        extensions = collections.Counter(path.suffix for path in (folder / "traces").iterdir())
        assert extensions[".evt"] == extensions[".def"]
