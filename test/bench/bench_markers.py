"""What a begin and end of each tool's markers costs, with --markers and without metrihost."""
import shutil

from harness import BUILD
from timing import METRIHOST, measure, row

MARKED = BUILD / "fixtures/markers"
PROGRAMS = {"nvtx": "NVTX's push and pop", "kokkos": "Kokkos's pushRegion and popRegion",
            "openmp": "an OpenMP region of one thread", "likwid": "LIKWID's start and stop",
            "papi": "PAPI's high-level begin and end", "gptl": "GPTL's start and stop, in place",
            "caliper": "Caliper's begin and end, in place"}


def pair_ns(*command):
    return float(measure(*command, "time", keep_output=True).stdout.split()[-1])


def main(folder):
    for name, work in PROGRAMS.items():
        shutil.rmtree(folder / "run", ignore_errors=True)
        figures = {"metrihost": pair_ns(METRIHOST, "run", "-q", "--markers", "-o", folder / "run",
                                        "--", MARKED / name)}
        if name != "nvtx":  # our stand-in for its header needs a tool
            figures["bare"] = pair_ns(MARKED / name)
        row(work, "ns", figures)
