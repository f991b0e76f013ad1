"""Real programs without frame pointers, sampled, and their stacks read back with python3-otf2."""
import collections
import os
import pathlib
import re
import shutil
import signal
import struct
import subprocess

import otf2
import pytest

from harness import AS_USER, SOURCE, problems, wait_until
from perf_rights import needs_perf

pytestmark = needs_perf
SHAPES = SOURCE / "test/fixtures/stacks/shapes.c"
# The brackets keep it from finding itself, as the journal has the command line too.
AWAIT_NAMES = "until grep -q 'shapes[.]c' run/journal; do sleep .01; done"
FAST = ["--stacks=1000", "--"]


def shell(folder, script):
    return subprocess.run(["sh", "-ec", script], cwd=folder, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def build(folder, name="shapes", flags=""):
    shell(folder, f"gcc -D_GNU_SOURCE -O2 -g -fomit-frame-pointer -fno-ipa-cp -fno-ipa-sra "
                  f"-pthread {flags} {SHAPES} -o {name} -ldl")
    return f"./{name}"


def library(folder, name):
    return build(folder, f"lib{name}.so", f"-shared -fPIC -DWORK={name}")


def frames(context):
    while context:
        yield context
        context = context.parent


def read_leaves(folder):
    with otf2.reader.open(str(folder / "run/traces.otf2")) as trace:
        return [event.calling_context for _, event in trace.events
                if isinstance(event, otf2.events.CallingContextSample)]


def read_stacks(folder):
    """Counts of stacks such as "_start;...;main;plain;spin"."""
    return collections.Counter(";".join(reversed([frame.region.name for frame in frames(leaf)]))
                               for leaf in read_leaves(folder))


def count(stacks, pattern):
    return sum(samples for stack, samples in stacks.items() if re.search(pattern, stack))


@pytest.mark.parametrize("before", [[], AS_USER], ids=["self", "user"])
def test_stacks_of_every_shape_are_whole(metrihost, folder, before):
    report = metrihost.record(*FAST, build(folder), "plain", "signal", "realigned", "20000",
                              "vdso", "thread", "child", "alarm", before=before)
    stacks = read_stacks(folder)
    for pattern in ["plain;spin$", "interrupted;.*;handler;spin$", "realigned;spin$",
                    "roomy;spin$", "in_vdso;", "in_child;spin$",
                    "alarmed;until_handled;[^;]*;handler;spin$"]:
        assert count(stacks, f"^_start;.*;main;{pattern}") >= 10, (pattern, stacks)
    assert count(stacks, ";in_thread;spin$") >= 10
    assert count(stacks, "in_vdso;clock_gettime;") and not count(stacks, r"in_vdso;(__k|\[vdso)")
    assert "[vdso]" in {module["name"] for module in report["stacks"]["modules"]}
    assert report["stacks"]["whole"] > 0.95


def test_code_without_cfi_is_followed_by_its_frame_pointer(metrihost, folder):
    flags = "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer"
    metrihost.record(*FAST, build(folder, flags=flags), "20000")
    assert count(read_stacks(folder), "^_start;.*;main;roomy;spin$") >= 10


def test_a_frame_larger_than_the_copy_cuts_the_stack_there(metrihost, folder):
    report = metrihost.record(*FAST, build(folder), "100000")
    stacks = read_stacks(folder)
    assert report["stacks"]["cut"] >= count(stacks, "roomy;spin$") >= 10
    assert not count(stacks, "main;.*spin$")


@pytest.mark.parametrize("options, period", [
    ([], 1 / 99), (["-e", "+page-faults"], 1 / 99), (["-e", "page-faults"], None),
    (["--no-stacks"], None), (["-e", "page-faults", "--stacks"], 1 / 99),
    (["--stacks=500", "--no-stacks"], None), (["--no-stacks", "--stacks=500"], 1 / 500)])
def test_when_stacks_are_sampled(metrihost, options, period):
    loop = "BEGIN { while (i++ < 2000000); }"
    stacks = metrihost.record(*options, "--", "awk", loop).get("stacks")
    assert (stacks and pytest.approx(stacks["period_seconds"], rel=1e-3)) == period


def test_a_bad_rate_is_refused(metrihost):
    assert "--stacks" in metrihost("run", "--stacks=0", "true", status=125).stderr


def test_without_locked_memory_only_a_run_that_asks_for_stacks_fails(metrihost, folder):
    scarce = {"LD_PRELOAD": metrihost.mock("locked_memory"), "MOCK_LOCKED_BYTES": 200000}
    metrihost.record(*FAST, build(folder), "plain", env=scarce)
    assert count(read_stacks(folder), "main;plain;spin$")
    none = {**scarce, "MOCK_LOCKED_BYTES": 0}
    assert not metrihost.record("--", "true", output="quiet", env=none).get("stacks")
    assert "ulimit -l" in metrihost("run", "--stacks", "true", status=125, env=none).stderr


def test_a_running_program_keeps_its_names_though_it_is_deleted(metrihost, folder):
    with subprocess.Popen([build(folder), "wait", "plain", "thread"], cwd=folder,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        (folder / "shapes").unlink()
        with metrihost.start("run", "-o", "run", "--stacks=1000", "-p", program.pid) as recorder:
            journal = folder / "run/journal"
            wait_until(lambda: journal.exists() and b"started" in journal.read_bytes())
            program.communicate()
            recorder.communicate()
    stacks = read_stacks(folder)
    assert count(stacks, "main;plain;spin$") >= 10 and count(stacks, "in_thread;spin$") >= 10


def test_libraries_that_follow_each_other_at_one_address(metrihost, folder):
    metrihost.record(*FAST, build(folder), library(folder, "first"), library(folder, "second"))
    stacks = read_stacks(folder)
    for name in "first", "second":
        assert count(stacks, f"main;in_library;work;{name}$") >= 10


@pytest.mark.parametrize("replace", ["cat new > shapes", "rm shapes; cp new shapes"])
def test_a_program_that_is_rebuilt_has_each_builds_names(metrihost, folder, replace):
    build(folder, flags="-DWORK=old")
    build(folder, "new", "-DWORK=new")
    script = f"./shapes plain; {AWAIT_NAMES}; {replace}; ./shapes child"
    metrihost.record(*FAST, "sh", "-c", script)
    stacks = read_stacks(folder)
    assert count(stacks, "plain;old$") >= 10 and count(stacks, "in_child;new$") >= 10
    assert not count(stacks, "plain;new|in_child;old")


def test_a_program_that_is_deleted_right_after_its_last_run(metrihost, folder):
    script = f"{build(folder)} plain; {AWAIT_NAMES}; ./shapes child; rm shapes"
    metrihost.record(*FAST, "sh", "-c", script)
    assert count(read_stacks(folder), "in_child;spin$") >= 10


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_lines_from_a_separate_debug_file(metrihost, folder, build_id):
    build(folder, flags=f"-Wl,--build-id={build_id}")
    shell(folder, "objcopy --only-keep-debug --compress-debug-sections shapes shapes.debug\n"
                  "objcopy --strip-all --add-gnu-debuglink=shapes.debug shapes")
    metrihost.record(*FAST, "./shapes", "plain")
    places = collections.Counter(leaf.source_code_location for leaf in read_leaves(folder)
                                 if leaf.region.name == "spin")
    place = places.most_common(1)[0][0]
    assert place.file == str(SHAPES)
    assert "the hot line" in SHAPES.read_text().splitlines()[place.line_number - 1]


def test_a_stripped_function_is_named_by_its_start_and_not_by_another_builds_debug_file(
        metrihost, folder):
    build(folder)
    build(folder, "other", "-DWORK=wrong")
    start = re.search(r"0*(\w+) t spin", shell(folder, "nm shapes"))[1]
    shell(folder, "objcopy --strip-all --add-gnu-debuglink=other shapes")
    report = metrihost.record(*FAST, "./shapes", "plain")
    assert report["functions"][0]["name"] == f"shapes+0x{start}"


def test_names_from_minidebuginfo(metrihost, folder):
    build(folder)
    shell(folder, "objcopy --only-keep-debug shapes mini; objcopy -g mini; xz mini\n"
                  "objcopy --strip-all --add-section .gnu_debugdata=mini.xz shapes")
    metrihost.record(*FAST, "./shapes", "plain")
    assert count(read_stacks(folder), "main;plain;spin$") >= 10


def test_names_are_demangled(metrihost, folder):
    build(folder)
    shell(folder, "objcopy --redefine-sym spin=_ZN4grid4stepIdEEvi "
                  "--redefine-sym plain=__solver_MOD_relax "
                  "--redefine-sym roomy=_ZN4core3fmt5write17h0123456789abcdefE "
                  "--redefine-sym in_child=_RNvCs15kBYyAo9fc_7mycrate7example shapes")
    metrihost.record(*FAST, "./shapes", "plain", "64", "child")
    stacks = read_stacks(folder)
    for caller in "solver::relax", "core::fmt::write", "mycrate::example":
        assert count(stacks, f"main;{caller};grid::step<double>$") >= 10


def test_made_code_is_named_by_a_perf_map_that_comes_late(metrihost, folder):
    done = metrihost("run", "-o", "run", *FAST, build(folder), "made")
    pathlib.Path(done.stdout.strip()).unlink()
    assert count(read_stacks(folder), r"main;in_made_code;int Made\.run\(\);spin$") >= 10


def cut_off_sections(image):
    return image[:struct.unpack_from("<Q", image, 0x28)[0] - 200]


def scramble_sections(image):
    """The loader reads none of what lies from the debug information on."""
    start = image.index(b"GCC: (")
    return image[:start] + bytes(byte ^ 0x5a if index % 7 == 0 else byte
                                 for index, byte in enumerate(image[start:]))


@pytest.mark.parametrize("damage", [cut_off_sections, scramble_sections])
def test_a_damaged_library_costs_only_its_own_names(metrihost, folder, damage):
    path = folder / library(folder, "bad")
    path.write_bytes(damage(path.read_bytes()))
    report = metrihost.record(*FAST, build(folder), path, "plain")
    assert count(read_stacks(folder), "main;plain;spin$") >= 10
    assert "libbad.so" in {module["name"] for module in report["stacks"]["modules"]}


def test_a_library_that_hangs_its_reader_costs_only_its_own_names(metrihost, folder):
    report = metrihost.record(*FAST, build(folder), library(folder, "hung"), "plain",
                              env={"LD_PRELOAD": metrihost.mock("hung_file")})
    assert count(read_stacks(folder), "main;plain;spin$") >= 10
    assert any("libhung.so" in text and "too long" in text for text in problems(report, "warning"))


def test_stacks_survive_the_recorder_and_the_program_but_stack_memory_is_never_stored(
        metrihost, folder):
    journal = folder / "run/journal"
    with metrihost.start("run", "-o", "run", *FAST, build(folder), "plain", "wait",
                         stdin=subprocess.PIPE, env={"SECRET": "on-the-stack"}) as recorder:
        wait_until(lambda: journal.exists() and b"\0spin\0" in journal.read_bytes())
        os.kill(recorder.pid, signal.SIGKILL)
        recorder.communicate()
    assert b"on-the-stack" not in journal.read_bytes()
    shutil.move(folder / "shapes", folder / "elsewhere")
    metrihost("recover", "run")
    assert count(read_stacks(folder), "main;plain;spin$")


def test_a_bound_rank_is_sampled_though_its_recorder_leaves_its_cpu(metrihost, folder):
    rank = {"METRIHOST_RANK": 0, "METRIHOST_RANKS": 1, "METRIHOST_RANKS_ON_NODE": 1,
            "METRIHOST_JOB": folder.name}
    metrihost("run", "-o", "run", *FAST, build(folder), "plain", env=rank,
              before=["taskset", "-c", max(os.sched_getaffinity(0))])
    assert metrihost.report()["functions"][0]["name"] == "spin"
