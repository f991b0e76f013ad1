"""export --wide, and --format npy."""
import csv
import io
import json

import numpy
import pytest

import machines
from harness import read_samples, totals


def wide(metrihost, *options, run="run"):
    done = metrihost("export", run, "--format", "csv", "--wide", "-o", "-", *options)
    return list(csv.DictReader(io.StringIO(done.stdout))), done.stderr


def test_rates_add_up_to_the_counts_and_no_cell_is_empty(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    report = metrihost.record("-e", "energy,page-faults", "--derive", "half=energy/2", "--",
                              *machine.consume({"package-0": 30}, 0.2), before=machine.before)
    rows, said = wide(metrihost)
    assert said == "" and len(rows) == round(report["seconds"] / report["interval_seconds"])
    assert all(cell for row in rows for cell in row.values())
    step = report["seconds"] / len(rows)
    assert [float(row["time_s"]) for row in rows] == pytest.approx(
        [i * step for i in range(len(rows))], abs=1e-8)

    def added(title):
        return sum(float(row[title]) for row in rows) * step
    samples = read_samples(metrihost.folder / "run")
    faults, joules = samples["page-faults"], samples["energy"]
    assert added("page-faults [1/s]") == pytest.approx(faults[-1].value - faults[0].value, rel=0.01)
    # A machine's counter is taken to move before the start and after the end too.
    outside_ns = joules[-1].time - joules[0].time - report["seconds"] * 1e9
    steepest = max((b.value - a.value) / (b.time - a.time) for a, b in zip(joules, joules[1:]))
    for title in "energy [W]", "package-0 [W]":
        assert 29.999 - steepest * outside_ns < added(title) < 30.001

    rows, _ = wide(metrihost, "-m", "energy,half", "--from", "50ms", "--to", "150ms", "-i", "25ms")
    assert [row["time_s"] for row in rows] == ["0.05", "0.075", "0.1", "0.125"]
    assert [title.split()[0] for title in rows[0]] == ["time_s", "energy", "half"]


def test_an_invalid_metric_is_left_empty_and_says_why(metrihost):
    machine = machines.server(metrihost, sockets=2, dram=False)
    report = metrihost.record("-e", "energy", "--", *machine.consume({"package-0": 30}, 0.2),
                              before=machine.before)
    assert totals(report)["energy"] is None
    rows, said = wide(metrihost)
    assert {row["energy [W]"] for row in rows} == {""} and "energy is left empty: " in said


def test_what_does_not_fit_is_refused(metrihost):
    metrihost.record("-e", "task-clock", "--", "sleep", "0.05")
    for options, status, words in [(["-o", "a.json", "--wide"], 2, "--format csv"),
                                   (["-o", "a.csv", "--wide", "--regions"], 2, "regions"),
                                   (["-o", "a.csv", "-i", "1s"], 2, "needs --wide"),
                                   (["-o", "a.csv", "--wide", "-i", "soon"], 2, "--interval"),
                                   (["-o", "a.csv", "--wide", "-i", "1ns"], 1, "million cells")]:
        assert words in metrihost("export", "run", *options, status=status).stderr
    assert not list(metrihost.folder.glob("a.*"))


def test_numpy_reads_every_sample(metrihost):
    report = metrihost.record("-e", "task-clock,page-faults", "-i", "1ms", "--", "sleep", "0.05")
    metrihost("export", "run", "-o", "run.npy")
    rows = numpy.load(metrihost.folder / "run.npy/samples.npy")
    series = json.loads((metrihost.folder / "run.npy/series.json").read_text())
    stored = read_samples(metrihost.folder / "run")
    assert {each["name"] for each in series} == set(stored)
    for place, each in enumerate(series):
        own, samples = rows[rows["series"] == place], stored[each["name"]]
        assert list(own["value"]) == pytest.approx(
            [sample.value * 10.0**sample.member.exponent for sample in samples])
        assert list(own["time_s"]) == [
            (sample.time - int(report["facts"]["started"])) / 1e9 for sample in samples]
    assert "regions" in metrihost("export", "run", "-o", "b.npy", "--regions", status=2).stderr
