"""The share of a core that the proc plugin takes beside small and large process trees."""
import json
import subprocess

from harness import BUILD
from timing import METRIHOST, row

EVENTS = "proc:task-clock,proc:page-faults,proc:context-switches,rss,peak-rss"
TREES = {"one thread": "", "500 threads": "threads=500", "300 processes": "children=300"}


def percent_of_a_core(run, tree):
    subprocess.run([METRIHOST, "run", "-q", "-o", run, "-e", EVENTS, "--",
                    BUILD / "fixtures/targets/burden", *tree.split(), "sleep=4000"], check=True)
    report = json.loads(subprocess.check_output([METRIHOST, "report", run, "--json"]))
    return 100 * report["own_cpu_seconds"] / report["seconds"]


def main(folder):
    for name, tree in TREES.items():
        row(f"Recorder's CPU beside {name}", "% of a core",
            {"metrihost": percent_of_a_core(folder / name, tree)},
            limit=2, why="1% for proc, and the ticks")
