"""What `report` makes of a stored campaign: rankings, other analyses, tables and figures."""
import math
import shlex
from random import Random
from xml.etree import ElementTree

import numpy
import pytest
from scipy import stats

import machines
from stored_campaigns import A, B, store
from written_campaigns import noisy, sweep, write

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def study(metrihost):
    return sweep(metrihost.folder / "run", Random(1))


def comparisons(report, metric="energy"):
    return {one["candidate"]: one for one in report["comparisons"] if one["metric"] == metric}


@pytest.mark.parametrize("count, digits", [(6, 9), (25, 9), (80, 9), (80, 0), (10, 0)])
def test_quartiles_and_the_rank_test_agree_with_scipy(metrihost, count, digits):
    random = Random(count)
    a, b = (numpy.round(noisy(random, mean, count), digits) for mean in (100, 101))
    write(metrihost.folder / "run", {"a": {"seconds": list(a)}, "b": {"seconds": list(b)}})
    report = metrihost.report()
    figures = report["configurations"][1]["metrics"]["seconds"]
    assert [figures[key] for key in ("lower_quartile", "median", "upper_quartile")] == \
        pytest.approx(numpy.percentile(b, [25, 50, 75]))
    steps = (b - a)[b != a]
    ranks = stats.rankdata(abs(steps)) * numpy.sign(steps)
    if (count, digits) == (10, 0):  # scipy's exact test knows no ties
        expected = stats.permutation_test([ranks], numpy.sum, permutation_type="samples").pvalue
    else:
        expected = stats.wilcoxon(b, a).pvalue
    found = comparisons(report, "seconds")["b"]
    assert found["wilcoxon_p"] == pytest.approx(expected)
    assert found["rank_biserial"] == pytest.approx(ranks.sum() / abs(ranks).sum())
    assert found["cohens_d"] == pytest.approx(stats.ttest_rel(b, a).statistic / math.sqrt(count))


def test_ten_configurations_print_a_ranking(metrihost, study):
    ranking = metrihost.report()["ranking"]
    assert [one["mean"] for one in ranking] == sorted(one["mean"] for one in ranking)
    assert {one["name"] for one in ranking if one["pareto"]} == {
        f"new threads={threads}" for threads in (4, 8, 16)}
    text = metrihost("report", study).stdout
    assert len(text.splitlines()) < 30
    assert "'new threads=4' uses the least energy; the next, 'new threads=8', uses" in text
    assert metrihost("report", study, "--all").stdout.count("mean power") == 10
    assert metrihost.report("run", "--metric", "seconds")["ranking"][0]["name"] == "new threads=16"


@pytest.mark.parametrize("asked, baseline, count", [
    ("new threads=2", "new threads=2", 9), ("threads=4", "old threads=4", 8),
    ("new", "new threads=8", 5)])
def test_another_baseline(metrihost, study, asked, baseline, count):
    report = metrihost.report("run", "--baseline", asked)
    found = comparisons(report)
    assert (found["old threads=8"]["baseline"], len(found)) == (baseline, count)
    own, other = (stats.gmean([run["values"]["energy"] for run in report["runs"]
                               if run["configuration"] == name])
                  for name in ("old threads=8", baseline))
    assert found["old threads=8"]["ratio"] == pytest.approx(own / other)


def test_formulas_with_units_and_carbon(metrihost, study):
    report = metrihost.report("run", "--derive", "cost=energy/tokens", "--carbon", "360",
                              "--derive", "ed2p[J s^2]=energy * seconds^2 / sqrt(threads)")
    units = {metric["name"]: metric["unit"] for metric in report["metrics"]}
    assert [units[name] for name in ("cost", "kwh", "co2", "ed2p")] == [
        "J/tokens", "kWh", "g", "J s^2"]
    for run in report["runs"]:
        got, threads = run["values"], int(run["configuration"].split("=")[1])
        assert [got["cost"], got["co2"], got["ed2p"]] == pytest.approx([
            got["energy"] / 50, got["energy"] / 1e4,
            got["energy"] * got["seconds"] ** 2 / threads ** 0.5])


@pytest.mark.parametrize("options, status, said", [
    (["--derive", "x=energy/token"], 1, "did you mean 'tokens'"),
    (["--baseline", "threads=3"], 1, "unknown baseline"),
    (["--columns", "enrgy"], 1, "did you mean 'energy'"),
    (["--svg", "x.svg", "--figure", "size"], 1, "unknown figure"),
    (["--svg", "run/log.jsonl"], 1, "log.jsonl"),
    (["--table", "word"], 2, "markdown, latex or csv"),
    (["--carbon", "high"], 2, "grams for each kWh")])
