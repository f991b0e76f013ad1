"""Energy sources, on simulated hardware."""
import shutil
import subprocess

import machines
from harness import BUILD, Metrihost, read_samples
from timing import METRIHOST, row, take_turns

SECONDS = 2


def record(machine, events):
    run = machine.metrihost.folder / "run"
    shutil.rmtree(run, ignore_errors=True)
    subprocess.run([*machine.before, METRIHOST, "run", "-q", "-o", run, "-i", "1ms", "-e", events,
                    "--", "sleep", str(SECONDS)], stderr=subprocess.DEVNULL)
    return run


def ticks_met(machine, events):
    """In percent, counted from the stored samples."""
    times = [sample.time for sample in read_samples(record(machine, events))["page-faults"]]
    return 100 * min(1, (len(times) - 2) / ((times[-1] - times[0]) // 10**6))


def main(folder):
    machine = machines.server(Metrihost(BUILD, folder))
    for _ in range(8):
        machine.gpu()
    figures = take_turns(3, metrihost=lambda: ticks_met(machine, "page-faults,nvml:*"),
                         alone=lambda: ticks_met(machine, "page-faults"))
    row("ticks met at 1 ms, beside 8 GPUs whose energy call takes 4 ms", "%", figures, 99,
        "a slow source delays no other", at_least=True)
