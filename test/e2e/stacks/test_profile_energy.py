"""Joules and counts by function, on journals whose truth is known."""
import pytest
from pytest import approx

from stack_journals import MS, Journal, functions, rank_journal

WATTS = {"hot": 150, "cool": 20, "mild": 60, None: 10}


def phase_at(ms):
    return [*WATTS][(ms + 3) // 101 % 4]


@pytest.mark.parametrize("step", [1, 10])
def test_phases_of_100_ms_get_their_own_joules(metrihost, step):
    journal = Journal(8)
    journal.energy(lambda ms: WATTS[phase_at(ms)], step * MS)
    for time in range(3 * MS, 8000 * MS, 10**9 // 97):
        if phase_at(time // MS):
            journal.sample(time, f"main {phase_at(time // MS)}")
    journal.recover(metrihost)
    report = metrihost.report()
    truth = {name: sum(watts for ms in range(8000) if phase_at(ms) == name) / 1000
             for name, watts in WATTS.items()}
    idle = report["stacks"]["idle_joules"]
    assert {None: idle, **{name: functions(report)[name]["self_joules"]
                           for name in WATTS if name}} == approx(truth, rel=0.05)
    assert functions(report)["main"]["joules"] + idle == approx(report["energy"]["joules"])
    text = metrihost("report", "run").stdout
    assert text.count("is divided among its samples") == 1 and "(nothing of it ran)" in text


def test_a_slow_meter_does_not_charge_a_second_to_one_sample(metrihost):
    journal = Journal(4)
    journal.energy(lambda ms: 100, 1000 * MS)
    journal.busy(1000, 1200, "main")
    journal.recover(metrihost)
    assert functions(metrihost.report())["main"]["joules"] == approx(20, rel=0.06)


def test_ranks_share_their_own_node_s_energy(metrihost):
    node = Journal(1, job__id="1", job__part="node", job__ranks=3, stacks__period_ns=None)
    node.energy(lambda ms: 100)
    node.recover(metrihost, "job/node-alpha")
    for rank, (end, host) in enumerate([(1000, "alpha"), (400, "alpha"), (1000, "beta")]):
        journal = rank_journal(1, rank, 3, machine__hostname=host)
        journal.busy(0, end, f"f{rank}")
        if host == "beta":
            journal.energy(lambda ms: 7)
        journal.recover(metrihost, f"job/rank-{rank}")
    assert {name: function["joules"] for name, function in functions(
        metrihost.report("job")).items()} == approx({"f0": 80, "f1": 20, "f2": 7})
    one = metrihost.report("job", "--rank", "1", "--from", "200ms")
    assert one["stacks"]["joules"] == approx(10) and one["stacks"]["idle_joules"] is None


def test_a_counter_is_divided_too(metrihost):
    journal = Journal(1)
    journal.counter("faults", "", [(ms * MS, 5 * min(ms, 300) + 7 * (ms == 1000))
                                   for ms in range(0, 1001, 10)])
    journal.counter("opens", "", [(ms * MS, 0.5 * (ms > 950)) for ms in range(0, 1001, 10)])
    journal.busy(0, 300, "main touch")
    journal.busy(300, 900, "main compute")
    journal.recover(metrihost)
    report = metrihost.report()
    assert functions(report)["touch"]["self_metrics"] == approx({"faults": 1500})
    assert functions(report)["compute"]["self_metrics"] == {}
    assert functions(report)["main"]["metrics"] == approx({"faults": 1500})
    assert report["stacks"]["idle_metrics"] == {"faults": 7, "opens": 0.5}
    assert report["stacks"]["bursty_metrics"] == ["opens"]
    table = metrihost("report", "run").stdout.partition("Estimated, self")[2]
    assert "faults" in table and "opens" not in table


def test_joules_are_unknown_on_a_node_that_measures_none(metrihost):
    for rank, host in enumerate(["alpha", "beta"]):
        journal = rank_journal(1, rank, 2, machine__hostname=host)
        journal.busy(0, 1000, "main")
        if host == "alpha":
            journal.energy(lambda ms: 7)
        journal.recover(metrihost, f"job/rank-{rank}")
    assert "beta" in metrihost.report("job")["stacks"]["partial"]
    assert functions(metrihost.report("job", "--rank", "1"))["main"]["joules"] is None
