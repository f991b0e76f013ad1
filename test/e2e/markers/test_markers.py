"""Other tools' markers as regions: `run --markers`, and our libraries linked in their place."""
import json
import re
import shutil
import subprocess
import sys

import pytest

import machines
from harness import AS_USER, Metrihost, problems
from region_traces import calls, complaints, timeline, tree

NESTED = "+a +b -b +b -b -a +b -b".split()
NESTED_CALLS = {"a": 1, "a/b": 2, "b": 1}
# The workers sleep between regions, so that they take no CPU from other tests.
PASSIVE = {"KMP_BLOCKTIME": 0}


@pytest.fixture
def marked(prefix):
    return prefix / "fixtures/markers"


@pytest.fixture
def record(metrihost):
    def run(*command, **options):
        """Gives what the command printed, and the report."""
        printed = metrihost("run", "--markers", "-e", "task-clock", "-o", "run", "--", *command,
                            **options).stdout
        return printed, metrihost.report()
    return run


def bare(folder, *command):
    return subprocess.run(command, cwd=folder, check=True, text=True, capture_output=True).stdout


@pytest.mark.parametrize("tool", ["likwid", "papi", "kokkos"])
def test_regions_are_counted_and_calls_return_what_they_did(record, marked, folder, tool):
    printed, report = record(marked / tool, *NESTED, before=AS_USER)
    assert (calls(report), complaints(report)) == (NESTED_CALLS, [])
    assert len(timeline(folder / "run")) == 4
    assert printed == bare(folder, *AS_USER, marked / tool, *NESTED)


def test_fortran_names_lose_their_padding(record, marked):
    assert calls(record(marked / "solver_fortran")[1]) == {"solve": 3, "solve/kernel": 3}


def test_a_library_that_a_module_brings_along_still_gets_its_calls(record, marked, folder):
    script = ("import ctypes, sys; words = (ctypes.c_char_p * 5)(b'', b'+a', b'-a', b'-a');"
              "ctypes.CDLL(sys.argv[1]).main(4, words)")
    command = [sys.executable, "-c", script, marked / "libpapi_module.so"]
    printed, report = record(*command)
    assert calls(report) == {"a": 1}
    assert printed == bare(folder, *command) and int(printed.split()[-1]) < 0


def test_a_region_that_outlasts_its_parent_counts_once(metrihost, record, marked, folder):
    report = record(marked / "likwid", *"+a +b sleep -a sleep -b".split())[1]
    assert (calls(report), complaints(report)) == ({"a": 1, "a/b": 1, "b": 0}, [])
    assert min(region["seconds"] for region in report["regions"]) >= 0.0199
    assert tree(report)["b"]["max_seconds"] is None
    assert [(call.path, call.attributes) for call in timeline(folder / "run")] \
        == [("a", {}), ("a/b", {}), ("b", {"metrihost::continues": 1})]
    assert calls(metrihost.report("run", "--from", "1us")) == calls(report)


def test_an_end_without_a_begin_is_reported(record, marked):
    report = record(marked / "likwid", "+a", "-b", "-a")[1]
    assert calls(report) == {"a": 1}
    assert complaints(report) == ["the end of 'b' is ignored: it was not open"]


def test_nvtx_pushes_and_pops_give_their_levels(record, marked):
    printed, report = record(marked / "nvtx", *NESTED, "-none", "+", "-", "+" + "x" * 2000, "-")
    assert printed.split() == "0 1 1 1 1 0 0 0 -1 0 0 0 0".split()
    assert calls(report) == {**NESTED_CALLS, "(unnamed)": 1, "x" * 1024: 1}
    assert complaints(report) == ["an nvtxRangePop is ignored: its thread had no open range"]


def test_nvtx_domains_and_strings(record, marked):
    printed, report = record(marked / "nvtx", "domains")
    wide = "gr\u00f6\u00dfe \u4e2d\U0001f525"
    assert calls(report) == {wide: 1, f"{wide}/NCCL:sum": 7, "NCCL:event": 1, "event": 1}
    assert printed == "00" * 7


def test_nvtx_ranges_may_overlap(record, marked):
    report = record(marked / "nvtx", "overlap")[1]
    assert (calls(report), complaints(report)) == ({"batch": 1, "batch/batch": 1999}, [])


