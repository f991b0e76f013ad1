"""The Python package: a region beside a ctypes wrapper, and loading beside python3-otf2."""
import os
import subprocess
import sys

from bench_report import METRICS, write
from harness import BUILD
from python_runs import package_path
from timing import METRIHOST, measure, row, take_turns

PACKAGE = "import metrihost; region = metrihost.region"
# What users wrote by hand: the same calls, behind the same `with`.
CTYPES = """
import ctypes, os
library = ctypes.CDLL(os.environ["METRIHOST_LIBRARY"])
class region:
    def __init__(self, name):
        self.name = name.encode()
    def __enter__(self):
        library.metrihost_begin(self.name)
    def __exit__(self, *exception):
        library.metrihost_end(self.name)
"""
TIME_REGION = """
import sys, time, timeit
times = timeit.repeat("with region('solve'): pass", sys.argv[1], time.thread_time, 7, 100_000)
print(min(times) * 1e4)
"""
TIME_BLOCK = """
import time, metrihost
begin = time.monotonic()
for _ in range(10):
    with metrihost.measure("-q"):
        pass
print((time.monotonic() - begin) * 100)
"""
READ_OTF2 = """
import sys, otf2
with otf2.reader.open(sys.argv[1] + "/traces.otf2") as trace:
    rows = [(event.time, *event.values) for _, event in trace.events]
"""
LOAD = """
import sys, metrihost
getattr(metrihost.load(sys.argv[1], interval='1ms'), sys.argv[2])
"""


def python(*arguments, before=()):
    return measure(*before, sys.executable, "-c", *arguments, keep_output=True,
                   env={**os.environ, "PYTHONPATH": str(package_path(BUILD / "tree"))})


def region_ns(folder, setup):
    subprocess.run(["rm", "-rf", folder / "run"], check=True)
    recorder = [METRIHOST, "run", "-q", "-e", "task-clock", "-o", folder / "run", "--"]
    return float(python(TIME_REGION, setup, before=recorder).stdout)


def main(folder):
    figures = take_turns(3, metrihost=lambda: region_ns(folder, PACKAGE),
                         ctypes=lambda: region_ns(folder, CTYPES),
                         unrecorded=lambda: float(python(TIME_REGION, PACKAGE).stdout))
    row("with region(name)", "ns", figures, min(200, figures["ctypes"] / 5),
        "200, and a fifth of ctypes")
    row("with measure()", "ms", {"metrihost": float(python(TIME_BLOCK).stdout)})

    small = write(folder / "small", 250_000 // METRICS)
    large = write(folder / "large", 10**7 // METRICS)
    peer = 40 * (python(READ_OTF2, small).cpu_seconds - python("import otf2").cpu_seconds)
    for frame in ("timeline", "samples"):
        cost = python(LOAD, large, frame)
        row(f"load: {frame} of 10 million samples", "s of CPU",
            {"metrihost": cost.cpu_seconds, "python3-otf2, from a 40th": peer}, peer / 5,
            "a fifth of python3-otf2")
        row(f"load: {frame}, peak memory", "MiB", {"metrihost": cost.peak_mib})
