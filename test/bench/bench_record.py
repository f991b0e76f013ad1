"""Recording four events, beside perf, lo2s and the floor."""
import functools
import itertools
import json
import statistics
import subprocess

from harness import metrics
from timing import EVENTS, METRIHOST, MS, PERF_RECORD, US, measure, peer, program, row, take_turns

TARGETS = {"one busy thread": (1, 0), "asleep": (0, 0), "500 threads": (1, 499)}
ROUNDS = 5


def size_of(path):
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def command_line(tool, period, output):
    lo2s_events = [f"--userspace-metric-event={event}" for event in EVENTS.split(",")]
    return {
        "bare": [],
        "floor": [program("floor"), period],
        "metrihost": [METRIHOST, "run", "-e", EVENTS, "-i", f"{period}ns", "-o", output, "--"],
        "metrihost's default": [METRIHOST, "run", "-o", output, "--"],
        "perf stat": ["perf", "stat", "-e", EVENTS, "--"],
        "perf stat -I": ["perf", "stat", "-I", period // MS, "-x,", "-e", EVENTS, "-o", output,
                         "--"],
        "perf record": [*PERF_RECORD, "-e",
                        f"{{cpu-clock,{EVENTS}}}:S", "-c", period, "-o", output, "--"],
        "lo2s": ["lo2s", "-o", output, "--no-instruction-sampling",
                 "--userspace-readout-interval", period // MS, *lo2s_events, "--"] if period >= MS
        else ["lo2s", "-o", output, "-c", 10**12, "--metric-leader", "cpu-clock", "--metric-count",
              period, *(f"--metric-event={event}" for event in EVENTS.split(",")), "--"],
    }[tool]


def count_ticks(tool, output):
    if tool == "perf stat -I":
        return output.read_text().count("task-clock")
    if tool == "perf record":
        text = subprocess.check_output(["perf", "report", "--stats", "-i", output], text=True)
        return int(text.partition("SAMPLE events:")[2].split()[0])
    report = json.loads(subprocess.check_output([METRIHOST, "report", "--json", output]))
    return report["ticks"] if tool == "metrihost" else metrics(report)["page-faults"]["samples"]


class Bench:
    def __init__(self, folder):
        self.outputs = (folder / str(number) for number in itertools.count())
        self.absent = [name for name in ("perf", "lo2s") if not peer(name)]

    def present(self, *tools):
        return [tool for tool in tools if tool.split()[0] not in self.absent]

    def wrap_true(self, tool):
        return measure(*command_line(tool, 10 * MS, next(self.outputs)), "true")

    @functools.cache
    def fixed_cpu(self, tool):
        return statistics.median(self.wrap_true(tool).cpu_seconds for _ in range(ROUNDS))

    def watch(self, tool, period, target, seconds):
        """The figures of one run of `witness`."""
        output = next(self.outputs)
        cost = measure(*command_line(tool, period, output), program("witness"), seconds,
                       *TARGETS[target], keep_output=True)
        pairs = [line.split() for line in cost.stdout.splitlines()]
        seen = {pair[0]: float(pair[1]) for pair in pairs if len(pair) == 2}
        figures = {"taken": 100 * seen["taken"], "running": seen["parent_mib"],
                   "end": cost.peak_mib}
        if tool != "bare":
            ticks = seen["ticks"] if tool == "floor" else count_ticks(tool, output)
            # perf stat -I does not wait for its command, so its own time is all that we see.
            reaped = 0 if tool == "perf stat -I" else seen["cpu"]
            own_cpu = cost.cpu_seconds - reaped - self.fixed_cpu(tool)
            figures.update(cpu=own_cpu / ticks * 1e6, bytes=size_of(output) / ticks,
                           ticks=min(100, 100 * ticks * period / 1e9 / seen["seconds"]))
        return figures

    def medians(self, tools, period, target, seconds=1, rounds=ROUNDS):
        """By figure, then by tool."""
        runs = [{tool: self.watch(tool, period, target, seconds) for tool in self.present(*tools)}
                for _ in range(rounds)]
        return {figure: {tool: statistics.median(run[tool][figure] for run in runs)
                         for tool in runs[0] if figure in runs[0][tool]}
                for figure in runs[0]["metrihost"]}


def start_to_finish(bench):
    tools = bench.present("metrihost", "metrihost's default", "perf stat", "lo2s", "floor")
    times = take_turns(101, **{tool: lambda tool=tool: bench.wrap_true(tool).seconds * 1e3
                               for tool in tools})
    default = times.pop("metrihost's default")
    perf = times.get("perf stat")
    row("Wrap true, trace written", "ms", times, perf and perf / 2, "half of perf stat")
    row("Wrap true with the defaults", "ms", {"metrihost": default}, perf, "perf stat")


def own_cpu(bench, target):
    """Over some seconds, since what a run does once, such as reading the topology, is no sample."""
    found = bench.medians(["metrihost", "perf stat -I", "lo2s", "floor"], MS, target, seconds=4,
                          rounds=3)
    cpu = found["cpu"]
    limit = max(cpu.get("perf stat -I", 0) / 2, 1.1 * cpu["floor"])
    row(f"Own CPU a sample at 1 ms, {target}", "us", cpu,
        limit if target == "one busy thread" else None, "half of perf stat -I, or 1.1 x floor")
    row(f"Ticks delivered at 1 ms, {target}", "%", found["ticks"])


def disturbance(bench):
    """In a virtual machine a run falls on one of two levels, a third apart, whatever the tool."""
    found = bench.medians(["metrihost", "perf record", "lo2s", "floor", "bare"], 100 * US,
                          "one busy thread", rounds=21)
    row("Time taken from a busy target at 100 us", "%", found["taken"],
        1.1 * found["taken"]["floor"], "1.1 x floor")
    row("Ticks delivered at 100 us", "%", found["ticks"])


def size(bench):
    for seconds, tools in (2, ["metrihost", "perf record", "lo2s", "floor"]), (20, ["metrihost"]):
        found = bench.medians(tools, 100 * US, "one busy thread", seconds, rounds=1)
        found["bytes"].pop("floor", None)
        for figure, when in ("running", "while running"), ("end", "at the end"):
            row(f"Peak memory {when}, {seconds} s at 100 us", "MiB", found[figure], 12, "flat")
        row(f"Bytes a sample, {seconds} s at 100 us", "B", found["bytes"], 36, "four values")


def main(folder):
    bench = Bench(folder)
    start_to_finish(bench)
    for target in TARGETS:
        own_cpu(bench, target)
    disturbance(bench)
    size(bench)
