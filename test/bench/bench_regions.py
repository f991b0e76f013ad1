"""What each call of the region library and of the SDK's helpers costs."""
import collections
import shutil
import statistics

from harness import BUILD
from timing import METRIHOST, measure, program, row, take_turns


def record(folder, *command):
    shutil.rmtree(folder / "run", ignore_errors=True)
    return measure(METRIHOST, "run", "-q", "-o", folder / "run", "--", *command, keep_output=True)


def medians(printed):
    batches = collections.defaultdict(list)
    for line in printed.splitlines():
        label, ns = line.split("\t")
        batches[label].append(float(ns))
    return {label: statistics.median(each) for label, each in batches.items()}


def main(folder):
    calls = program("library_calls")
    costs = {"without metrihost": medians(measure(calls, 100, 5, 1, keep_output=True).stdout)}
    for case, size, limit in (("usual", (100, 5, 1), 1.2), ("tenfold", (1000, 50, 10), 1.3),
                              ("10,000 names", (10000, 5, 1), 1.3)):
        cost = costs[case] = medians(record(folder, calls, *size).stdout)
        clocks = cost["two clock_gettime"]
        row("begin and end by name, {} names at depth {} on {} threads".format(*size), "ns",
            {"metrihost": cost["by name"], "two clock_gettime": clocks}, limit * clocks,
            f"{limit} x the clock")
    for label in list(cost)[2:]:
        row(label, "ns", {case: cost[label] for case, cost in costs.items()})

    marked = BUILD / "fixtures/targets/marked"
    record(folder, marked, *"10000000( +hot -hot )".split())
    size = sum(file.stat().st_size for file in (folder / "run").rglob("*") if file.is_file())
    row("trace of 10 million calls", "MB", {"metrihost": size / 1e6})

    threads = [marked, *"1000( thread( +a -a ) )".split()]
    row("a short thread with a region", "CPU us", take_turns(
        3, metrihost=lambda: record(folder, *threads).cpu_seconds * 1e3,
        bare=lambda: measure(*threads).cpu_seconds * 1e3))

    loop = 'for i in $(seq 100); do "$0" mark begin a; "$0" mark end a; done'
    row("begin and end from a script", "ms", take_turns(
        3, metrihost=lambda: record(folder, "sh", "-c", loop, METRIHOST).seconds * 10,
        **{"two of /bin/true": lambda: record(folder, "sh", "-c", loop, "/bin/true").seconds * 10}))
