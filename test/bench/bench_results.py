"""How often --fail-if trips, and how long the analysis of a large campaign takes."""
import pathlib
import subprocess
import sys
from random import Random

from timing import METRIHOST, measure, row

sys.path.insert(0, str(pathlib.Path(__file__).parents[1] / "support"))
from written_campaigns import noisy, write  # noqa: E402

TRIALS = 400


def trips(folder, random, factor, noise):
    """The percentage of trials, for each command."""
    counts = {"report": 0, "diff": 0}
    for _ in range(TRIALS):
        a, b = ({"seconds": noisy(random, mean, share=noise)} for mean in (1, factor))
        folders = {"report": [write(folder / "both", {"old": a, "new": b})],
                   "diff": [write(folder / "a", {"x": a}), write(folder / "b", {"x": b})]}
        for command in counts:
            counts[command] += subprocess.run(
                [METRIHOST, command, *folders[command], "--fail-if", "seconds>+5%"],
                capture_output=True).returncode == 3
    return {command: 100 * count / TRIALS for command, count in counts.items()}


def main(folder):
    random = Random(1)
    for noise in 0.03, 0.1:
        false = trips(folder, random, 1, noise)
        row(f"trips with no change, {noise:.0%} noise", "%",
            {"metrihost": max(false.values()), **false}, 5, "the error rate")
        row(f"trips at +10%, {noise:.0%} noise", "%", trips(folder, random, 1.1, noise))
    for count in 10, 1000:
        large = write(folder / f"large-{count}", {
            f"x={i}": {"seconds": noisy(random, 1, 30), "energy": noisy(random, 50, 30)}
            for i in range(count)})
        row(f"{count} configurations of 30 runs", "s",
            {"report --json": measure(METRIHOST, "report", large, "--json").seconds,
             "diff": measure(METRIHOST, "diff", large, large).seconds})
