"""What a begin and end cost, against two readings of the clock."""
import shutil

from timing import METRIHOST, measure, program, row, take_turns


def record(folder, *command):
    shutil.rmtree(folder / "run", ignore_errors=True)
    return measure(METRIHOST, "run", "-q", "-o", folder / "run", "--", *command, keep_output=True)


def main(folder):
    pairs = program("region_pairs")
    for case, names, threads, limit in (("one name", 1, 1, 1.2), ("10,000 names", 10000, 1, 1.3),
                                        ("two threads", 1, 2, 1.3)):
        printed = record(folder, pairs, names, threads).stdout
        clocks, by_name, by_handle = map(float, printed.split())
        row(f"begin and end by name, {case}", "ns",
            {"metrihost": by_name, "two clock_gettime": clocks}, limit * clocks,
            f"{limit} x the clock")
        row(f"begin and end by handle, {case}", "ns", {"metrihost": by_handle}, by_name,
            "less than by name")
        size = sum(file.stat().st_size for file in (folder / "run").rglob("*") if file.is_file())
        row(f"trace of {12.4 * threads:g} million calls, {case}", "MB", {"metrihost": size / 1e6})

    _, by_name, by_handle = map(float, measure(pairs, 1, 1, keep_output=True).stdout.split())
    row("begin and end without metrihost", "ns", {"by name": by_name, "by handle": by_handle})

    loop = 'for i in $(seq 100); do "$0" mark begin a; "$0" mark end a; done'
    row("begin and end from a script", "ms", take_turns(
        3, metrihost=lambda: record(folder, "sh", "-c", loop, METRIHOST).seconds * 10,
        **{"two of /bin/true": lambda: record(folder, "sh", "-c", loop, "/bin/true").seconds * 10}))
