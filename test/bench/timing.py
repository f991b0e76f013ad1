"""What the benchmarks share: timing a command, taking turns, and printing a row."""
import collections
import os
import shutil
import statistics
import subprocess

from harness import BUILD

METRIHOST = BUILD / "tree/bin/metrihost"
EVENTS = "task-clock,page-faults,context-switches,cpu-migrations"
PERF_RECORD = ["perf", "record", "-B", "-N", "--no-bpf-event"]
US, MS = 1000, 1000000

Cost = collections.namedtuple("Cost", "seconds cpu_seconds peak_mib stdout")


def program(name):
    return BUILD / "bench" / name


def peer(name):
    """The path of a peer on PATH; says so if it is not there."""
    path = shutil.which(name)
    if not path:
        print(f"   ({name} is not on PATH: left out)")
    return path


def measure(*command, keep_output=False, **options):
    """Runs a command under `stopwatch`, so that Python's own time and memory stay out."""
    reader, writer = os.pipe()
    done = subprocess.run([str(word) for word in (program("stopwatch"), writer, *command)],
                          stdout=subprocess.PIPE if keep_output else subprocess.DEVNULL,
                          stderr=subprocess.PIPE, text=True, pass_fds=[writer], **options)
    os.close(writer)
    with os.fdopen(reader) as figures:
        assert done.returncode == 0, f"{command} failed:\n{done.stderr}"
        return Cost(*map(float, figures.read().split()), done.stdout)


def take_turns(rounds, **contenders):
    """Calls each contender once a round, so that drift hits all alike; gives the medians."""
    results = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            results[name].append(contender())
    return {name: statistics.median(values) for name, values in results.items()}


def row(work, unit, figures, limit=None, why="", at_least=False):
    """Prints figures by contender, and whether figures["metrihost"] meets the limit."""
    cells = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
    verdict = ""
    if limit is not None:
        ours = figures["metrihost"]
        met = ours >= limit if at_least else ours <= limit
        verdict = f"\n{'':7}target {limit:.4g} ({why}): {'met' if met else 'MISSED'}"
    print(f"   {work} [{unit}]: {cells}{verdict}", flush=True)
