"""The page of large traces: its size, and how long Chromium takes to open it and to select."""
import statistics
import subprocess

from bench_report import METRICS, write
from browser import chromium
from timing import METRIHOST, measure, program, row

OPENED = "document.body.offsetHeight; return performance.getEntriesByType('navigation')[0].duration"
SELECT = """const plot = document.querySelector('.plot');
    const zoom = key => () => plot.dispatchEvent(new KeyboardEvent('keydown', {key}));
    const choose = () => document.querySelector('[data-key]')?.click();
    return [zoom('+'), zoom('+'), zoom('-'), zoom('-'), choose, choose].map(select => {
        const start = performance.now();
        select();
        document.body.offsetHeight;
        return performance.now() - start;
    })"""


def time_page(browser, work, path):
    page = path.with_suffix(".html")
    cost = measure(METRIHOST, "report", path, "--html", page)
    row(f"{work}: making", "s of CPU", {"metrihost": cost.cpu_seconds})
    row(f"{work}: peak memory", "MiB", {"metrihost": cost.peak_mib})
    row(f"{work}: size", "MB", {"metrihost": page.stat().st_size / 1e6}, 5, "small enough to mail")
    browser.open(page)
    row(f"{work}: opening", "ms", {"metrihost": browser.run(OPENED)}, 1000, "the target")
    row(f"{work}: a selection", "ms", {"metrihost": statistics.median(browser.run(SELECT))}, 100,
        "the target")


def main(folder):
    subprocess.run([program("stack_journal"), folder / "stacks", str(10**7)], check=True)
    measure(METRIHOST, "recover", folder / "stacks")
    for rank in range(4096):
        write(folder / f"job/rank-{rank}", 100, 1, 10, rank, 4096)
    with chromium() as browser:
        time_page(browser, "10 million samples", write(folder / "long", 10**7 // METRICS))
        time_page(browser, "A million calls", write(folder / "calls", 1000, 4, 250_000))
        time_page(browser, "10 million stack samples", folder / "stacks")
        time_page(browser, "4,096 ranks", folder / "job")
