"""The line that --live shows."""
import re


def test_memory_fits_in_80_columns(metrihost):
    said = metrihost("run", "-q", "--live", "sleep", "1.5", env={"COLUMNS": 80}).stderr
    line = said.splitlines()[0]
    assert len(line) < 80
    assert re.match(r"\[\d s\] task-clock .* %, .*\bpss [\d.]+ .iB.*, \+\d+$", line)


def test_a_rank_says_that_the_values_are_its_own(metrihost):
    said = metrihost("run", "-q", "--live", "sleep", "1.5",
                     env={"PMI_RANK": 0, "PMI_SIZE": 4}).stderr
    assert re.match(r"\[\d s, rank 0 of 4\] task-clock ", said)
