"""A signal reaches the command once, whoever else it was sent to."""
import os
import pathlib
import signal
import subprocess

import pytest

from harness import wait_until

# Real-time signals queue, so a second delivery cannot merge with the first.
COUNTER = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN, signal.SIGRTMAX])
print(flush=True)
signal.sigwait([signal.SIGRTMAX])
count = 0
while signal.sigtimedwait([signal.SIGRTMIN], 0): count += 1
print(count)
"""


def children(pid):
    return list(map(int, pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


SENDERS = {
    "alone": lambda pid: os.kill(pid, signal.SIGRTMIN),
    "group": lambda pid: os.killpg(pid, signal.SIGRTMIN),
    "each process": lambda pid: [os.kill(each, signal.SIGRTMIN)
                                 for each in [*children(pid), pid]],
    "by name": lambda pid: subprocess.run(["pkill", "-RTMIN", "-s", str(pid), "metrihost"]),
}


@pytest.mark.parametrize("send", SENDERS.values(), ids=SENDERS)
def test_each_signal_arrives_once(metrihost, send):
    with metrihost.start("run", "-q", "/usr/bin/python3", "-c", COUNTER,
                         start_new_session=True) as process:
        process.stdout.readline()
        wait_until(lambda: len(children(process.pid)) == 2)
        for _ in range(3):
            send(process.pid)
        process.send_signal(signal.SIGRTMAX)  # the highest number is passed on last
        assert process.communicate(timeout=30)[0] == "3\n"
