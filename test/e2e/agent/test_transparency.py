"""The command behaves as it would without metrihost."""
import os
import pty
import resource
import select
import signal
import subprocess
import time

import pytest

from harness import assert_valid, state_of, wait_until


def test_exit_status_and_standard_streams(metrihost):
    (metrihost.folder / "in").write_text("hello\n")
    with open(metrihost.folder / "in") as source:
        done = metrihost("run", "-q", "-o", "run", "sh", "-c", "cat; echo oops >&2; exit 42",
                         stdin=source, status=42)
    assert (done.stdout, done.stderr) == ("hello\n", "oops\n")
    assert metrihost.report()["exit_status"] == 42


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGTERM])
def test_death_by_signal(metrihost, number):
    report = metrihost.record("sh", "-c", f"ulimit -c 0; kill -{int(number)} $$", status=-number)
    assert report["exit_status"] == 128 + number and report["complete"]


def test_a_command_that_cannot_run(metrihost):
    assert "not found" in metrihost("run", "no-such-command", status=127).stderr
    assert "Permission denied" in metrihost("run", "/etc/passwd", status=126).stderr
    assert os.listdir(metrihost.folder) == []


def test_the_command_is_looked_up_as_a_shell_does(metrihost):
    for name, mode in ("unusable", 0o644), ("first", 0o755), ("second", 0o755):
        script = metrihost.folder / name / "tool"
        script.parent.mkdir()
        script.write_text('echo "$0"')
        script.chmod(mode)
    assert metrihost("run", "tool", env={"PATH": "unusable:first:second"}).stdout == "first/tool\n"
    metrihost("run", "tool", env={"PATH": "unusable"}, status=126)


def test_inherited_state_is_untouched(metrihost):
    def set_up():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 900))
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        os.umask(0o027)
        os.close(0)

    ours = "METRIHOST_LINK=", "METRIHOST_LIBRARY="
    with open("/dev/null") as extra:
        options = {"preexec_fn": set_up, "pass_fds": [extra.fileno()], "stdin": None}
        for command in (["grep", "-E", "^(Sig(Blk|Ign)|Cpus_allowed:|Umask)", "/proc/self/status"],
                        ["cat", "/proc/self/limits", "/proc/self/timerslack_ns"],
                        ["ls", "/proc/self/fd"], ["env"]):
            bare = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=os.environ,
                                  **options).stdout.splitlines()
            wrapped = metrihost("run", "-q", *command, **options).stdout.splitlines()
            assert [line for line in wrapped if not line.startswith(ours)] == bare


def test_closed_standard_streams_do_not_receive_the_journal(metrihost):
    metrihost.record("true", before=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    assert metrihost.report()["complete"]


@pytest.mark.parametrize("kernel", ["new", "old"])
def test_the_commands_close_of_a_pipe_is_seen_at_once(metrihost, kernel):
    before = ["sh", "-c", 'exec "$@" 9>&1', "sh"]
    before += [metrihost.target("old_kernel")] if kernel == "old" else []
    with metrihost.start("run", "-q", "sh", "-c", "exec >&- 9>&-; read line", before=before,
                         stdin=subprocess.PIPE) as process:
        assert select.select([process.stdout], [], [], 30)[0]
        assert process.stdout.read() == "" and process.poll() is None
        process.stdin.write("\n")
        process.stdin.close()
        assert process.wait(30) == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_to_metrihost_is_passed_on_and_the_trace_finished(metrihost, number):
    # Not a handler: Python runs one late if the signal comes just before a blocking call.
    script = (f"import signal, sys; signal.pthread_sigmask(signal.SIG_BLOCK, [{int(number)}]);"
              f"print(flush=True); sys.exit(9 if signal.sigtimedwait([{int(number)}], 60) else 1)")
    with metrihost.start("run", "-o", "run", "/usr/bin/python3", "-c", script) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 9
    assert_valid(metrihost.folder / "run")
    assert metrihost.report()["complete"]


def test_a_command_that_alone_is_stopped_and_continued(metrihost):
    with metrihost.start("run", "-q", "sh", "-c", "echo $$; kill -STOP $$; exit 3") as process:
        pid = int(process.stdout.readline())
        wait_until(lambda: state_of(pid) == "T")
        time.sleep(0.1)
        os.kill(pid, signal.SIGCONT)
        assert process.wait(30) == 3


def test_a_daemon_is_neither_waited_for_nor_harmed(metrihost):
    done = metrihost("run", "-o", "run", "sh", "-c", "setsid sleep 60 >&- 2>&- & echo $!")
    assert state_of(int(done.stdout)) is not None
    os.kill(int(done.stdout), signal.SIGKILL)
    assert_valid(metrihost.folder / "run")


class Terminal:
    """An interactive bash, with job control."""

    def __init__(self, folder):
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            os.chdir(folder)
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"],
                       {**os.environ, "PS1": "ready> ", "HISTFILE": "/dev/null"})
        self.seen = ""
        self.type("stty -echo\n", "ready> ")

    def type(self, keys, awaited):
        os.write(self.fd, keys.encode())
        while awaited not in self.seen:
            assert select.select([self.fd], [], [], 30)[0], f"no {awaited!r} in {self.seen!r}"
            self.seen += os.read(self.fd, 4096).decode(errors="replace")
        self.seen = self.seen.partition(awaited)[2]


@pytest.fixture
def terminal(folder):
    opened = Terminal(folder)
    yield opened
    os.close(opened.fd)
    os.waitpid(opened.pid, 0)


INTERACTIVE = """
import os, select, signal, sys
interrupts = []
signal.signal(signal.SIGINT, lambda *_: (interrupts.append(1), os.write(1, b"interrupted\\n")))
print("listening on", "terminal" if sys.stdin.isatty() else "pipe", flush=True)
while True:
    if select.select([sys.stdin], [], [], 0.05)[0]:  # wakes to run a handler that came late
        line = sys.stdin.readline() or sys.exit()
        print("heard", line.strip(), "after", len(interrupts), flush=True)
"""


def test_ctrl_c_ctrl_z_and_an_interactive_program(metrihost, terminal):
    (metrihost.folder / "talk.py").write_text(INTERACTIVE)
    terminal.type(f"{metrihost.path} run -o run /usr/bin/python3 talk.py\n", "on terminal")
    terminal.type("one\n", "heard one after 0")
    terminal.type("\x03", "interrupted")
    terminal.type("\x1a", "Stopped")
    terminal.type("fg\n", "talk.py")
    terminal.type("two\n", "heard two after 1")
    terminal.type("\x04", "Trace: ")
    terminal.type("echo status $?\n", "status 0")


def test_ctrl_c_reaches_a_command_that_leads_its_own_group(metrihost, terminal):
    terminal.type(f"{metrihost.path} run -o run timeout 60 sh -c 'echo $((6*7)); exec sleep 60'\n",
                  "42")
    terminal.type("\x03", "Trace: ")
    terminal.type("echo status $?\n", "status 130")
