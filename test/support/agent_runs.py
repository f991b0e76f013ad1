"""Runs with a plugin inside the target."""
import subprocess

import pytest

from harness import assert_valid, metrics, totals

WORK = 0.06  # what each thread of `antics` uses


def record(metrihost, *command, kind="thread sync", habit="", token="cpu", options=(), env=None,
           **rest):
    """Runs a command with the `insider` plugin; gives the finished process and the report."""
    done = metrihost("run", "-o", "run", *options, "--plugin",
                     f"{metrihost.plugin('insider')}={token}", "--", *command,
                     env={"INSIDER_KIND": kind, "INSIDER_HABIT": habit, **(env or {})}, **rest)
    assert "broken rule" not in done.stderr
    assert_valid(metrihost.folder / "run")
    return done, metrihost.report()


def about(seconds):
    """An asynchronous plugin may begin one tick late; starting a process costs a little."""
    return pytest.approx(seconds + 0.005, abs=0.02, rel=0.15)


def thread_totals(report):
    return sorted(thread["totals"]["cpu"] for thread in report["threads"])


def problems(report):
    return " ".join(problem["text"] for problem in report["problems"])


def assert_whole(report, seconds):
    assert report["complete"] and not metrics(report)["cpu"].get("partial"), report
    assert totals(report)["cpu"] == about(seconds)


def build(metrihost, name, text, *flags, compiler="cc"):
    source = metrihost.folder / (name + (".cpp" if compiler == "c++" else ".c"))
    source.write_text(text)
    subprocess.run([compiler, source, "-o", metrihost.folder / name, *flags], check=True)
    return metrihost.folder / name
