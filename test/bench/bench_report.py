"""Reading a trace into a report, beside otf2-print reading it and printing nothing."""
import shutil
import subprocess

from timing import METRIHOST, measure, peer, program, row, take_turns

METRICS = 4


def write(path, ticks, threads=0, calls=0, *rank):
    subprocess.run([str(word) for word in (program("long_trace"), path, ticks, threads, calls,
                                           *rank)], check=True)
    return path


def report(path):
    return measure(METRIHOST, "report", path)


def race(work, path, printer):
    contenders = {"metrihost": lambda: 1000 * report(path).cpu_seconds}
    if printer:
        contenders["otf2-print"] = lambda: 1000 * measure(
            printer, "--silent", path / "traces.otf2").cpu_seconds
    figures = take_turns(5, **contenders)
    limit = 2 * figures["otf2-print"] if printer else None
    row(work, "ms of CPU", figures, limit, "2 x otf2-print --silent")


def main(folder):
    printer = peer("otf2-print")
    short = write(folder / "short", 10**6 // METRICS)
    long = write(folder / "long", 10**7 // METRICS)
    race("10 ticks", write(folder / "tiny", 10), printer)
    race("10 million samples", long, printer)
    race("500 threads of 1,000 ticks", write(folder / "threads", 1000, 500), printer)
    race("Estimates for a million calls", write(folder / "calls", 1000, 4, 250_000), printer)
    baseline = report(short).peak_mib
    row("Peak memory at 10 million samples", "MiB",
        {"metrihost": report(long).peak_mib, "at 1 million": baseline}, 1.1 * baseline, "flat")
    shutil.rmtree(long)

    many = report(write(folder / "many", 2, 10_000))
    row("10,000 threads", "ms of CPU", {"metrihost": 1000 * many.cpu_seconds})
    cost = {}
    for ranks in (400, 4096):
        job = folder / f"job-{ranks}"
        for rank in range(ranks):
            write(job / f"rank-{rank}", 100, 1, 10, rank, ranks)
        cost[ranks] = take_turns(3, us=lambda: report(job).cpu_seconds)["us"] * 1e6 / ranks
    row("A job of 4,096 ranks", "us of CPU a rank", {"metrihost": cost[4096], "of 400": cost[400]},
        1.5 * cost[400], "linear")
