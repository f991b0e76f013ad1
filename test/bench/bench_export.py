"""Exporting a trace and making its page, beside otf2-print printing it."""
import shutil

from bench_report import METRICS, write
from timing import METRIHOST, measure, peer, row, take_turns

FORMATS = ["csv", "json", "perfetto", "ctf", "html"]


def export(run, format):
    """To /dev/null, as otf2-print's output goes, but for CTF's folder and the page."""
    if format == "html":
        return measure(METRIHOST, "report", run, "--html", run / "page.html")
    cost = measure(METRIHOST, "export", run, "--format", format, "-o",
                   run / "ctf" if format == "ctf" else "-")
    shutil.rmtree(run / "ctf", ignore_errors=True)
    return cost


def race(work, run, records, printer):
    contenders = {"metrihost": lambda: export(run, "csv").cpu_seconds * 1e6 / records}
    if printer:
        contenders["otf2-print"] = lambda: measure(
            printer, run / "traces.otf2").cpu_seconds * 1e6 / records
    figures = take_turns(5, **contenders)
    row(work, "us of CPU a record", figures, printer and figures["otf2-print"] / 2,
        "half of otf2-print")


def main(folder):
    printer = peer("otf2-print")
    short = write(folder / "short", 10**6 // METRICS)
    long = write(folder / "long", 10**7 // METRICS)
    race("CSV of 1 million samples", short, 10**6 // METRICS, printer)
    race("CSV of 500 threads", write(folder / "threads", 500, 500), 501 * 500, printer)
    race("CSV of 250,000 calls", write(folder / "calls", 2, 1, 250_000), 500_000, printer)
    for format in FORMATS:
        small, large = export(short, format), export(long, format)
        row(f"{format}: 10 million samples", "s of CPU", {"metrihost": large.cpu_seconds})
        row(f"{format}: peak memory", "MiB",
            {"metrihost": large.peak_mib, "at 1 million": small.peak_mib}, 1.1 * small.peak_mib,
            "flat")
    row("html: size at 10 million samples", "MB",
        {"metrihost": (long / "page.html").stat().st_size / 1e6}, 5, "small enough to mail")
