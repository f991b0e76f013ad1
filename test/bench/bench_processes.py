"""What a default run costs beside many threads and processes, and a command that starts many."""
import itertools
import json
import subprocess

from harness import BUILD
from timing import METRIHOST, measure, row, take_turns

TREES = {"one thread": ("", 0.3), "500 threads": ("threads=500", 1),
         "300 processes": ("children=300", 1)}
STARTS = 3000


def percent_of_a_core(run, tree):
    subprocess.run([METRIHOST, "run", "-q", "-o", run, "--", BUILD / "fixtures/targets/burden",
                    *tree.split(), "sleep=10000"], check=True)
    report = json.loads(subprocess.check_output([METRIHOST, "report", run, "--json"]))
    return 100 * report["own_cpu_seconds"] / report["seconds"]


def main(folder):
    for name, (tree, limit) in TREES.items():
        row(f"Default recorder's CPU beside {name}", "% of a core",
            {"metrihost": percent_of_a_core(folder / name, tree)}, limit=limit, why="not felt")
    loop = ["bash", "-c", f"for ((i = 0; i < {STARTS}; i++)); do /bin/true; done"]
    runs = (folder / f"loop{number}" for number in itertools.count())
    row(f"Starting {STARTS} processes", "s", take_turns(
        3, alone=lambda: measure(*loop).seconds,
        metrihost=lambda: measure(METRIHOST, "run", "-q", "-o", next(runs), *loop).seconds))
