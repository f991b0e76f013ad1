"""Which end of a metric ranks first, and a rule of --fail-if that names no metric."""
import json
from random import Random

import pytest

from written_campaigns import noisy, write


@pytest.fixture
def ranked(metrihost):
    random = Random(1)
    write(metrihost.folder / "run", {
        name: {"energy": noisy(random, 100 * size), "seconds": noisy(random, size * size),
               "tokens": [50] * 10, "speed": noisy(random, 1 / size), "score": [1 / size] * 10}
        for name, size in {"middle": 2, "good": 1, "bad": 3}.items()}, units={"speed": "MB/s"})

    def ranked(*options):
        result = json.loads(metrihost("report", "run", "--json", *options).stdout)
        assert result["winner"] in metrihost("report", "run", *options).stdout
        return result["best"], [entry["name"] for entry in result["ranking"]], result["winner"]
    return ranked


@pytest.mark.parametrize("formula, best, first", [
    ("tokens/energy", "most", "good"), ("tokens / 1e6 / seconds", "most", "good"),
    ("1/(energy*seconds)", "most", "good"), ("energy/tokens", "least", "good"),
    ("energy/seconds", "least", "bad"), ("2*score", "least", "bad")])
def test_a_formula_shows_which_end_is_best(ranked, formula, best, first):
    end, names, winner = ranked("--derive", f"x={formula}", "--metric", "x")
    assert (end, names[:2]) == (best, [first, "middle"])
    assert winner.startswith(f"'{first}' has the {best} x; the next, 'middle', has ")


def test_a_unit_shows_it_and_the_user_has_the_last_word(ranked, metrihost):
    assert ranked()[:2] == ("least", ["good", "middle", "bad"])
    assert ranked("--metric", "speed")[:2] == ("most", ["good", "middle", "bad"])
    assert ranked("--metric", "speed", "--best", "least")[:2] == (
        "least", ["bad", "middle", "good"])
    assert ranked("--metric", "score", "--best", "most")[2] == (
        "'good' has the most score; the next, 'middle', has 50.0% less")
    assert "no difference is shown" in ranked("--metric", "tokens", "--best", "most")[2]
    assert "most or least" in metrihost("report", "run", "--best", "high", status=2).stderr


@pytest.mark.parametrize("warmups", [0, 1])
def test_a_misspelt_rule_stops_the_campaign_at_once_and_loses_nothing(metrihost, warmups):
    def compare(rule, status):
        return metrihost("compare", "-q", "-r", 3, "-w", warmups, "--no-energy", "-o", "run",
                         "--capture", r"tokens=(\d+)", "--teardown", "touch down",
                         "--fail-if", rule, *["echo >>calls; echo 5"] * 2, status=status).stderr

    def calls():
        return len((metrihost.folder / "calls").read_text())
    assert "unknown metric 'tokns'; did you mean 'tokens'?" in compare("tokns>+5%", 1)
    assert calls() == 1 and (metrihost.folder / "down").exists()
    compare("tokens>+5%", 0)
    assert calls() == 6 + 3 * warmups
