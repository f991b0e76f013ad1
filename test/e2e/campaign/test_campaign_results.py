"""The results of stored campaigns with known values, against scipy."""
import json

import numpy
import pytest
from scipy import optimize, stats
from stored_campaigns import A, B, store


def idle(watts, **more):
    return {"kind": "idle", "status": "ok", "meter": "package-0",
            "values": {"energy": watts * 2, "seconds": 2}, **more}


def by_metric(results, candidate="B"):
    return {c["metric"]: c for c in results["comparisons"] if c["candidate"] == candidate}


def fieller(a, b, alpha):
    """By its definition: the ratios r for which a t-test accepts that b - r a has mean 0."""
    a, b = numpy.array(a), numpy.array(b)
    ratio = b.mean() / a.mean()

    def margin(r):
        return stats.ttest_1samp(b - r * a, 0).pvalue - alpha
    return optimize.brentq(margin, ratio - 50, ratio), optimize.brentq(margin, ratio, ratio + 50)


def on_log_scale(a, b, alpha):
    return numpy.exp(stats.ttest_rel(numpy.log(b), numpy.log(a)).confidence_interval(1 - alpha))


def test_the_worked_example(metrihost):
    energy = by_metric(store(metrihost, {"A": A, "B": B}))["energy"]
    assert (energy["ratio"], energy["low"], energy["high"]) == pytest.approx(
        (0.90390, 0.89550, 0.91238), abs=5e-6)
    text = metrihost("report", "run").stdout
    assert "'B' uses 9.6% less energy than 'A', 95% CI [8.8, 10.5]" in text
    assert "No difference shown in time" in text


@pytest.mark.parametrize("blocks, candidates", [(2, 1), (3, 2), (30, 4), (500, 1)])
def test_statistics_agree_with_scipy(metrihost, blocks, candidates):
    random = numpy.random.default_rng(blocks)
    drift = random.normal(0, 1, blocks)
    joules = {name: list(100 + drift + random.normal(-index, 1, blocks))
              for index, name in enumerate("ABCDE"[:candidates + 1])}
    results = store(metrihost, joules)
    for configuration in results["configurations"]:
        values, mean = joules[configuration["name"]], configuration["metrics"]["energy"]
        assert (mean["low"], mean["high"]) == pytest.approx(
            stats.t.interval(0.95, blocks - 1, numpy.mean(values), stats.sem(values)), rel=1e-8)
    for name in list(joules)[1:]:
        energy = by_metric(results, name)["energy"]
        expected = on_log_scale(joules["A"], joules[name], 0.05 / candidates)
        assert (energy["low"], energy["high"]) == pytest.approx(expected, rel=1e-8)
        if blocks >= 30:
            assert (energy["bootstrap"]["low"], energy["bootstrap"]["high"]) == pytest.approx(
                expected, abs=(expected[1] - expected[0]) / 6)


def test_a_skewed_baseline_does_not_hide_a_clear_win(metrihost):
    a = [100, 120, 90, 2000, 110, 95, 130, 105]
    energy = by_metric(store(metrihost, {"A": a, "B": [35, 40, 30, 45, 38, 33, 41, 36]}))["energy"]
    assert energy["verdict"] == "less" and energy["log_scale"]


def test_values_without_a_logarithm_get_fiellers_interval(metrihost):
    results = store(metrihost, {"A": A, "B": B}, before=[idle(45)])
    net = by_metric(results)["net_energy"]
    assert (net["low"], net["high"]) == pytest.approx(
        fieller([a - 90 for a in A], [b - 90 for b in B], 0.05))
    assert not net["log_scale"] and "Fieller" in results["method"]


def test_a_large_ratio_is_a_multiple(metrihost):
    energy = by_metric(store(metrihost, {"A": A, "B": [14.4 * a for a in A]}))["energy"]
    assert energy["text"] == "'B' uses 14.4 times as much energy as 'A', 95% CI [14.4, 14.4]"


def test_idle_power_of_unknown_settings_is_not_subtracted(metrihost):
    store(metrihost, {"A": A, "B": B}, before=[idle(10)])
    plan = metrihost.folder / "run/plan.json"
    plan.write_text(plan.read_text().replace('"command": "B"', '"command": "B", "prepare": "slow"'))
    results = metrihost.report()
    assert "net_energy" not in by_metric(results) and "own prepare" in " ".join(results["notes"])


def test_subtracting_idle_power_can_reverse_a_ranking(metrihost):
    results = store(metrihost, {"A": [1000] * 3, "B": [1100] * 3}, {"A": 10, "B": 15}, [idle(50)])
    assert {name: c["ratio"] for name, c in by_metric(results).items()} == pytest.approx(
        {"energy": 1.1, "seconds": 1.5, "power": 1.1 / 1.5, "energy_delay": 1.65,
         "net_energy": 0.7})
    assert results["metrics"][0]["name"] == "energy"


