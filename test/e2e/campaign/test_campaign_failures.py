"""A command that fails anywhere in its line never wins, and one that only answers "no" may."""
import json
import shutil
import signal
import subprocess
import time

import pytest

from harness import AS_USER, state_of, wait_until

QUICK = ["--warmup", 0, "--idle", 0, "--no-energy", "--runs", 1]


def run_once(metrihost, command, *options, **more):
    """The log's entry for one run of `command`."""
    done = metrihost("compare", "--json", "-o", "out", *QUICK, *options, "-n", "a", "-n", "b",
                     "true", command, status=None, **more)
    run, = (run for run in json.loads(done.stdout)["runs"] if run["configuration"] == "b")
    assert done.returncode == (run["status"] != "ok")
    return run


FAILING = [
    "zstdd -c d | wc -c", "echo | zstdd | wc -c", "zstdd | head -1", "zstdd; true", "zstdd\ntrue",
    "zstdd && echo ok; true", "zstdd | wc && echo ok", "echo $(zstdd)", 'echo "$(zstdd | wc)"',
    "echo `zstdd`", "echo ${unset:-$(zstdd)}", "export X=$(zstdd); true", "(zstdd; true) | cat",
    "{ zstdd; true; } >out.txt", "for i in $(zstdd); do :; done", "zstdd & wait", "zstdd & :",
    "cat absent & wait", "cat absent | wc & sleep 0.05; wait", "cat absent & p=$!; wait; true",
    "cat absent & p=$!; wait $p; true", "for i in 1 2; do cat absent; echo; done",
    "if true; then cat absent; echo; fi", "case a in a) cat absent; echo;; esac",
    "f() { cat absent; echo; }; f", "grep x absent | wc -l", "wc <absent; true",
    "while read x; do :; done <absent; true", "cat absent; exit 0", "cat absent; exec true",
    "cat absent <<E | wc\nit's\nE", "trap true EXIT; cat absent; true", "cat absent; echo $?",
    "sh -c 'zstdd | wc'", 'bash -c "zstdd | wc"', "cd .; sh -c 'zstdd | wc'", "cd absent; ls",
    "false || cat absent; true", "X=1 zstdd | cat # a comment",
]


@pytest.mark.parametrize("command", FAILING)
def test_a_failure_anywhere_is_one_with_its_message(metrihost, command):
    run = run_once(metrihost, command)
    assert run["status"] == "failed"
    assert ("zstdd" if "zstdd" in command else "absent") in run["reason"]


@pytest.mark.parametrize("command, reason", [
    ("false | true", "false failed with status 1 (if it may, add '|| true')"),
    ("sh -c 'kill -SEGV $$' | cat", "status 139"), ("(exit 3); true", "exit status 3"),
    ("false &>/dev/null", "exit status 1"),
])
def test_a_silent_failure_is_named(metrihost, command, reason):
    assert reason in run_once(metrihost, command)["reason"]


# Each prints what it would in a plain shell.
SOUND = [
    "yes | head -1", "yes | cat | head -1 && echo then", "if yes | grep -q y; then echo found; fi",
    "{ yes; yes; } | head -1", "echo $(yes | head -1)", "cat absent || echo other",
    "cat absent | wc -l || true", "cat absent && echo a || echo b", "! cat absent; echo $?",
    "if cat absent; then echo a; elif false; then echo b; else echo c; fi",
    "until true; do :; done; while false; do :; done; echo over", "echo a | grep b | wc -l",
    "echo a | diff - /dev/null | wc -l", "[ -e absent ] && rm absent; echo on",
    "cat absent; [ $? = 1 ] && echo expected", "cat absent; status=$?; echo $status",
    "cat absent; case $? in 1) echo one;; esac", "command -v absent; type absent; echo on",
    "sleep 100 & kill $!; wait; echo over", "sleep 100 & p=$!; kill $p; wait $p; echo $?",
    "echo a & wait; echo b & wait", "has() { cat $1; }; has absent || echo lacks",
    "echo a | while read x; do echo $x; done", "set -eu; x=$(echo a); echo $x; exit 0",
    "cat <<-'E' | cat; echo b\n\t$(false); it's\n\tE\necho c", "echo 'a;b|c' \"d&e\" f\\;g # ; h",
    "echo $((1 & 3)) ${#PWD} \"${x:-it's}\" `echo a` \\\n b", "x=1; x=2; echo $x >&1; exec 3>&1",
    "for i in 1 2 3; do [ $i = 2 ] && continue; echo $i; done", "echo done; echo fi { }",
    "case a in (b|a) echo x; esac; echo $(case a in a) echo y;; esac)",
]


