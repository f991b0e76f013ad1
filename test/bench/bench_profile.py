"""Stack samples from the journal to the report: bytes, time and memory."""
import shutil
import subprocess

from timing import METRIHOST, measure, peer, program, row


def convert_and_report(path, samples):
    subprocess.run([program("stack_journal"), path, str(samples)], check=True)
    return measure(METRIHOST, "recover", path), measure(METRIHOST, "report", path)


def main(folder):
    short = convert_and_report(folder / "short", 10**6)
    long = convert_and_report(folder / "long", 10**7)
    size = sum(file.stat().st_size for file in (folder / "long").rglob("*"))
    row("Size of 10 million stack samples", "bytes a sample", {"metrihost": size / 10**7}, 60,
        "the target")
    # The energy's intervals grow to 12 MiB, and no further.
    for work, few, many in zip(("recover", "report"), short, long):
        row(f"Peak memory of {work} at 10 million stack samples", "MiB",
            {"metrihost": many.peak_mib, "at 1 million": few.peak_mib}, few.peak_mib + 13, "flat")
    figures, limit = {"metrihost": 1000 * long[1].cpu_seconds}, None
    printer = peer("otf2-print")
    if printer:
        figures["otf2-print"] = 1000 * measure(
            printer, "--silent", folder / "long/traces.otf2").cpu_seconds
        limit = 3 * figures["otf2-print"]
    row("Functions and joules of 10 million stack samples", "ms of CPU", figures, limit,
        "3 x otf2-print --silent")
    shutil.rmtree(folder / "long")