def test_an_nvtx_range_may_end_on_another_thread(record, marked):
    report = record(marked / "nvtx", "hand-over")[1]
    assert calls(report) == {"request": 3, "after": 1}
    assert ["ended on a thread where it was not open" in text
            for text in complaints(report)] == [True]


def test_pytorchs_operators_lose_their_serial_numbers(record, marked):
    report = record(marked / "nvtx", "operators")[1]
    assert calls(report) == {"aten::addmm": 500, "aten::addmm/aten::copy_": 500}


def test_kokkos_kernels_and_sections(record, marked):
    printed, report = record(marked / "kokkos")
    assert (printed, complaints(report)) == ("4950\n", [])
    assert calls(report) == {"solve": 1, "solve/fill": 5, "solve/sum": 5, "solve/section": 1,
                             "section": 0, "section/scan": 1, "Kokkos::deep_copy": 1}


def test_openmp_workers_are_under_the_region_that_started_them(record, marked, folder):
    report = record(marked / "openmp", env=PASSIVE)[1]
    places = {re.sub(r"omp parallel openmp\+0x[0-9a-f]+", "omp", path): count
              for path, count in calls(report).items()}
    assert places == {"loops": 4, "loops/omp": 12, "loops/omp/first": 24, "loops/omp/second": 12,
                      "serial": 5, "tasks": 1, "tasks/omp": 3, "tasks/omp/task": 30,
                      "nested": 1, "nested/omp": 2, "nested/omp/omp": 4, "nested/omp/omp/inner": 4}
    assert complaints(report) == []
    loops = tree(report)["loops"]
    assert (loops["kind"], loops["threads"]["count"]) == ("phase", 3)

    # A worker that waits for the next region is in none.
    found = timeline(folder / "run")
    for serial in [call for call in found if call.path == "serial"]:
        assert [call for call in found if call.begin < serial.end and call.end > serial.begin] \
            == [serial]

    address = next(path for path in calls(report) if path.startswith("loops/")).split("+")[1]
    assert bare(folder, "addr2line", "-fe", marked / "openmp", address).split()[0] == "share_loops"


@pytest.mark.parametrize("option", [[], ["--markers"]])
def test_gptl_in_place(metrihost, marked, option):
    assert metrihost("run", *option, "-o", "run", "--", marked / "gptl").stdout == "1000\n"
    assert calls(metrihost.report()) == {"handled": 1000}


def test_gptl_in_place_in_fortran(metrihost, marked):
    assert metrihost("run", "-o", "run", "--", marked / "gptl_fortran").stdout == "50\n"
    assert calls(metrihost.report()) == {"dynamics": 1, "dynamics/advect": 50}


def test_a_shared_gptl_is_called_and_answers(record, marked):
    script = ("import ctypes; gptl = ctypes.CDLL(None);"
              "print(gptl.GPTLstart(b'a  '), gptl.GPTLstop(b'a  '))")
    printed, report = record(sys.executable, "-c", script,
                             env={"LD_PRELOAD": marked / "libother_tool.so"})
    assert (printed, calls(report)) == ("41 42\n", {"a": 1})


def test_caliper_in_place(metrihost, marked, folder):
    assert bare(folder, marked / "caliper") == ""
    report = metrihost.record("--", marked / "caliper")
    step = "solve/steps/iteration#steps"
    assert calls(report) == {"solve": 1, "solve/steps": 1, step: 4, f"{step}/halo": 4, "output": 1}
    assert (tree(report)["solve"]["kind"], report["facts"]["meta.tolerance"]) == ("phase", "0.25")
    assert [call.attributes for call in timeline(folder / "run") if call.path == step] \
        == [{"iteration": i, "level": 2} for i in range(4)]


@pytest.mark.parametrize("tool, variable", [("kokkos", "KOKKOS_PROFILE_LIBRARY"),
                                            ("openmp", "OMP_TOOL_LIBRARIES")])
def test_a_users_tool_keeps_its_place(record, marked, tool, variable):
    printed, report = record(marked / tool, "+a", "-a", env={variable: marked / "libother_tool.so"})
    assert calls(report) == {} and "their" in printed
    assert any(text.startswith(f"{variable} names another") for text in problems(report, "note"))


