"""LAMMPS on every core, with steps of about 100 us: its own loop time under each tool."""
import itertools
import math
import os
import random
import re
import statistics
import subprocess

from launchers import MPIRUN
from scipy import stats
from timing import EVENTS, METRIHOST, MS, PERF_RECORD, peer

ROUNDS = int(os.environ.get("ROUNDS", 25))
RANKS = len(os.sched_getaffinity(0))
STEPS = 12000
LIQUID = f"""
units lj
lattice fcc 0.84
region cell block 0 {4 * RANKS} 0 4 0 4
create_box 1 cell
create_atoms 1 box
mass 1 1
velocity all create 1.5 1
pair_style lj/cut 2.5
pair_coeff 1 1 1 1
fix move all nve
run 20000
run {STEPS}
"""


def tools(output):
    perf = ["sh", "-c", f'exec "$@" -o {output}.$OMPI_COMM_WORLD_RANK -- lmp -in liquid -log none',
            "sh", *PERF_RECORD]
    lammps = ["lmp", "-in", "liquid", "-log", "none"]
    return {
        "bare": lammps,
        "metrihost's default": [METRIHOST, "run", "-o", output, "--", *lammps],
        "perf record, stacks at 100 Hz":
            [*perf, "-e", "cpu-clock", "--call-graph", "dwarf", "-c", 10 * MS],
        "metrihost, four events at 1 ms":
            [METRIHOST, "run", "-e", EVENTS, "-i", "1ms", "-o", output, "--", *lammps],
        "perf record, four events at 1 ms": [*perf, "-e", f"{{cpu-clock,{EVENTS}}}:S", "-c", MS],
    }


def loop_seconds(folder, command):
    """Of the second run. The first outlasts what a tool does once, such as reading symbols."""
    words = [*MPIRUN, "--bind-to", "hwthread", "-n", RANKS, *command]
    output = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True,
                            check=True).stdout
    return float(re.findall(r"Loop time of (\S+)", output)[-1])


def main(folder):
    if not all([peer("lmp"), peer("perf")]):
        return
    (folder / "liquid").write_text(LIQUID)
    names, numbers, shuffler = list(tools("")), itertools.count(), random.Random(1)
    rounds = [{name: loop_seconds(folder, tools(f"out{next(numbers)}")[name])
               for name in shuffler.sample(names, len(names))} for _ in range(ROUNDS)]
    print(f"   bare: {statistics.median(times['bare'] for times in rounds) / STEPS * 1e6:.0f} us "
          f"a step; the others as geometric means of {ROUNDS} paired ratios, with 95% intervals")
    for name in names[1:]:
        logs = [math.log(times[name] / times["bare"]) for times in rounds]
        mean, half = statistics.mean(logs), stats.sem(logs) * stats.t.ppf(0.975, ROUNDS - 1)
        print("   {}: {:+.1%} ({:+.1%} to {:+.1%})".format(
            name, *map(math.expm1, [mean, mean - half, mean + half])), flush=True)
