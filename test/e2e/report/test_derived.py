"""--derive and --set, through a whole run."""
from pytest import approx

from harness import totals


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
