"""Counts that come through the kernel's arm64 PMU driver, against known answers and perf stat."""
import pathlib
import subprocess

import pytest

from harness import metrics, problems, read_samples, totals
from perf_rights import needs_kernel_counts, needs_perf

pytestmark = needs_perf
ITERATIONS = 20_000_000
INSTRUCTIONS = 2 * ITERATIONS + 4
# The kernel's names for one event: generic, raw, by its PMU's alias and by its PMU's format.
NAMES = ["instructions:u", "r8:u", "armv8_pmuv3/inst_retired/u", "armv8_pmuv3/event=8/u"]


def assemble(folder, iterations=ITERATIONS):
    program = folder / f"counted-{iterations}"
    subprocess.run(["gcc", "-nostdlib", "-static", f"-DITERATIONS={iterations}",
                    pathlib.Path(__file__).with_name("counted.S"), "-o", program], check=True)
    return program


def perf_stat(event, *command):
    done = subprocess.run(["perf", "stat", "-x,", "-e", event, "--", *command],
                          capture_output=True, text=True, check=True)
    return int(done.stderr.split(",")[0])


def asking(names):
    return [word for name in names for word in ("-e", name)]


def test_each_name_gives_the_known_count_and_perfs(metrihost, folder):
    program = assemble(folder)
    report = metrihost.record(*asking(NAMES), program)
    assert perf_stat("instructions:u", program) == INSTRUCTIONS
    assert totals(report) == dict.fromkeys(NAMES, INSTRUCTIONS)


def test_a_count_beyond_the_counters_32_bits(metrihost, folder):
    report = metrihost.record("-e", "instructions:u", assemble(folder, 2_200_000_000))
    assert totals(report) == {"instructions:u": 4_400_000_004}


def test_the_timeline_rises_to_the_total(metrihost, folder):
    metrihost.record("-e", "instructions:u", "-i", "5ms", assemble(folder))
    values = [sample.value for sample in read_samples(folder / "run")["instructions:u"]]
    assert values == sorted(values) and len(set(values)) > 5 and values[-1] == INSTRUCTIONS


def test_children_count_as_they_do_for_perf(metrihost, folder):
    command = ["sh", "-c", "$0 & $0 & $0; wait", assemble(folder)]
    total = totals(metrihost.record("-e", "instructions:u", *command))["instructions:u"]
    assert total > 3 * INSTRUCTIONS
    assert total == pytest.approx(perf_stat("instructions:u", *command), rel=1e-4)


def test_each_child_has_its_own_count_or_a_mark(metrihost, folder):
    report = metrihost.record("--per-thread", "-e", "instructions:u", "sh", "-c",
                              "$0 & $1; wait", assemble(folder), assemble(folder, ITERATIONS // 2))
    _, *children = sorted(report["threads"], key=lambda thread: thread["tid"])
    # Each also has the shell's instructions between its fork and its exec.
    for child, known in zip(children, [INSTRUCTIONS, INSTRUCTIONS / 2], strict=True):
        count = child["totals"]["instructions:u"]
        if "marks" in child:  # most kernels from 5.13 on withhold a thread's counts at its exit
            assert count < known * 1.001 and "did not hand over" in problems(report, "warning")[0]
        else:
            assert count == pytest.approx(known, rel=1e-3)
    assert totals(report)["instructions:u"] == pytest.approx(1.5 * INSTRUCTIONS, rel=0.01)


def test_more_events_than_counters_are_scaled_and_marked(metrihost, folder):
    names = [f"{name}{'S' * copy}" for name in NAMES for copy in range(3)]
    report = metrihost.record(*asking(names), assemble(folder, 10 * ITERATIONS))
    assert totals(report) == pytest.approx(dict.fromkeys(names, 10 * INSTRUCTIONS), rel=0.02)
    assert all("multiplexed" in metric["estimate"] for metric in metrics(report).values())


@needs_kernel_counts
def test_user_and_kernel_mode_add_up(metrihost, folder):
    names = ["instructions", "instructions:u", "instructions:k"]
    whole, user, kernel = map(totals(metrihost.record(*asking(names), assemble(folder))).get, names)
    assert user == INSTRUCTIONS and kernel > 0
    assert whole == pytest.approx(user + kernel, rel=1e-3)


def test_the_default_run_has_instructions_and_cycles(metrihost, folder):
    counts = {name.removesuffix(":u"): total
              for name, total in totals(metrihost.record(assemble(folder))).items()}
    # With -icount shift=0 an instruction takes a cycle.
    assert [counts["instructions"], counts["cycles"]] == pytest.approx([INSTRUCTIONS] * 2, rel=0.05)


def test_papi_is_within_a_start_of_the_known_count(metrihost, folder):
    report = metrihost.record("-e", "PAPI_TOT_INS:u", assemble(folder))
    # PAPI has no enable_on_exec, so it also counts the held command's way to its exec.
    assert 0 <= totals(report)["PAPI_TOT_INS:u"] - INSTRUCTIONS < 10_000


def test_an_event_that_the_pmu_lacks_is_refused(metrihost):
    done = metrihost("run", "-e", "cache-misses", "true", status=125)
    assert "does not count it" in done.stderr