def test_refusals(metrihost, study, options, status, said):
    assert said in metrihost("report", study, *options, status=status).stderr
    assert not (metrihost.folder / "x.svg").exists()


def test_another_region_and_the_sittings(metrihost):
    line = f"{metrihost.path} mark begin solve; sleep 0.02; {metrihost.path} mark end solve"
    for runs in 1, 2:
        metrihost("compare", "-q", "-r", runs, "-w", 0, "--idle", 0, "--no-energy", "-o", "run",
                  "-n", "a", "-n", "b", line, line)
    report = metrihost.report("run", "--region", "solve")
    assert [run["values"]["seconds"] for run in report["runs"]] == pytest.approx([
        metrihost.report(f"run/{run['trace']}")["regions"][0]["seconds"] for run in report["runs"]])
    assert [(one["first_run"], one["last_run"]) for one in report["sittings"]] == [(1, 2), (3, 4)]
    assert "ran in 2 sittings" in " ".join(report["notes"]) and report["extended"]
    assert "solv" in metrihost("report", "run", "--region", "solv", status=1).stderr


def test_tables_with_chosen_columns(metrihost, study):
    chosen = ("--columns", "seconds=Wall time,energy")
    latex = metrihost("report", study, "--table", "latex", *chosen).stdout
    assert r"configuration & runs & Wall time (s) & energy (J) \\" in latex
    assert r"\label{tab:run:means}" in latex and r"\label{tab:run:ratios}" in latex
    medians = metrihost("report", study, "--table", "markdown", "--median", *chosen).stdout
    assert "| old threads=2 | old threads=1 | 10 | p = 0.0020, r = -1.00 |" in medians


@pytest.mark.parametrize("figure", ["ratios", "runs", "pareto", "threads"])
def test_a_figure_keeps_names_as_text(metrihost, figure):
    name = "<script>&\"x\""
    study = sweep(metrihost.folder / "run", Random(1), commands=("old", name))
    drawn = metrihost("report", study, "--svg", "-", "--figure", figure).stdout
    root = ElementTree.fromstring(drawn)
    assert any(text.text.startswith(name) for text in root.iter(f"{SVG}text"))
    assert not list(root.iter(f"{SVG}script"))


def test_ratios_lie_on_a_log_axis(metrihost):
    write(metrihost.folder / "run", {name: {"seconds": [mean] * 3} for name, mean in
                                     {"base": 4, "quarter": 1, "same": 4, "fourfold": 16}.items()})
    root = ElementTree.fromstring(metrihost("report", "run", "--svg", "-").stdout)
    left, middle, right = (float(path.get("d")[1:].split()[0]) for path in root.iter(f"{SVG}path"))
    assert right - middle == pytest.approx(middle - left, abs=0.2) and left < middle
    ticks = {text.text: float(text.get("x")) for text in root.iter(f"{SVG}text")}
    assert ticks["1"] == middle


def test_a_regions_energy_is_taken_from_the_stored_traces(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    mark, lines = f"{metrihost.path} mark", []
    for joules in 10, 20:
        inside, outside = (shlex.join(machine.consume({"package-0": amount}))
                           for amount in (joules, 30))
        lines.append(f"{outside}; sleep 0.1; {mark} begin solve; sleep 0.1; {inside}; sleep 0.1; "
                     f"{mark} end solve")
    metrihost("compare", "-q", "-r", 1, "-w", 0, "--idle", 0, "-i", "5ms", "-o", "run", *lines,
              before=machine.before)
    assert comparisons(metrihost.report()).popitem()[1]["ratio"] == pytest.approx(50 / 40)
    report = metrihost.report("run", "--region", "solve")
    assert [run["values"]["energy"] for run in report["runs"]] == pytest.approx([
        metrihost.report(f"run/{run['trace']}", "--region", "solve")["regions"][0]["joules"]
        for run in report["runs"]])


def test_a_note_says_that_other_processes_were_busy(metrihost):
    report = store(metrihost, {"a": A, "b": B}, busy_machine=True, other_cpu_seconds=1.5)
    assert "busy in 10 of 10 runs, using 1.500 s" in " ".join(report["notes"])
