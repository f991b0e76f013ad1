"""A planted slowdown for each kind of finding. Each yields what to give `metrihost run`."""
import collections
import contextlib
import os
import subprocess

import machines

CPUS = sorted(os.sched_getaffinity(0))
Plant = collections.namedtuple("Plant", "command before", defaults=[()])


def on_cpus(cpus):
    return ["taskset", "-c", ",".join(map(str, cpus))]


@contextlib.contextmanager
def hogs(metrihost, cpus):
    started = [subprocess.Popen([*on_cpus([cpu]), metrihost.target("burden"), "spin=20000"])
               for cpu in cpus]
    try:
        yield
    finally:
        for hog in started:
            hog.kill()
            hog.wait()


@contextlib.contextmanager
def cpu_starved(metrihost):
    with hogs(metrihost, CPUS[:1] * 2):
        yield Plant([*on_cpus(CPUS[:1]), metrihost.target("burden"), "spin=250"])


@contextlib.contextmanager
def shared_cpu(metrihost):
    yield Plant([*on_cpus(CPUS[:1]), metrihost.target("burden"), "threads=4", "spin=200", "end"])


@contextlib.contextmanager
def oversubscribed(metrihost):
    yield Plant([metrihost.target("burden"), "threads=16", "spin=100", "end"], on_cpus(CPUS[:2]))


@contextlib.contextmanager
def io_wait(metrihost):
    yield Plant([metrihost.target("sluggard"), "sync", "700"])


@contextlib.contextmanager
def paging(metrihost):
    yield Plant([metrihost.target("sluggard"), "page", "700"])


@contextlib.contextmanager
def serial(metrihost):
    yield Plant([metrihost.target("sluggard"), "lock", "800"])


@contextlib.contextmanager
def imbalance(metrihost):
    yield Plant(["env", "OMP_NUM_THREADS=2", metrihost.target("sluggard"), "uneven", "800"])


@contextlib.contextmanager
def busy_machine(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    with hogs(metrihost, CPUS[-1:]), machine.drawing({"package-0": 50}):
        yield Plant(["sleep", "0.6"], machine.before)


@contextlib.contextmanager
def outlived(metrihost):
    yield Plant(["sh", "-c", "sleep 1 >/dev/null 2>&1 & sleep 0.3"])


PLANTS = {plant.__name__.replace("_", "-"): plant for plant in (
    cpu_starved, shared_cpu, oversubscribed, io_wait, paging, serial, imbalance, busy_machine,
    outlived)}
