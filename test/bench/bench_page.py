"""The page of large traces: its size, and how long Chromium takes to open it and to select."""
import statistics
import subprocess
from random import Random

import written_campaigns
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
# Each section's chooser of the metric, with its figure in view.
CHOOSE = """const done = arguments[0], times = [];
    const frame = () => new Promise(next => requestAnimationFrame(() => setTimeout(next)));
    (async () => {
        for (const select of document.querySelectorAll('select[aria-label=Metric]')) {
            select.scrollIntoView();
            for (const index of [1, 2, 0]) {
                await frame();
                await frame();
                const start = performance.now();
                select.selectedIndex = index;
                select.dispatchEvent(new Event('change'));
                document.body.offsetHeight;
                times.push(performance.now() - start);
            }
        }
        done(times);
    })()"""


def write_sweep(folder, runs):
    random = Random(1)
    parameters = {f"size={size} threads={threads}": {"size": str(size), "threads": str(threads)}
                  for size in range(1, 21) for threads in range(1, 51)}
    metrics = ["energy", "seconds", *(f"counter-{number}" for number in range(10))]
    return written_campaigns.write(folder, {
        name: {metric: written_campaigns.noisy(random, random.uniform(1, 100), runs)
               for metric in metrics} for name in parameters}, parameters)


def time_page(browser, work, path, is_campaign=False):
    page = path.with_suffix(".html")
    cost = measure(METRIHOST, "report", path, "--html", page)
    row(f"{work}: making", "s of CPU", {"metrihost": cost.cpu_seconds})
    row(f"{work}: peak memory", "MiB", {"metrihost": cost.peak_mib})
    row(f"{work}: size", "MB", {"metrihost": page.stat().st_size / 1e6}, 5, "small enough to mail")
    browser.open(page)
    row(f"{work}: opening", "ms", {"metrihost": browser.run(OPENED)}, 1000, "the target")
    times = browser.driver.execute_async_script(CHOOSE) if is_campaign else browser.run(SELECT)
    row(f"{work}: a selection", "ms", {"metrihost": statistics.median(times)}, 100, "the target")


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
        time_page(browser, "1,000 configurations", write_sweep(folder / "sweep", 30), True)
