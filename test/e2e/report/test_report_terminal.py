"""The report for people: on terminals, in pipes, and with names that are hostile."""
import fcntl
import json
import os
import pty
import re
import struct
import termios
import unicodedata

import pytest

from written_traces import MS, S, ramp, run

PLAIN = {"LC_ALL": "C.UTF-8", "TERM": "xterm", "COLUMNS": "", "NO_COLOR": ""}


@pytest.fixture
def rich(folder):
    with run(folder / "run", 2, missed_ticks=3, formula=["per=faults/time"], problem=[
            {"severity": "warning", "source": "p", "text": "so slow, " * 20 + "p"}]) as written:
        written.energy(ramp(40 * 10**6, 2))
        written.energy(ramp(40 * 10**6, 2), "package-0", "in_total")
        written.energy(ramp(9 * 10**6, 2), "package-0/core", "apart", invalid="it never moved")
        written.series("time", ramp(1500 * MS, 2), unit="s", exponent=-9)
        written.series("faults", [(t, max(0, t - S) // 810) for t in range(0, 2 * S + 1, 10 * MS)],
                       notes={"estimate": "multiplexed", "coverage": 0.485})
        written.series("温度計", [(0, 2**20), (S, 2**21), (2 * S, 2**20)], unit="B",
                       mode="ABSOLUTE_POINT", notes={"partial": "the sensor went away"})
        for tid in (1, 2):
            thread = written.thread(tid)
            thread.series("time", ramp(tid * 100 * MS, 2))
            thread.calls(("main", 0, 2 * S, ("a region with a name that goes on and on", 0, S)))


def on_terminal(metrihost, columns, **env):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with metrihost.start("report", "run", stdout=slave, env={**PLAIN, **env}):
        os.close(slave)
        text = b""
        with pytest.raises(OSError):
            while True:
                text += os.read(master, 65536)
    os.close(master)
    return text.decode().replace("\r\n", "\n")


def line_of(text, name):
    return next(line for line in text.splitlines() if line.strip().startswith(name))


def test_figures_have_units_and_marks(metrihost, rich):
    text = metrihost("report", "run", env=PLAIN).stdout
    assert "\x1b" not in text and not re.search(" \n", text)
    assert line_of(text, "energy").split()[1:7] == ["80.00", "J", "40.00", "W", "40.00", "W"]
    assert line_of(text, "energy x delay").split()[3:] == ["160", "J", "s"]
    assert line_of(text, "package-0/core").split()[2:] == ["invalid"]
    assert line_of(text, "time").split()[1:5] == ["3.000", "s", "150.0", "%"]
    assert line_of(text, "faults").split()[2:5] == ["~1,234,567", "617.3", "k/s"]
    assert line_of(text, "温度計").split()[2:8] == ["*1.500", "MiB", "1.000", "MiB", "2.000", "MiB"]
    for expected in ("counted 48% of the time: multiplexed", "invalid: it never moved",
                     "partial: the sensor went away", "200 ticks of 10 ms, 3 missed", "Trace: run"):
        assert expected in text
    assert text.index("worker2") < text.index("worker1")


@pytest.mark.parametrize("locale, shape", [("C.UTF-8", "▁" * 12 + "█" * 12),
                                           ("C", "_" * 12 + "#" * 12)])
def test_sparkline_shows_when_it_happened(metrihost, rich, locale, shape):
    text = metrihost("report", "run", env={**PLAIN, "LC_ALL": locale}).stdout
    assert line_of(text, "faults").endswith(shape)


def test_a_machines_counter_that_was_read_early(metrihost, folder):
    with run(folder / "run", 1) as written:
        written.series("meter", [(t, (t + 500 * MS) // MS) for t in
                                 (-500 * MS, *range(10 * MS, S + 1, 10 * MS))], scope="host")
    text = metrihost("report", "run", env=PLAIN).stdout
    assert "over 1.500 s, from its first reading" in text
    assert set(line_of(text, "meter").split()[-1]) == {"█"}
    assert metrihost.report()["metrics"][0]["seconds"] == 1.5


def test_threads_without_figures_are_not_listed(metrihost, folder):
    with run(folder / "run", 1) as written:
        for tid in (1, 2, 3):
            thread = written.thread(tid)
            thread.calls(("work", 0, S))
            if tid > 1:
                thread.series("cells", ramp(tid * 100))
    text = metrihost("report", "run", env=PLAIN).stdout
    assert "worker2" in text and "worker1" not in text


def test_colour_only_where_it_is_wanted(metrihost, rich):
    coloured = on_terminal(metrihost, 80)
    assert "\x1b[" in coloured and "█" in coloured
    assert on_terminal(metrihost, 80, NO_COLOR=1) == re.sub("\x1b\\[[0-9;]*m", "", coloured)
    assert "\x1b" not in on_terminal(metrihost, 80, TERM="dumb")


@pytest.mark.parametrize("columns", [32, 40, 60, 80, 200])
def test_no_line_is_wider_than_the_terminal(metrihost, rich, columns):
    text = on_terminal(metrihost, columns, NO_COLOR=1)
    for line in text.splitlines():
        assert sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) <= columns, line
    assert "~1,234,567" in text


def test_control_characters_never_reach_the_terminal(metrihost, folder):
    hostile = "a\x1b]0;title\x07\r\n\x7f\x9b\u202e%s%nz"
    with run(folder / "run", argument=[hostile], machine__cpu=hostile, problem=[
            {"severity": "loss", "source": hostile, "text": hostile}]) as written:
        for tid in (1, 2):
            thread = written.thread(tid, name=hostile + str(tid))
            thread.series(hostile, ramp(5), unit=hostile, notes={"estimate": hostile})
            thread.calls((hostile, 0, S))
    outputs = [metrihost("report", "run", *words, status=None, text=False) for words in (
        [], ["--json"], ["--region", hostile[:-1]], ["--derive", "x=az"])]
    for output in outputs:
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]",
                             (output.stdout + output.stderr).decode())
    assert json.loads(outputs[1].stdout)["metrics"][0]["name"] == hostile
