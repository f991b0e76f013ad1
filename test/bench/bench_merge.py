"""Merging a job, beside copying its files."""
import itertools
import os
import resource
import subprocess

from timing import METRIHOST, measure, row, take_turns


def record_job(job, size):
    """Each rank is alone on its node as far as it knows, so they can run one after another."""
    for rank in range(size):
        subprocess.run([METRIHOST, "run", "-q", "-o", job, "-e", "task-clock,page-faults,rss",
                        "true"], check=True, env={
            **os.environ, "METRIHOST_RANK": str(rank), "METRIHOST_RANKS": str(size),
            "METRIHOST_RANKS_ON_NODE": "1"})


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def main(folder):
    outputs = (folder / f"out{number}" for number in itertools.count())
    per_rank = {}
    for size in 400, 4096:
        job = folder / f"job{size}"
        record_job(job, size)
        times = take_turns(
            5, metrihost=lambda: measure(METRIHOST, "merge", job, "-o", next(outputs),
                                         preexec_fn=few_descriptors).seconds,
            cp=lambda: measure("cp", "-r", job, next(outputs)).seconds,
            report=lambda: measure(METRIHOST, "report", job).seconds)
        row(f"Merge {size} ranks under 1,024 descriptors", "s", times, 3 * times["cp"], "3 x cp -r")
        per_rank[size] = times["metrihost"] / size * 1e6
    row("Time a rank, 4,096 against 400", "x", {"metrihost": per_rank[4096] / per_rank[400]}, 1.5,
        "linear")
