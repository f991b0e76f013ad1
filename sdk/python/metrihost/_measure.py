"""A block of the calling program, measured by a recorder that is attached for that long."""
from __future__ import annotations

import contextlib
import dataclasses
import math
import os
import pathlib
import shutil
import subprocess
import tempfile
import warnings
from typing import Any, Iterator

from . import _program

# `run -p PID -- COMMAND` measures while the command runs. This one says when that has begun, and
# lasts until it gets a line, or until we are gone.
GATE = ["/bin/sh", "-c", "echo; read line; exit 0"]
# Runs the recorder as no child of ours, which it would measure too, and prints its exit status.
DETACH = ["/bin/sh", "-c", 'exec 3<&0; ("$@" <&3; echo $?) &', "sh"]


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
        why = report["facts"].get("absent.energy", "see `metrihost list energy`")
        doubts.append(f"no energy was measured, so joules are NaN: {why}")
    return doubts


def _start(folder: pathlib.Path, options: tuple[str, ...]) -> subprocess.Popen[bytes]:
    """Returns once the first readings are taken."""
    command = [*DETACH, _program.find(), "run", "-q", "-o", str(folder), "-p", str(os.getpid()),
               "--no-stacks", *options, "--", *GATE]
    # Under mpirun or srun too, the block is a run of its own and no rank of a job.
    environment = {**os.environ, "METRIHOST_RANKS": "1"}
    with tempfile.TemporaryFile() as said, contextlib.ExitStack() as on_failure:
        # In a session of its own, so that Ctrl-C is the program's alone to handle.
        shell = on_failure.enter_context(subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=said, bufsize=0,
            env=environment, start_new_session=True))
        assert shell.stdout
        shell.wait()
        line = shell.stdout.readline()
        if line != b"\n":
            said.seek(0)
            raise _program.failure(line.decode().strip(), said.read())
        on_failure.pop_all()
    return shell


def _stop(shell: subprocess.Popen[bytes]) -> None:
    """Returns once the run is stored."""
    assert shell.stdin and shell.stdout
    with shell:
        # Closing the pipe would not do: a forked worker may hold it too.
        with contextlib.suppress(BrokenPipeError):
            shell.stdin.write(b"\n")
        shell.stdout.readline()


def _finish(block: Measurement, folder: pathlib.Path, wants_energy: bool) -> None:
    try:
        _fill(block, _program.report(folder))
        doubts = _doubts(block.report, wants_energy)
    except _program.Error as error:  # the block's work must not be lost to this
        doubts = [f"the block was not measured: {error}"]
    for doubt in doubts:
        warnings.warn(f"metrihost: {doubt}", RuntimeWarning, stacklevel=4)


@contextlib.contextmanager
def measure(*options: str, output: str | os.PathLike[str] | None = None) -> Iterator[Measurement]:
    """Measures this process, and the machine's energy, while the block runs.

    `options` are those of `metrihost run`. `output` is a new folder in which to keep the run.
    """
    block = Measurement()
    scratch, owner = tempfile.mkdtemp(prefix="metrihost-"), os.getpid()
    folder = pathlib.Path(output or pathlib.Path(scratch, "run")).absolute()
    # A child of os.fork may leave the block too, and must not end its parent's measuring.
    try:
        shell = _start(folder, options)
        try:
            yield block
        finally:
            if os.getpid() == owner:
                _stop(shell)
                _finish(block, folder, wants_energy=not options)
    finally:
        if os.getpid() == owner:
            shutil.rmtree(scratch, ignore_errors=True)
