"""--derive and --set, through a whole run."""
import os

import pytest
from pytest import approx

from harness import SOURCE, totals

# For each set of presets, a CPU that has them all.
PAPI_TABLES = {"flops": "amd64_fam19h_zen3", "intensity": "amd64_fam19h_zen3", "l2": "snb",
               "loadstore": "wsm", "flops-dp": "skx", "intensity-dp": "skx"}


def test_formulas_over_totals(metrihost):
    report = metrihost.record(
        "-e", "io-write,write-calls,major-faults", "--derive", "size=io-write/write-calls",
        "--derive", "rate = size / seconds", "--derive", "none=1/(write-calls - 50)",
        "--", metrihost.target("burden"), "write=50")
    found = totals(report)
    assert found["size"] == 1024
    assert found["rate"] == approx(1024 / report["seconds"])
    assert found["none"] is None


def test_a_bad_formula_stops_the_run_before_the_command(metrihost):
    done = metrihost("run", "-e", "cpu-time", "--derive", "x=1/cpu-tiem", "--", "touch", "ran",
                     status=125)
    assert "did you mean 'cpu-time'?\n  x=1/cpu-tiem\n      ^" in done.stderr
    assert not (metrihost.folder / "ran").exists()


@pytest.mark.parametrize("path", sorted((SOURCE / "sets").glob("*.set")), ids=lambda p: p.stem)
def test_every_installed_set_records(metrihost, path):
    env = {"LD_PRELOAD": metrihost.mock("pmu"), "MOCK_PMU_COUNTERS": 16}
    if "PAPI_" in path.read_text():
        if not (metrihost.prefix / "lib/metrihost/libmetrihost_papi.so").exists() or \
                os.uname().machine != "x86_64":
            pytest.skip("needs PAPI and its x86 tables")
        env["LIBPFM_FORCE_PMU"] = PAPI_TABLES[path.stem]
    report = metrihost.record("--set", path.stem, "--", metrihost.target("burden"), "spin=20",
                              "write=1", env=env)
    found = {name.removesuffix(":u"): total for name, total in totals(report).items()}
    derived = [line.split()[1] for line in path.read_text().splitlines()
               if line.startswith("derive")]
    assert derived and all(found[name] is not None for name in derived)


def test_sets_may_overlap(metrihost):
    (metrihost.folder / "mine.set").write_bytes(
        b"\xef\xbb\xbfevents io-write, write-calls\r\nderive kib = io-write / 1024\r\n")
    report = metrihost.record("--set", "io", "--set", "mine.set", "--set", "io", "--",
                              metrihost.target("burden"), "write=7")
    assert totals(report)["kib"] == 7
    assert totals(report)["bytes-per-write"] == 1024


def test_a_mistyped_set_gets_a_suggestion(metrihost):
    done = metrihost("run", "--set", "memroy", "--", "true", status=125)
    assert "did you mean 'memory'" in done.stderr
