"""What a campaign costs for each run, and its memory over many."""
import shutil

from timing import METRIHOST, measure, peer, row, take_turns

EVENTS = "task-clock,page-faults,context-switches,cpu-migrations"
RUNS = 200


def campaign(folder, runs):
    shutil.rmtree(folder / "out", ignore_errors=True)
    return measure(METRIHOST, "compare", "-q", "-o", folder / "out", "--runs", runs // 2,
                   "--warmup", 0, "--idle", 0, "-e", EVENTS, "/bin/true", "/bin/true")


def main(folder):
    contenders = {"metrihost": lambda: campaign(folder, RUNS).seconds}
    if hyperfine := peer("hyperfine"):
        contenders["hyperfine"] = lambda: measure(
            hyperfine, "-N", "--runs", RUNS // 2, "/bin/true", "/bin/true").seconds
    if perf := peer("perf"):
        loop = f'for i in $(seq {RUNS}); do "$0" stat -x, -e {EVENTS} -o "$1/$i" /bin/true; done'
        contenders["perf stat loop"] = lambda: measure("sh", "-c", loop, perf, folder).seconds
    cost = {name: seconds / RUNS * 1e3 for name, seconds in take_turns(3, **contenders).items()}
    row("one run of `true`, trace and results stored", "ms", cost,
        cost["perf stat loop"] / 3 if perf else None, "a third of the loop's")

    # A campaign's peak may be that of a recorder, so its analysis is also taken alone.
    peaks = {runs: (campaign(folder, runs).peak_mib,
                    measure(METRIHOST, "report", folder / "out", "--json").peak_mib)
             for runs in (100, 10000)}
    row("peak memory of 10,000 runs", "MiB",
        {"metrihost": peaks[10000][0], "100 runs": peaks[100][0]}, peaks[100][0] * 1.1, "flat")
    row("peak memory of their analysis", "MiB",
        {"metrihost": peaks[10000][1], "100 runs": peaks[100][1]})
