"""What a default run costs beside a busy thread, and a command that starts many processes."""
import itertools
import json
import subprocess

from timing import METRIHOST, measure, peer, row, take_turns

STARTS = 3000
SPIN = "while ((SECONDS < %d)); do :; done"


def own_cpu_and_length(run, *command):
    subprocess.run([METRIHOST, "run", "-q", "-o", run, "--", *command], check=True)
    report = json.loads(subprocess.check_output([METRIHOST, "report", run, "--json"]))
    return report["own_cpu_seconds"], report["seconds"]


def beside_a_busy_thread(runs):
    """Each sampled file is read once, so two lengths of run tell that from the running cost."""
    short_cpu, short = own_cpu_and_length(next(runs), "bash", "-c", SPIN % 4)
    long_cpu, long = own_cpu_and_length(next(runs), "bash", "-c", SPIN % 20)
    share = (long_cpu - short_cpu) / (long - short)
    row("Default recorder's running CPU beside a busy thread", "% of a core",
        {"metrihost": 100 * share}, limit=0.3, why="not felt")
    row("... and once, mostly to read debug files", "ms",
        {"metrihost": 1000 * (short_cpu - share * short)})


def starting_processes(runs):
    loop = ["bash", "-c", f"for ((i = 0; i < {STARTS}; i++)); do /bin/true; done"]
    tools = {"alone": lambda: measure(*loop).seconds,
             "metrihost": lambda: measure(METRIHOST, "run", "-q", "-o", next(runs), *loop).seconds}
    if peer("perf"):
        tools["perf record"] = lambda: measure(
            "perf", "record", "-B", "-N", "--no-bpf-event", "-e", "cpu-clock", "--call-graph",
            "dwarf", "-c", 10**7, "-o", next(runs), *loop).seconds
    row(f"Starting {STARTS} processes", "s", take_turns(5, **tools))


def main(folder):
    runs = (folder / str(number) for number in itertools.count())
    beside_a_busy_thread(runs)
    starting_processes(runs)
