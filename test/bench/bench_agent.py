"""What a plugin inside the target costs it."""
import shutil

from harness import BUILD
from timing import METRIHOST, measure, program, row, take_turns

PLUGIN = f"{BUILD}/fixtures/plugins/libinsider.so=cpu"
TARGETS = BUILD / "fixtures/targets"


def compare(folder, *command):
    """A command's CPU seconds: bare, with the plugin, and with the recorder's added."""
    def recorded(*words):
        shutil.rmtree(folder / "run", ignore_errors=True)
        return measure(METRIHOST, "run", "-q", "-o", folder / "run", "--plugin", PLUGIN, "--",
                       *words, keep_output=True)

    def target_alone():
        return float(recorded(program("stopwatch"), 1, *command).stdout.split()[1])

    return take_turns(5, metrihost=lambda: recorded(*command).cpu_seconds,
                      **{"its target alone": target_alone},
                      bare=lambda: measure(*command).cpu_seconds)


def main(folder):
    start = compare(folder, "/bin/true")
    row("`true`, trace written", "CPU ms", {name: cpu * 1e3 for name, cpu in start.items()})
    for work, count, unit, scale, command in [
        ("a short thread", 2000, "CPU us", 1e6, [TARGETS / "swarm", 2000, 4, 1]),
        ("fork and exit", 200, "CPU us", 1e6, [TARGETS / "burden", "children=200", "end"]),
        ("a shell's fork and exec", 200, "CPU us", 1e6,
         ["sh", "-c", "for i in $(seq 200); do /bin/true; done"]),
        ("malloc and free", 2e7, "CPU ns", 1e9, [program("allocations"), 20000000]),
    ]:
        cost = compare(folder, *command)
        row(work, unit, {name: (cpu - start[name]) / count * scale for name, cpu in cost.items()})
