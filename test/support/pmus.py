"""Simulated PMUs: a /sys/bus/event_source of their own, served by the mock in fixtures/mocks/pmu.c.

Each simulated event counts nanoseconds: of CPU time on a task, of wall time on a CPU.
"""
import json
import os
import shutil

from harness import AS_USER, OWN_MOUNTS
from machines import write_files

CPUS = sorted(os.sched_getaffinity(0))
CORE, ATOM, UNCORE = 4, 4010, 4020
CORE_FORMAT = {"event": "config:0-7,32-35", "umask": "config:8-15", "edge": "config:18",
               "cmask": "config:24-31", "ldlat": "config1:0-15"}


class Pmus:
    """`settings` are the mock's: counters=4 sets MOCK_PMU_COUNTERS."""

    def __init__(self, metrihost, **settings):
        self.devices = metrihost.folder / "devices"
        self.log = metrihost.folder / "opened"
        write_files(self.devices)
        self.environment = {f"MOCK_PMU_{name.upper()}": value for name, value in settings.items()}
        self.environment.update(LD_PRELOAD=metrihost.mock("pmu"), MOCK_PMU_LOG=self.log)

    def add(self, name, type, events=None, **files):
        write_files(self.devices / name, type=type, perf_event_mux_interval_ms=1, **files)
        write_files(self.devices / name / "format", **CORE_FORMAT)
        write_files(self.devices / name / "events", **(events or {}))
        return self

    @property
    def before(self):
        return [*OWN_MOUNTS, "sh", "-c",
                'mount --bind "$0" /sys/bus/event_source/devices && exec env "$@"', self.devices,
                *(f"{name}={value}" for name, value in self.environment.items())]

    def opened(self, **wanted):
        """The simulated events that were opened with these fields."""
        events = map(json.loads, self.log.read_text().splitlines())
        return [event for event in events if wanted.items() <= event.items()]


def plain(metrihost, events=None, **settings):
    return Pmus(metrihost, **settings).add("cpu", CORE, events)


def hybrid(metrihost, **settings):
    return (Pmus(metrihost, **settings).add("cpu_core", CORE, cpus=CPUS[0])
            .add("cpu_atom", ATOM, cpus=",".join(map(str, CPUS[1:]))))


def setuid_copy(metrihost, target):
    """A program that the kernel takes counters off, and how to be a user who may run it."""
    program = metrihost.folder / "setuid"
    shutil.copy(metrihost.target(target), program)
    os.chown(program, 1, 1)
    program.chmod(0o4755)
    return program, [*OWN_MOUNTS, "sh", "-c", 'mount -o bind,suid $0 $0 && exec "$@"', program,
                     *AS_USER]