@pytest.mark.parametrize("command", SOUND)
def test_what_fails_on_purpose_runs_as_in_a_shell(metrihost, command):
    expected = subprocess.run(["/bin/sh", "-c", command], cwd=metrihost.folder,
                              capture_output=True, text=True).stdout
    run = run_once(metrihost, "exec >printed; " + command, restore_signals=False)
    assert run["status"] == "ok", run["reason"]
    assert (metrihost.folder / "printed").read_text() == expected


@pytest.mark.skipif(not shutil.which("bash"), reason="no bash")
@pytest.mark.parametrize("script, status", [
    ("a=(1 2); [[ -n $a && 1 < 2 ]]; ((a & 0)); for ((i = 0; i < 2; i++)); do :; done", "ok"),
    ("function f { yes |& head -1; }; f; cat <(echo) <<<a &>/dev/null; time true; true", "ok"),
    ("cat <(zstdd); true", "failed"), ("false & wait", "failed"), ("echo $(false)", "failed"),
])
def test_where_the_shell_is_bash(metrihost, script, status):
    assert run_once(metrihost, f"bash -c '{script}'")["status"] == status


def test_a_misspelled_command_stops_the_comparison_before_any_run(metrihost):
    done = metrihost("compare", "--idle", 0, "echo | wc -c", "zstdd -c d | wc -c", status=1,
                     before=AS_USER)
    assert "zstdd: " in done.stderr and "run 1/" not in done.stderr and not done.stdout


def test_one_broken_command_of_three_does_not_stop_the_others(metrihost):
    text = metrihost("compare", "--idle", 0, "-r", 2, "true", "echo", "zstdd | wc", status=1).stdout
    assert "Too few runs to compare the time of 'zstdd | wc' and 'true'; 2 runs failed" in text


def test_a_command_that_fails_only_the_first_time_is_compared(metrihost):
    metrihost("compare", "--idle", 0, "-r", 1, "true", "! mkdir cache 2>&-")


@pytest.mark.parametrize("option", ["--setup", "--prepare", "--cleanup"])
def test_a_failure_around_the_runs_stops_them(metrihost, option):
    done = metrihost("compare", *QUICK, option, "cat absent | wc; touch after", "true", "true",
                     status=1)
    assert f"the {option[2:]} command failed" in done.stderr and "absent" in done.stderr
    # A clean-up goes on to undo what it can.
    assert (metrihost.folder / "after").exists() == (option == "--cleanup")


@pytest.mark.parametrize("command, complaint", [
    ("echo 'a", "never closed"), ("if true; then", "syntax"), ("a | | b", "at '| b'"),
    ("grep \u201ca b\u201d c", "curly quotes"), ("gzip \u2013c d", "long dashes"),
    ("./a & ./b &", "add 'wait'"),
])
def test_a_broken_command_line_is_refused(metrihost, command, complaint):
    assert complaint in metrihost("compare", "true", command, status=2).stderr


def test_a_second_signal_ends_a_run_that_ignores_the_first(metrihost):
    stubborn, pid = "trap '' TERM; echo $$ >pid; sleep 100", metrihost.folder / "pid"
    with metrihost.start("compare", *QUICK, stubborn, stubborn) as process:
        wait_until(lambda: pid.exists() and pid.read_text())
        process.terminate()
        assert any("waiting for the command to end" in line for line in process.stderr)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not state_of(int(pid.read_text()))


@pytest.mark.parametrize("option, value, what", [
    ("--prepare", "sleep 100", "the prepare command"), ("--cooldown", "100s", "the cool-down"),
    ("--launcher", "sleep 100;", "a first reading of energy"),
])
def test_a_long_wait_is_shown_and_ends_at_a_signal(metrihost, option, value, what):
    begun = time.monotonic()
    with metrihost.start("compare", "--idle", 0, option, value, "true", "true") as process:
        assert any(f"waiting for {what}" in line for line in process.stderr)
        process.terminate()
        assert process.wait() == -signal.SIGTERM and time.monotonic() - begun < 100
