"""The self-test, on this machine."""
from timing import METRIHOST, measure, row, take_turns


def main(folder):
    figures = take_turns(3, metrihost=lambda: measure(METRIHOST, "selftest").seconds)
    row("selftest", "s", figures, 30, "any user can prove the tool in half a minute")
