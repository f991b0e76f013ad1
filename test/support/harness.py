"""Runs the installed metrihost, and reads its traces with readers that are not ours."""
import collections
import json
import os
import pathlib
import subprocess
import time

import otf2

SOURCE = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("METRIHOST_BUILD", SOURCE / "build"))
COMMIT = subprocess.getoutput(f"git -C '{SOURCE}' rev-parse --short HEAD 2>/dev/null")
SANITIZE = os.environ.get("METRIHOST_SANITIZE", "")
IS_ROOT = os.geteuid() == 0
NOBODY = 65534


def as_user(uid):
    """Put before a command line to run it as an ordinary user."""
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"] if IS_ROOT else []


AS_USER = as_user(NOBODY)
# Put before a command line to give it mounts of its own.
OWN_MOUNTS = ["unshare", "--mount"] + ([] if IS_ROOT else ["--map-root-user"])
# OTF2 is abandoned at its first error, with all that it holds.
ABANDONS_MEMORY = {"ASAN_OPTIONS": "detect_leaks=0"}
# Those in which the puppet plugin can fail.
CALLBACKS = ["constructor", "get_info", "set_clock_function", "initialize", "get_event_info",
             "add_counter", "begin", "get_optional_value", "end", "get_all_values", "finalize"]

Sample = collections.namedtuple("Sample", "time value location scope member attributes")


class Metrihost:
    """An installed prefix, with the fixtures below it, and a folder to work in."""

    def __init__(self, prefix, folder):
        self.prefix = prefix
        self.folder = folder
        self.path = prefix / "bin/metrihost"

    def target(self, name):
        return self.prefix / "fixtures/targets" / name

    def plugin(self, name):
        return self.prefix / f"fixtures/plugins/lib{name}.so"

    def mock(self, name):
        return self.prefix / f"fixtures/mocks/lib{name}.so"

    def start(self, *arguments, before=(), env=None, **options):
        """Starts metrihost. `before` wraps it; `env` adds to the environment."""
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                    "stderr": subprocess.PIPE, "text": True, "cwd": self.folder}
        return subprocess.Popen([str(word) for word in [*before, self.path, *arguments]],
                                env={**os.environ, **{k: str(v) for k, v in (env or {}).items()}},
                                **{**defaults, **options})

    def __call__(self, *arguments, status=0, **options):
        """Runs metrihost to its end, and checks its exit status unless that is None."""
        with self.start(*arguments, **options) as process:
            try:
                out, err = process.communicate(timeout=240)
            finally:
                process.kill()
        assert status in (None, process.returncode), f"status {process.returncode}:\n{err}"
        assert "Sanitizer" not in str(err) and "runtime error:" not in str(err), err
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def report(self, run="run", *arguments, **options):
        return json.loads(self("report", run, "--json", *arguments, **options).stdout)

    def record(self, *arguments, output="run", **options):
        """`run -o OUTPUT ARGUMENTS`; has otf2-print check the trace, and returns its report."""
        self("run", "-o", output, *arguments, **options)
        assert_valid(self.folder / output)
        return self.report(output)


def metrics(report):
    return {metric["name"]: metric for metric in report["metrics"]}


def totals(report):
    return {metric["name"]: metric["total"] for metric in report["metrics"]}


def problems(report, severity):
    return [problem["text"] for problem in report["problems"] if problem["severity"] == severity]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def state_of(pid):
    """R, S, T and so on; None for a process that is gone or a zombie."""
    try:
        state = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None
    return None if state == "Z" else state


def assert_valid(run):
    printed = subprocess.run(["otf2-print", "--warnings-as-errors", "--silent",
                              run / "traces.otf2"], capture_output=True, text=True)
    assert printed.returncode == 0 and not printed.stderr, printed.stderr


def read_samples(run):
    """The raw samples of each metric, by name, in time order."""
    samples = collections.defaultdict(list)
    with otf2.reader.open(str(run / "traces.otf2")) as trace:
        for location, event in trace.events:
            if not isinstance(event, otf2.events.Metric):
                continue
            scope = getattr(event.metric, "scope", location)
            attributes = {key.name: value for key, value in (event.attributes or {}).items()}
            for member, value in zip(event.metric.members, event.values):
                samples[member.name].append(
                    Sample(event.time, value, location, scope, member, attributes))
    return dict(samples)
