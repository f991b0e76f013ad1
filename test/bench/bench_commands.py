"""The commands that no other part times: list, new, check and recover."""
import itertools
import shutil
import subprocess

from harness import BUILD
from timing import METRIHOST, measure, peer, row, take_turns

EVENTS = "task-clock,page-faults,context-switches,cpu-migrations"


def milliseconds(*command, **options):
    return measure(*command, **options).seconds * 1e3


def listing():
    perf = peer("perf")
    for pattern in [], ["cache"], ["*"]:
        tools = {"metrihost": METRIHOST, **({"perf": perf} if perf else {})}
        row(" ".join(["list", *pattern]), "ms", take_turns(11, **{
            name: lambda tool=tool: milliseconds(tool, "list", *pattern)
            for name, tool in tools.items()}))


def plugins(folder):
    names = (f"meter{number}" for number in itertools.count())
    row("new", "ms", take_turns(
        11, metrihost=lambda: milliseconds(METRIHOST, "new", next(names), cwd=folder)))
    proc = BUILD / "tree/lib/metrihost/libmetrihost_proc.so"
    row("check", "ms", take_turns(3, metrihost=lambda: milliseconds(METRIHOST, "check", proc)))


def recovering(folder, seconds):
    killed, copy = folder / f"killed{seconds}", folder / "copy"
    subprocess.run([METRIHOST, "run", "-e", EVENTS, "-i", "20us", "-o", killed, "--",
                    "sh", "-c", f"sleep {seconds}; kill -KILL $PPID"])

    def recover():
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(killed, copy)
        return milliseconds(METRIHOST, "recover", copy)

    megabytes = (killed / "journal").stat().st_size / 1e6
    row(f"recover, a journal of {megabytes:.1f} MB", "ms", take_turns(5, metrihost=recover))


def main(folder):
    listing()
    plugins(folder)
    for seconds in 1, 9:
        recovering(folder, seconds)
