"""python3 test/kernels [KERNEL...] [-- PYTEST-ARGUMENT...]: see README.md."""
import collections
import json
import pathlib
import shlex
import subprocess
import sys
import time
import xml.etree.ElementTree

from guests import FOLDER, RELEASES, Guest

GUESTS = {version: Guest(version, "amd64") for version in RELEASES}
GUESTS["arm64"] = Guest("6.12", "arm64")
BY_DEFAULT = list(GUESTS)
GUESTS.update({f"arm64-{version}": Guest(version, "arm64") for version in ("5.10", "6.1")})
# Whom the tests run as, and kernel.perf_event_paranoid. Debian's default is 3.
PASSES = [("root", 2), ("user", 2), ("root", 3), ("user", 3)]
AS = {"root": "", "user": "setpriv --reuid=65534 --regid=65534 --clear-groups"}
MOST_SECONDS = 3600
ROW = "{:<10} {:<4} {:>8}  {:<30} {}"

Outcome = collections.namedtuple("Outcome", "text failures")


def chosen_tests(guest, user, paranoid):
    """The lines of tests.txt for this pass."""
    tests = []
    for line in pathlib.Path(__file__).with_name("tests.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            passes, test = line.split()
            if f"{user}{paranoid}" in passes.split(","):
                tests.append(test)
    return [test for test in tests if guest.architecture == "arm64" or "test_pmu.py" not in test]


def script_for(guest, pytest_arguments):
    lines = ["cd /run/source", "uname -r >/run/results/release",
             "export METRIHOST_BUILD=/run/build PYTHONDONTWRITEBYTECODE=1"]
    for user, paranoid in PASSES:
        results = f"/run/results/{user}{paranoid}"
        tests = shlex.join(pytest_arguments or chosen_tests(guest, user, paranoid))
        lines += [
            f"echo {paranoid} >/proc/sys/kernel/perf_event_paranoid",
            f"{AS[user]} /run/build/tree/bin/metrihost selftest --json >{results}.json",
            f"{AS[user]} python3 -m pytest -v --tb=short --junitxml=/tmp/{user}.xml {tests} "
            f">{results}.log 2>&1",
            f"mv /tmp/{user}.xml {results}.xml"]
    return "\n".join(lines)


def counted(verdicts, kinds):
    return ", ".join(f"{verdicts.count(kind)} {kind}" for kind in kinds if kind in verdicts)


def read_selftest(path):
    checks = json.loads(path.read_text())["checks"]
    return Outcome(
        counted([check["verdict"] for check in checks], ["pass", "fail", "absent"]),
        [f"selftest {check['name']}: "
         + (check["reason"] or f"expected {check['expected']}, got {check['got']}")
         for check in checks if check["verdict"] == "fail"])


def verdict_of(case):
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "fail"
    return "skip" if "skipped" in tags else "pass"


def read_tests(path):
    cases = list(xml.etree.ElementTree.parse(path).iter("testcase"))
    if not cases:
        return Outcome("none ran", ["pytest found no test"])
    return Outcome(counted(list(map(verdict_of, cases)), ["pass", "fail", "skip"]),
                   [case.get("name") for case in cases if verdict_of(case) == "fail"])


def outcome_of(read, path):
    try:
        return read(path)
    except (OSError, ValueError, xml.etree.ElementTree.ParseError):
        return Outcome("no result", [f"no {path.name}: see the file 'console'"])


def try_guest(name, pytest_arguments):
    """Prints the guest's rows of the table, and returns its failures."""
    guest, results, began = GUESTS[name], FOLDER / f"results-{name}", time.monotonic()
    failures = []
    try:
        guest.boot(script_for(guest, pytest_arguments), results, MOST_SECONDS)
    except subprocess.TimeoutExpired:
        failures.append(f"{name}: stopped after {MOST_SECONDS} s")
    for user, paranoid in PASSES:
        selftest = outcome_of(read_selftest, results / f"{user}{paranoid}.json")
        tests = outcome_of(read_tests, results / f"{user}{paranoid}.xml")
        print(ROW.format(name, user, paranoid, selftest.text, tests.text))
        failures += [f"{name}, {user} at {paranoid}: {failure}"
                     for failure in selftest.failures + tests.failures]
    print(f"{'':<10} {time.monotonic() - began:.0f} s; logs in {results}", flush=True)
    return failures


def main(words):
    split = words.index("--") if "--" in words else len(words)
    names, pytest_arguments = words[:split] or BY_DEFAULT, words[split + 1:]
    for name in names:
        if name not in GUESTS:
            sys.exit(f"no kernel '{name}'; there are: {' '.join(GUESTS)}")
    for name in names:
        GUESTS[name].prepare()
    print(ROW.format("Kernel", "As", "Paranoid", "Self-test", "Recording tests"), flush=True)
    failures = [failure for name in names for failure in try_guest(name, pytest_arguments)]
    if failures:
        sys.exit("\n  ".join(["\nFailed:", *failures]))


main(sys.argv[1:])