def test_a_users_nvtx_tool_keeps_its_place(record):
    variable = "NVTX_INJECTION64_PATH"
    assert record("printenv", variable, env={variable: "theirs.so"})[0] == "theirs.so\n"


def test_a_preloaded_openmp_tool_keeps_its_place(record, marked):
    printed, report = record(marked / "openmp", "+a",
                             env={"LD_PRELOAD": marked / "libother_tool.so"})
    assert "their OpenMP tool" in printed and calls(report) == {}


def test_a_scripts_kokkos_tool_meets_no_rival(record):
    printed = record("sh", "-c", "KOKKOS_TOOLS_LIBS=theirs.so env")[0]
    assert [line for line in printed.splitlines() if line.startswith("KOKKOS")] \
        == ["KOKKOS_TOOLS_LIBS=theirs.so"]


def test_a_program_without_markers_is_unharmed(metrihost):
    done = metrihost("run", "-q", "--markers", "-o", "run", "--", "sh", "-c",
                     "ls /proc/self/fd; exit 3", status=3)
    assert (done.stdout.split(), done.stderr) == (["0", "1", "2", "3"], "")
    assert metrihost.report()["regions"] == []


def test_exact_counters_come_with_markers(metrihost, marked):
    report = metrihost.record("--markers", "--region-counters", "-e", "task-clock", "--",
                              marked / "likwid", *NESTED)
    assert calls(report) == NESTED_CALLS
    assert tree(report)["a"]["totals"]["task-clock"] > 0 and not tree(report)["a"]["estimates"]


def test_markers_get_their_energy(metrihost, marked, folder):
    machine = machines.server(metrihost, sockets=1, dram=False)
    (folder / "power").touch()
    machine.environment.update(LD_PRELOAD=metrihost.mock("live_rapl"),
                               MOCK_LIVE_RAPL=machine.counters["package-0"],
                               MOCK_POWER_LOG=folder / "power")
    metrihost("run", "--markers", "-e", "energy", "-o", "run", "--", marked / "nvtx",
              "sleep", "+a", *["sleep"] * 15, "-a", "sleep", before=machine.before)
    report = metrihost.report()
    watts = report["energy"]["joules"] / report["seconds"]
    region = tree(report)["a"]
    assert watts > 0 and region["joules"] == pytest.approx(watts * region["seconds"], rel=0.2)


def test_a_tree_in_a_path_with_spaces_works(metrihost, marked, folder):
    moved = Metrihost(folder / "a b:c", folder)
    for part in ("bin", "lib"):
        shutil.copytree(metrihost.prefix / part, moved.prefix / part, symlinks=True,
                        ignore=shutil.ignore_patterns("*.a", "python*"))
    report = moved.record("--markers", "-e", "task-clock", "--", "sh", "-c",
                          f"{marked}/likwid +a -a; {marked}/nvtx +b -b")
    assert calls(report) == {"a": 1, "b": 1}


def test_a_run_suggests_the_option_only_where_it_is_of_use(metrihost, marked):
    def suggestions(name, *words):
        return re.findall(r"\S+ uses .*--markers", metrihost("run", "-o", name, *words).stderr)
    assert suggestions("a", "--", marked / "likwid") \
        == ["likwid uses LIKWID's markers; add --markers"]
    assert calls(metrihost.report("a")) == {}
    assert suggestions("b", "--markers", "--", marked / "likwid") == []
    assert suggestions("c", "--", marked / "gptl") == suggestions("d", "--", "true") == []


def test_what_cannot_be_entered_is_refused(metrihost):
    assert "needs a command" in metrihost("run", "--markers", "-a", "--duration", "1ms",
                                          status=125).stderr
    assert "statically linked" in metrihost("run", "--markers", "--", "/sbin/ldconfig", "-V",
                                            status=125).stderr


def test_compare_takes_markers(metrihost, marked):
    commands = [f"{marked}/{tool} +a sleep -a" for tool in ("likwid", "nvtx")]
    done = metrihost("compare", "--markers", "--region", "a", "--runs", "2", "--json",
                     "-o", "compared", *commands)
    assert json.loads(done.stdout)["region"] == "a"
    runs = list(metrihost.folder.rglob("traces.otf2"))
    assert len(runs) >= 4 and all(calls(metrihost.report(run.parent)) == {"a": 1} for run in runs)
