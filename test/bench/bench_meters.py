"""Importing a meter's log."""
import sys
import time

from timing import METRIHOST, measure, row, take_turns

ROWS = 1_000_000


def main(folder):
    measure(METRIHOST, "run", "-q", "-o", folder / "metered", "--", "sleep", "0.5")
    log, began = folder / "wall.csv", time.time() - ROWS / 20
    with open(log, "w") as file:
        file.write("time,volts,watts\n")
        for step in range(ROWS):
            stamp = time.strftime("%F %T", time.localtime(int(began) + step // 10))
            file.write(f"{stamp}.{step % 10},230.1,{100 + step % 37}.5\n")
    with_pandas = f"import pandas; pandas.read_csv('{log}', parse_dates=['time'])"
    figures = take_turns(
        3, pandas=lambda: measure(sys.executable, "-c", with_pandas).seconds,
        metrihost=lambda: measure(METRIHOST, "import", "-q", folder / "metered", log,
                                  "--as", "wall:W").seconds)
    row("import a log of a million rows", "s", figures, figures["pandas"], "pandas reading it")
