"""Steers the rapl, hwmon or nvml plugin on a simulated machine, through fixtures/meter/drive."""
import collections
import subprocess

IN_TOTAL = 4
SECOND = 10**9


class MeterHost:
    """A context manager. Connected, the plugin's clocks are the test's; plain, they are real."""

    def __init__(self, machine, plugin="rapl", token="energy", connected=True, before=()):
        prefix = machine.metrihost.prefix
        self.machine = machine
        self.traits, self.facts = {}, {}
        self.marks = collections.defaultdict(dict)
        self.times, self.values = collections.defaultdict(list), collections.defaultdict(list)
        self.now_ns, self.asleep_ns = 1000 * SECOND, 0
        self.stderr = ""
        self.process = subprocess.Popen(
            [*machine.before, *before, prefix / "fixtures/meter/drive",
             prefix / f"lib/metrihost/libmetrihost_{plugin}.so", f"metrihost_{plugin}",
             "connected" if connected else "plain", token],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self._listen()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stderr = self.process.communicate()[1]
        assert self.process.returncode == 0, self.stderr

    def _listen(self):
        while (line := self.process.stdout.readline()) != "done\n":
            assert line, self.process.stderr.read()
            kind, name, *fields = line.rstrip("\n").split("\t")
            if kind == "metric":
                self.traits[name] = int(fields[0])
            elif kind == "fact":
                self.facts[name] = fields[0]
            elif kind == "mark":
                self.marks[name].setdefault(*fields)
            else:
                self.times[name].append(int(fields[0]))
                self.values[name].append(int(fields[1]))

    def send(self, *lines):
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            self._listen()

    def read(self, reading, seconds=1, counters=None):
        """Lets time pass, writes the counters given by domain, and takes a reading."""
        self.now_ns += round(seconds * SECOND)
        for domain, text in (counters or {}).items():
            with open(self.machine.counters[domain], "r+") as file:
                file.write(f"{text}\n")
                file.truncate()
        self.send(f"{reading} {self.now_ns} {self.now_ns + self.asleep_ns}")

    def replay(self, history, seconds=1):
        """Reads once for each dict of counters."""
        history = list(history)
        for index, counters in enumerate(history):
            self.read({0: "first", len(history) - 1: "last"}.get(index, "tick"), seconds, counters)

    def used_uj(self, name):
        return self.values[name][-1] - self.values[name][0]

    @property
    def total_uj(self):
        return sum(self.used_uj(name) for name, traits in self.traits.items() if traits & IN_TOTAL)
