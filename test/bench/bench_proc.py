"""The share of a core that a default run's recorder takes beside small and large targets."""
import json
import os
import subprocess

from harness import BUILD
from timing import METRIHOST, row

SECONDS = 10
GIB = (1 << 30) // os.sysconf("SC_PAGESIZE")
TREES = {
    "one busy thread": (f"spin={SECONDS}000", 0.3),
    "500 threads": (f"threads=500 sleep={SECONDS}000", 1),
    "300 processes": (f"children=300 sleep={SECONDS}000", 1),
}


def percent_of_a_core(run, steps, *options):
    subprocess.run([METRIHOST, "run", "-q", "-o", run, *options, "--",
                    BUILD / "fixtures/targets/burden", *steps.split()], check=True)
    report = json.loads(subprocess.check_output([METRIHOST, "report", run, "--json"]))
    return 100 * report["own_cpu_seconds"] / report["seconds"]


def main(folder):
    for name, (steps, limit) in TREES.items():
        row(f"Recorder's CPU beside {name}", "% of a core",
            {"metrihost": percent_of_a_core(folder / name, steps)},
            limit=limit, why="unnoticed on a full node")
    small, large = (percent_of_a_core(folder / f"{pages} pages",
                                      f"touch={pages} sleep={SECONDS}000")
                    for pages in (GIB // 2, 4 * GIB))
    row("Recorder's CPU beside 50 GiB, extrapolated from 0.5 and 4", "% of a core",
        {"metrihost": large + max(large - small, 0) * 46 / 3.5, "at 4 GiB": large},
        limit=1, why="unnoticed on a full node")
