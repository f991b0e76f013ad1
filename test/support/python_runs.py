"""Runs scripts with the installed Python package."""
import json
import os
import subprocess
import sys
import textwrap


def package_path(prefix):
    """The newest, as a build may have been installed to several prefixes."""
    return max(prefix.glob("lib*/python3*/*-packages"),
               key=lambda folder: max(file.stat().st_mtime
                                      for file in folder.glob("metrihost/*.*")))


def script(metrihost, text):
    """The command that runs this text."""
    path = metrihost.folder / "script.py"
    path.write_text(textwrap.dedent(text))
    return ["env", f"PYTHONPATH={package_path(metrihost.prefix)}", sys.executable, "-B", str(path)]


def run_script(metrihost, text, *arguments, before=(), env=None):
    """Without `metrihost run`. Gives the JSON that it prints, and its standard error."""
    done = subprocess.run([*map(str, before), *script(metrihost, text), *map(str, arguments)],
                          cwd=metrihost.folder, capture_output=True, text=True,
                          env={**os.environ, **(env or {})})
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr
