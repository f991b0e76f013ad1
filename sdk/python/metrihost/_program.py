"""Runs the `metrihost` program, which does all the recording and analysis."""
from __future__ import annotations

import json
import os
import pathlib
import shutil
import subprocess
from typing import IO, Any


class Error(RuntimeError):
    """The `metrihost` program is absent or has failed. The text is its own."""


def find() -> str:
    """The one that was installed with this package, or else the one on PATH."""
    # PREFIX/lib/python3.X/site-packages/metrihost/_program.py
    prefixes = list(pathlib.Path(__file__).resolve().parents)[4:5]
    folders = [str(prefix / "bin") for prefix in prefixes] + os.get_exec_path()
    path = shutil.which("metrihost", path=os.pathsep.join(folders))
    if not path:
        raise Error("the `metrihost` program is not on PATH. pip installs only the Python package: "
                    "install the program with `make install`, and add its bin folder to PATH")
    return path


def failure(status: int | str, said: bytes) -> Error:
    return Error(said.decode(errors="replace").strip() or f"metrihost ended with status {status}")


def run(*arguments: str, output: IO[bytes] | int = subprocess.PIPE) -> bytes:
    done = subprocess.run([find(), *arguments], stdin=subprocess.DEVNULL, stdout=output,
                          stderr=subprocess.PIPE)
    if done.returncode:
        raise failure(done.returncode, done.stderr)
    return done.stdout


def report(folder: pathlib.Path, *options: str) -> dict[str, Any]:
    return dict(json.loads(run("report", str(folder), "--json", *options)))
