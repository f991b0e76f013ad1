"""Recording call stacks, beside `perf record --call-graph dwarf`."""
import itertools
import json
import subprocess
import time

from timing import METRIHOST, measure, peer, program, row, take_turns

PYTHON_WORK = """
import json, re, time
rows = [{"key": i, "text": str(i) * 3, "pair": [i, i + 1]} for i in range(20000)]
while time.process_time() < %g:
    copy = sorted(json.loads(json.dumps(rows)), key=lambda row: row["text"])
    sum(len(re.findall("1+", row["text"])) for row in copy)
"""
CXX_WORK = '#include <regex>\nbool f() { return std::regex_match("aa", std::regex("a+")); }\n'
ROUNDS = 15


def python_for(seconds):
    return ["/usr/bin/python3", "-c", PYTHON_WORK % seconds]


def recorder(tool, hertz, output):
    if tool == "metrihost":
        return [METRIHOST, "run", "-e", "task-clock", "-i", "1s", f"--stacks={hertz}", "-o",
                output, "--"]
    return ["perf", "record", "-B", "-N", "--no-bpf-event", "-e", "cpu-clock", "--call-graph",
            "dwarf", "-c", 10**9 // hertz, "-o", output, "--"]


def whole_and_small(outputs, folder):
    (folder / "work.cpp").write_text(CXX_WORK)
    works = {"python3": (python_for(2.5), 4000),
             "xz": (["sh", "-c", "head -c 8000000 /usr/bin/python3 | xz"], 4000),
             "g++": (["g++", "-O2", "-c", folder / "work.cpp", "-o", "/dev/null"], 4000)}
    for name, (command, hertz) in works.items():
        if not peer(name):
            continue
        output = next(outputs)
        measure(*recorder("metrihost", hertz, output), *command)
        stacks = json.loads(subprocess.check_output([METRIHOST, "report", "--json", output]))
        stacks = stacks["stacks"]
        size = sum(file.stat().st_size for file in output.rglob("*") if file.is_file())
        row(f"Whole stacks of {name}", "%", {"metrihost": 100 * stacks["whole"]}, 99,
            "the target", at_least=True)
        row(f"Size of {stacks['samples']} samples of {name}", "bytes a sample",
            {"metrihost": size / stacks["samples"]}, 60, "the target")


def time_taken(tool, output):
    seen = measure(*recorder(tool, 1000, output), program("witness"), 1, 1, 0, keep_output=True)
    return 100 * float(dict(line.split() for line in seen.stdout.splitlines())["taken"])


def time_to_profile(tool, output):
    command = python_for(1)
    command[-1] += "print(time.monotonic(), flush=True); import os; os._exit(0)"
    ended = float(measure(*recorder(tool, 1000, output), *command, keep_output=True).stdout)
    if tool != "metrihost":
        measure("perf", "report", "--stdio", "-i", output)
    return 1000 * (time.monotonic() - ended)


def main(folder):
    outputs = (folder / str(number) for number in itertools.count())
    whole_and_small(outputs, folder)
    tools = ["metrihost", "perf"] if peer("perf") else ["metrihost"]
    for work, unit, run, factor in [
            ("Time taken from a busy target at 1 kHz", "%", time_taken, 1.1),
            ("From the command's end to a printed profile", "ms", time_to_profile, 0.5)]:
        found = take_turns(ROUNDS, **{tool: lambda tool=tool: run(tool, next(outputs))
                                      for tool in tools})
        row(work, unit, found, factor * found["perf"] if "perf" in found else None,
            f"{factor} x perf")
