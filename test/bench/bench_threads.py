"""--per-thread: run time with exact totals for each of many threads, against the bare time."""
import itertools
import json
import statistics

from harness import BUILD
from timing import METRIHOST, measure, peer, program, row, take_turns

EVENTS = ["task-clock", "page-faults", "context-switches", "cpu-migrations"]
SWARM = BUILD / "fixtures/targets/swarm"
BURDEN = BUILD / "fixtures/targets/burden"
THREADS = 2000


def swarm_of(microseconds):
    """Threads that take about so long each. What a page fault costs depends on the host."""
    def time_of_each(pages):
        return statistics.median(measure(SWARM, THREADS, 1, pages).seconds
                                 for _ in range(5)) / THREADS * 1e6

    few, many = 4, 32
    short, long = time_of_each(few), time_of_each(many)
    pages = few + (many - few) * (microseconds - short) / (long - short)
    return [SWARM, THREADS, 1, max(round(pages), 0)]


def on_a_large_node(cpus):
    """The kernel copies each inherited event, whichever CPU it is for."""
    events_a_cpu = {"bare": 0, "--no-stacks": 2, "default run": 3,
                    "--per-thread with the four events": len(EVENTS) + 1}
    row(f"a thread that does nothing, with the events of {cpus} CPUs", "us",
        {run: float(measure(program("inheritance"), count * cpus, keep_output=True).stdout)
         for run, count in events_a_cpu.items()})


def main(folder):
    outputs = (folder / str(number) for number in itertools.count())
    lo2s = peer("lo2s")

    def recorded(command):
        return [METRIHOST, "run", "-q", "--per-thread", "-e", ",".join(EVENTS),
                "-o", next(outputs), "--", *command]

    def alone(command):
        timed = recorded([program("stopwatch"), 1, *command])
        return float(measure(*timed, keep_output=True).stdout.split()[0]) * 1e3

    def compare(work, command, has_target=True):
        contenders = {"bare": lambda: measure(*command).seconds * 1e3,
                      "metrihost": lambda: measure(*recorded(command)).seconds * 1e3}
        figures = take_turns(11, **contenders, **{"its command alone": lambda: alone(command)})
        if lo2s:  # once, since it takes many seconds
            figures["lo2s"] = measure(
                lo2s, "-o", next(outputs), "-c", 10**12, "--metric-leader", "cpu-clock",
                "--metric-count", 100000, *(f"--metric-event={event}" for event in EVENTS),
                "--", *command).seconds * 1e3
        target = (1.6 * figures["bare"], "1.6 x bare") if has_target else ()
        row(work, "ms", figures, *target)

    measure(*recorded([SWARM, THREADS, 1, 16]))
    report = json.loads(measure(METRIHOST, "report", folder / "0", "--json",
                                keep_output=True).stdout)
    assert report["complete"] and len(report["threads"]) == THREADS + 1

    # The cost is fixed for each thread, so the ratio depends on how little a thread does.
    for microseconds in 240, 80:
        compare(f"{THREADS} threads of {microseconds} us, trace written", swarm_of(microseconds))
    compare(f"{THREADS} threads that do nothing, trace written", [SWARM, THREADS, 1, 0],
            has_target=False)
    compare("500 live threads, trace written", [SWARM, 500, 500, 16, "linger"])

    def cost_of_each(threads):
        cost = measure(*recorded([SWARM, threads, 1, 0]))
        return cost.seconds / threads * 1e6

    tenth = cost_of_each(16000)
    row("a thread that does nothing, among 160,000", "us",
        {"metrihost": cost_of_each(160000), "among 16,000": tenth}, 1.25 * tenth, "linear")
    on_a_large_node(256)

    def own_cost(threads, work):
        command = recorded([BURDEN, f"threads={threads}", work, "end"])
        output = command[command.index("-o") + 1]
        measure(*command[:3], "-i", "20ms", *command[3:])
        return json.loads(measure(METRIHOST, "report", output, "--json",
                                  keep_output=True).stdout)

    for threads in 256, 2000:
        short, long = own_cost(threads, "sleep=1000"), own_cost(threads, "sleep=3000")
        tick = (long["own_cpu_seconds"] - short["own_cpu_seconds"]) / (
            long["ticks"] - short["ticks"])
        row(f"a tick with {threads} sleeping threads", "ms", {"metrihost": tick * 1e3})
