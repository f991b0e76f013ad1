"""A block of the calling program, measured by a recorder that is attached for that long."""
from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import pathlib
import subprocess
import tempfile
import warnings
from typing import Any, Iterator

from . import _program

# `run -p PID -- COMMAND` measures while the command runs. This one says when that has begun, and
# lasts until it gets a line, or until we are gone.
GATE = ["/bin/sh", "-c", "echo; read line; exit 0"]


@dataclasses.dataclass
class Measurement:
    """Filled in when the block ends. What is unknown is NaN."""

    seconds: float = math.nan
    joules: float = math.nan
    watts: float = math.nan
    #: Of each counter, by name.
    totals: dict[str, float] = dataclasses.field(default_factory=dict)
    #: The joules of each energy domain.
    domains: dict[str, float] = dataclasses.field(default_factory=dict)
    #: All of `metrihost report --json`.
    report: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)


def _number(value: float | None) -> float:
    return math.nan if value is None else value


def _fill(block: Measurement, report: dict[str, Any]) -> None:
    energy = report["energy"] or {}
    block.report = report
    block.seconds = report["seconds"]
    block.joules = _number(energy.get("joules"))
    block.watts = _number(energy.get("mean_watts"))
    block.totals = {metric["name"]: _number(metric["total"])
                    for metric in report["metrics"] if metric["kind"] != "gauge"}
    block.domains = {domain["name"]: _number(domain["joules"])
                     for domain in energy.get("domains", [])}


def _doubts(report: dict[str, Any], wants_energy: bool) -> list[str]:
    doubts = [problem["text"] for problem in report["problems"] if problem["severity"] == "loss"]
    energy = report["energy"]
    if energy:
        doubts += [f"the energy is {mark}: {energy[mark]}"
                   for mark in ("invalid", "partial") if energy[mark]]
    elif wants_energy:
        doubts.append("nothing here measures energy, so joules are NaN; "
                      "`metrihost run -e energy -- true` says why")
    return doubts


@contextlib.contextmanager
def measure(*options: str, output: str | os.PathLike[str] | None = None) -> Iterator[Measurement]:
    """Measures this process, and the machine's energy, while the block runs.

    `options` are those of `metrihost run`. `output` is a new folder in which to keep the run.
    """
    block = Measurement()
    with tempfile.TemporaryDirectory(prefix="metrihost-") as scratch, \
            tempfile.TemporaryFile() as said:
        folder = pathlib.Path(output or pathlib.Path(scratch, "run")).absolute()
        command = [_program.find(), "run", "-q", "-o", str(folder), "-p", str(os.getpid()),
                   *options, "--", *GATE]
        # Under mpirun or srun too, the block is a run of its own and no rank of a job.
        environment = {**os.environ, "METRIHOST_RANKS": "1"}
        # In a session of its own, so that Ctrl-C is the program's alone to handle.
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=said,
                              bufsize=0, env=environment, start_new_session=True) as recorder:
            assert recorder.stdin and recorder.stdout
            if recorder.stdout.read(1) != b"\n":
                status = recorder.wait()
                said.seek(0)
                raise _program.failure(status, said.read())
            try:
                yield block
            finally:
                # Closing the pipe would not do: a forked worker may hold it too.
                recorder.communicate(b"\n")
                try:
                    _fill(block, _program.report(folder))
                    doubts = _doubts(block.report, wants_energy=not options)
                except _program.Error as error:  # the block's work must not be lost to this
                    doubts = [f"the block was not measured: {error}"]
                for doubt in doubts:
                    warnings.warn(f"metrihost: {doubt}", RuntimeWarning, stacklevel=3)
