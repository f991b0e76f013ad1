"""Writes traces with python3-otf2, from docs/format.md alone, so that reports can be checked."""
import contextlib
import json

import _otf2
import otf2
from otf2.enums import (Base, LocationGroupType, LocationType, MetricMode, MetricOccurrence, Type)

MS = 10**6
S = 10**9
START = 1000 * S
WALL = 1_700_000_000 * S
CHUNK = 256 * 1024
TYPES = {"u": Type.UINT64, "i": Type.INT64, "d": Type.DOUBLE}


def ramp(rate, seconds=1, step=10 * MS, first=0):
    """(time, value) of a counter that rises by `rate` a second."""
    return [(t, first + rate * t // S) for t in range(0, int(seconds * S) + 1, step)]


class Archive:
    """Times are given in nanoseconds after `start`."""

    def __init__(self, trace, start):
        self.trace = trace
        self.definitions = trace.definitions
        self.start = start
        self.root = self.definitions.system_tree_node("machine", class_name="machine")
        self.restart = self.definitions.attribute("metrihost::restart", type=Type.UINT8)
        self.nodes = {}
        self.members = {}
        self.records = {}
        self.count = 0

    def unique(self, name):
        self.count += 1
        return f"{name} {self.count}"

    def numbered(self, key):
        self.count += 1
        return f"metrihost::{key}#{self.count}"

    def node(self, host):
        if host not in self.nodes:
            self.nodes[host] = self.definitions.system_tree_node(
                host, class_name="node", parent=self.root)
        return self.nodes[host]

    def member(self, name, unit="#", mode="ACCUMULATED_START", type="u", exponent=0, base=10):
        if name not in self.members:
            self.members[name] = self.definitions.metric_member(
                name, unit=unit, metric_mode=getattr(MetricMode, mode), value_type=TYPES[type],
                exponent=exponent, base=Base.DECIMAL if base == 10 else Base.BINARY)
        return self.members[name]

    def location(self, name, group, type):
        location = self.definitions.location(name, group=group, type=type)
        self.records[location] = []
        return location

    def run(self, seconds=1, host="alpha", **facts):
        return Run(self, seconds, host, facts)

    def flush(self):
        for location, records in self.records.items():
            writer = self.trace.event_writer_from_location(location)
            for record in sorted(records, key=lambda record: record.time):
                writer(record)


class Run:
    """A fact's dots are written as double underscores; a list repeats it, and None drops it."""

    def __init__(self, archive, seconds, host, facts):
        self.archive = archive
        self.node = archive.node(host)
        self.group = archive.definitions.location_group(
            archive.unique("run"), system_tree_parent=self.node,
            location_group_type=LocationGroupType.PROCESS)
        self.processes = {}
        defaults = {"role": "run", "target": "command", "argument": ["./app"], "exit_status": 0,
                    "started": archive.start, "ended": archive.start + int(seconds * S),
                    "interval_ns": 10 * MS, "ticks": int(seconds * 100), "missed_ticks": 0,
                    "own_cpu_ns": 3 * MS, "machine__hostname": host}
        for key, values in {**defaults, **facts}.items():
            for value in values if isinstance(values, list) else [values]:
                if value is not None:
                    text = json.dumps(value) if isinstance(value, dict) else str(value)
                    name = (archive.numbered(key) if isinstance(values, list)
                            else "metrihost::" + key.replace("__", "."))
                    archive.definitions.location_group_property(self.group, name, value=text)

    def process(self, pid, name="app"):
        if pid not in self.processes:
            definitions = self.archive.definitions
            self.processes[pid] = definitions.location_group(
                self.archive.unique(name), system_tree_parent=self.node,
                creating_location_group=self.group, location_group_type=LocationGroupType.PROCESS)
            definitions.location_group_property(
                self.processes[pid], "metrihost::pid", value=str(pid))
        return self.processes[pid]

    def thread(self, tid, pid=100, name=None):
        return Thread(self, tid, pid, name or f"worker{tid}")

    def series(self, name, samples, scope="run", pid=None, notes=None, thread=None, **member):
        """`samples` are (time, value), or (time, value, "restart")."""
        archive, definitions = self.archive, self.archive.definitions
        metric = definitions.metric_class((archive.member(name, **member),),
                                          occurrence=MetricOccurrence.ASYNCHRONOUS)
        location = thread
        if not thread:
            location = archive.location(archive.unique("source"), self.group, LocationType.METRIC)
            target = self.process(pid) if pid else {
                "run": self.group, "host": self.node, "once": archive.root}[scope]
            metric = definitions.metric_instance(metric, recorder=location, scope=target)
        note = {"metric": name, "source": "test", "scope": "process" if pid else scope,
                **({"pid": pid} if pid else {}), **(notes or {})}
        definitions.location_property(location, archive.numbered("series"), value=json.dumps(note))
        for time, value, *restart in samples:
            archive.records[location].append(otf2.events.Metric(
                archive.start + time, metric, [value],
                attributes={archive.restart: 1} if restart else None))

    def energy(self, samples, name="energy", role="total", **notes):
        """`samples` are in microjoules."""
        self.series(name, samples, scope="host", unit="J", exponent=-6,
                    notes={"energy": role, **notes})


class Thread:
    def __init__(self, run, tid, pid, name):
        self.run = run
        self.archive = run.archive
        self.location = self.archive.location(name, run.process(pid), LocationType.CPU_THREAD)
        self.archive.definitions.location_property(self.location, "metrihost::tid", value=str(tid))

    def series(self, name, samples, **options):
        self.run.series(name, samples, scope="thread", thread=self.location, **options)

    def boundary(self, kind, time, name):
        region = self.archive.definitions.region(name)
        self.archive.records[self.location].append(kind(self.archive.start + time, region))

    def calls(self, *calls, stored=True, **overrides):
        """A call is (name, begin, end, calls inside...). `overrides` change nodes, by name."""
        nodes = {}

        def visit(path, name, begin, end, *inside):
            path += (name,)
            node = nodes.setdefault(path, {"id": len(nodes), "times": []})
            node["times"].append(end - begin)
            self.boundary(otf2.events.Enter, begin, name)
            for call in inside:
                visit(path, *call)
            self.boundary(otf2.events.Leave, end, name)

        for call in calls:
            visit((), *call)
        for path, node in nodes.items() if stored else ():
            times = node["times"]
            call = {"id": node["id"], "name": path[-1], "kind": "region", "calls": len(times),
                    "ns": sum(times), "min_ns": min(times), "max_ns": max(times),
                    **({"parent": nodes[path[:-1]]["id"]} if path[:-1] else {}),
                    **overrides.get(path[-1], {})}
            self.archive.definitions.location_property(
                self.location, self.archive.numbered("call"), value=json.dumps(call))


@contextlib.contextmanager
def foreign_archive(folder, resolution=S, **options):
    """python3-otf2's own writer."""
    with otf2.writer.open(str(folder), timer_resolution=resolution, chunk_size_events=CHUNK,
                          chunk_size_definitions=CHUNK, **options) as trace:
        yield trace


@contextlib.contextmanager
def archive(folder, version="1", start=START, wall=WALL):
    with foreign_archive(folder) as trace:
        _otf2.Archive_SetProperty(trace._handle, "METRIHOST::FORMAT", version, False)
        written = Archive(trace, start)
        yield written
        written.flush()
        trace._update_timestamps(start)
        trace._realtime_timestamp = (wall + trace._first_timestamp - start) / S


@contextlib.contextmanager
def run(folder, seconds=1, **facts):
    with archive(folder) as written:
        yield written.run(seconds, **facts)
