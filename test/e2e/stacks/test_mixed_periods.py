"""A long run keeps fewer samples as it ages, each with a longer period."""
from pytest import approx

from stack_journals import MS, PERIOD, Journal, functions


def test_shares_and_joules_go_by_time_and_not_by_the_number_of_samples(metrihost):
    journal = Journal(8)
    journal.busy(0, 2000, "main early")
    journal.busy(2000, 8000, "main late", period=4 * PERIOD)
    journal.energy(lambda ms: 10 if ms < 2000 else 20, step=40 * MS)
    journal.recover(metrihost)
    found = functions(metrihost.report())
    assert [(found[name]["share"], found[name]["seconds"], found[name]["joules"])
            for name in ("early", "late")] == [
        approx((0.25, 2, 20), rel=0.03), approx((0.75, 6, 120), rel=0.03)]


def test_threads_with_one_early_sample_each_keep_their_time_together(metrihost):
    journal = Journal(8)
    for index in range(200):
        journal.sample(index * PERIOD, "brief", tid=100 + index)
    journal.busy(2000, 8000, "main", period=4 * PERIOD)
    journal.recover(metrihost)
    assert functions(metrihost.report())["brief"]["seconds"] == approx(2, rel=0.05)