def test_unsteady_idle_power_widens_the_net_interval(metrihost):
    results = store(metrihost, {"A": [1000] * 3, "B": [1100] * 3}, {"A": 10, "B": 15},
                    [idle(35), idle(50), idle(65)])
    assert by_metric(results)["net_energy"]["verdict"] == "no difference shown"
    assert "unsteady" in " ".join(results["notes"])


@pytest.mark.parametrize("entry", [idle(50, status="invalid", reason="it was reset"),
                                   idle(50, meter="psys"), idle(50, nodes=4)])
def test_unusable_idle_power_drops_only_the_net_results(metrihost, entry):
    results = store(metrihost, {"A": A, "B": B}, before=[entry])
    assert results["idle"] is None and "Idle power is unknown" in " ".join(results["notes"])
    assert set(by_metric(results)) == {"energy", "seconds", "power", "energy_delay"}


def test_outliers_are_flagged_and_results_come_both_ways(metrihost):
    results = store(metrihost, {"A": A + [100], "B": B + [300]})
    assert [(run["configuration"], run["block"]) for run in results["runs"] if run["outlier"]] == [
        ("B", 6)]
    energy = by_metric(results)["energy"]
    assert energy["verdict"] == "no difference shown"
    assert energy["without_outliers"]["low"] == pytest.approx(0.89550, abs=5e-6)
    assert "but without outliers: 9.6% less" in metrihost("report", "run").stdout


def test_a_failed_run_takes_its_block_out_of_the_ratio(metrihost):
    results = store(metrihost, {"A": [103] + A, "B": [None] + B})
    assert by_metric(results)["energy"]["ratio"] == pytest.approx(0.9039005)
    assert [c["metrics"]["energy"]["runs"] for c in results["configurations"]] == [6, 5]
    assert "of B: exit status 3" in metrihost("report", "run").stdout


def test_a_comparison_of_estimates_says_so_wherever_it_is_quoted(metrihost):
    found = by_metric(store(metrihost, {"A": A, "B": B}, marks={"energy": "estimate: slow"}))
    assert [name for name in found if found[name]["text"].endswith("(from estimates)")] == [
        "energy", "power", "energy_delay"]


def test_many_failed_runs_do_not_bury_the_results(metrihost):
    store(metrihost, {"A": A + 50 * [100], "B": B + 50 * [None]})
    text = metrihost("report", "run").stdout
    assert text.count("exit status 3") == 20 and "Left out: 30 more" in text


def test_doubts_are_spelled_out(metrihost):
    results = store(metrihost, {"A": A, "B": B}, {"A": 0.05, "B": 0.05},
                    before=[{"kind": "start", "machine": {"governor": "performance"}}],
                    after=[{"kind": "end", "machine": {"governor": "powersave"}}],
                    marks={"energy": "partial: dram is unreadable"})
    notes = " ".join(results["notes"])
    assert "governor went from performance to powersave" in notes
    assert "Runs of 50 ms are too short for the energy counter" in notes
    assert results["metrics"][0]["note"] == "partial: dram is unreadable"
    assert "* energy: partial: dram is unreadable" in metrihost("report", "run").stdout


@pytest.mark.parametrize("name, old, new, complaint", [
    ("plan.json", '"format": 1', '"format": 2', "newer metrihost"),
    ("plan.json", '"baseline": 0', '"baseline": 9', "damaged"),
    ("plan.json", '"runs": 5', '"runs": 2', "does not fit"),
    ("log.jsonl", '"run": 4', '"run": 3', "line 4"),
    ("log.jsonl", '"run": 7,', '"run": 7,,', "line 7"),
])
def test_a_damaged_folder_gives_no_results(metrihost, name, old, new, complaint):
    store(metrihost, {"A": A, "B": B})
    path = metrihost.folder / "run" / name
    path.write_text(path.read_text().replace(old, new))
    assert complaint in metrihost("report", "run", status=1).stderr


def test_a_metric_that_only_some_runs_have_is_unknown(metrihost):
    store(metrihost, {"A": A, "B": B})
    log = metrihost.folder / "run/log.jsonl"
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    for entry in entries:
        if entry["configuration"] == "A" or entry["block"] > 2:
            entry["values"]["mean:rss"] = 7777 if entry["configuration"] == "A" else 8888
    log.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    text = metrihost("report", "run", "--all").stdout.replace(",", "")
    assert "7777" in text and "8888" not in text and "2 of its 5 runs have no value" in text
