"""A wall meter on a simulated machine, and a load whose true energy is logged.

Run as a script, it prints a reading every few milliseconds: wall_meter.py FOLDER STYLE.
"""
import pathlib
import sys
import time

IDLE_WATTS = 40
STYLES = {
    "plain": "{watts}",
    "ipmi": "    Instantaneous power reading:   {watts} Watts\n"
            "    Minimum during sampling period:   11 Watts\n"
            "    IPMI timestamp:   Sat Jan  2 12:00:01 2027\n"
            "    Sampling period:   00000001 Seconds.",
    "plug": '{{"id":0,"apower":{watts},"voltage":230.1,"aenergy":{{"total":{wh:.6f}}}}}',
    "serial": "230.1V 0.19A {watts}W\r",
}


def load(*phases):
    """A command that draws these (watts, seconds), and logs each change in the file `truth`."""
    script = "".join(f'echo "$EPOCHREALTIME {watts}" >> truth; sleep {seconds}; '
                     for watts, seconds in phases)
    return ["env", "LC_ALL=C", "bash", "-c", script + 'echo "$EPOCHREALTIME end" >> truth']


def changes(folder):
    """[(Unix time, watts)]; None is the end of a load."""
    path = pathlib.Path(folder, "truth")
    rows = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
    return [(float(at), None if watts == "end" else float(watts)) for at, watts in rows]


def state(log, now):
    """The watts at that time, and the joules above idle until then."""
    watts, since, joules = IDLE_WATTS, 0, 0
    for at, following in log:
        if at > now:
            break
        joules += (watts - IDLE_WATTS) * (at - since)
        watts, since = following or IDLE_WATTS, at
    return watts, joules + (watts - IDLE_WATTS) * (now - since)


def true_joules(folder, seconds):
    """Of a run of this length, which held the one load."""
    return state(changes(folder), time.time())[1] + IDLE_WATTS * seconds


def readings(folder, style, period=0.005):
    began = time.time()
    while True:
        now = time.time()
        watts, joules = state(changes(folder), now)
        yield STYLES[style].format(watts=watts, wh=(joules + IDLE_WATTS * (now - began)) / 3600)
        time.sleep(period)


if __name__ == "__main__":
    for reading in readings(*sys.argv[1:]):
        print(reading)
