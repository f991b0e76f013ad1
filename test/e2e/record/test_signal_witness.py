"""A signal reaches the command once, whoever else it was sent to."""
import os
import pathlib
import signal
import subprocess

import pytest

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
        for _ in range(3):
            send(process.pid)
        process.send_signal(signal.SIGRTMAX)  # the highest number is passed on last
        assert process.communicate(timeout=30)[0] == "3\n"


def test_a_signal_to_the_group_as_the_command_starts_arrives_once(metrihost):
    def block():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])

    with metrihost.start("run", "-q", "/usr/bin/python3", "-c", COUNTER, preexec_fn=block,
                         start_new_session=True) as process:
        while not any(pathlib.Path(f"/proc/{child}/comm").read_text() == "python3\n"
                      for child in children(process.pid)):
            assert process.poll() is None
        os.killpg(process.pid, signal.SIGRTMIN)
        process.stdout.readline()
        process.send_signal(signal.SIGRTMAX)
        assert process.communicate(timeout=30)[0] == "1\n"
