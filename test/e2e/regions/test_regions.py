"""The region library, through test/fixtures/targets/marked.c."""
import collections
import shlex
import subprocess

import otf2
import pytest
from pytest import approx

import machines
from harness import AS_USER, IS_ROOT, SANITIZE, assert_valid, metrics, read_samples
from region_traces import calls, complaints, timeline, tree


@pytest.fixture
def record(metrihost, folder):
    """Runs a script of `marked`. The report gets what that printed, as "printed"."""
    def run(script, *options, **more):
        done = metrihost("run", "-q", "-o", "run", *options, "--", metrihost.target("marked"),
                         *shlex.split(script), **more)
        assert_valid(folder / "run")
        return {**metrihost.report(), "printed": done.stdout.split()}
    return run


def test_without_metrihost_nothing_happens(metrihost):
    script = "+a -b +null begin-handle=c count=d=1 meta=e=f reset query=a current active"
    done = subprocess.run([metrihost.target("marked"), *script.split()], capture_output=True,
                          text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split() == ["0", "0.000000000", "none", "0"]


def test_nesting_recursion_and_several_parents(record, folder):
    report = record("+main 3( +a +io -io +a +a -a -a -a ) +io sleep=0.01 -io -main",
                    before=AS_USER)
    assert calls(report) == {"main": 1, "main/a": 3, "main/a/io": 3, "main/a/a": 3,
                             "main/a/a/a": 3, "main/io": 1}
    assert (report["printed"], complaints(report)) == ([], [])
    spans = collections.defaultdict(list)
    for call in timeline(folder / "run"):
        spans[call.path].append((call.end - call.begin) / 1e9)
    for path, region in tree(report).items():
        assert [region[key] for key in ("seconds", "min_seconds", "max_seconds")] == approx(
            [sum(spans[path]), min(spans[path]), max(spans[path])], abs=1e-12)
    assert 0 < tree(report)["main"]["overhead_seconds"] < 0.01


def test_a_name_is_its_text(record):
    # One buffer holds them all. They differ only in length, or in one byte at any place.
    names = ["x" * length for length in range(1, 41)] + ["größe", "x" * 1024]
    names += ["x" * at + "y" + "x" * (length - at - 1) for length in (3, 7, 16, 17, 40)
              for at in range(length)]
    report = record("2( " + " ".join(f"+{name} -{name}" for name in names) + " )")
    assert calls(report) == dict.fromkeys(names, 2)


def test_handles_and_names_mix(record):
    report = record("begin-handle=a -a +a end-handle=a thread( begin-handle=a end-handle=a )")
    assert (calls(report), report["printed"]) == ({"a": 3}, [])


def test_kinds_attributes_and_metadata(record, folder):
    report = record("meta=grid=old meta=grid=64 phase=setup int=n=-7 -setup double=tol=0.5 "
                    "string=method=cg 2( pass=step +inner -inner -step unset=n ) "
                    "int=iteration=9 int=tol=3 pass=step -step")
    assert [region["kind"] for region in report["regions"]] == ["phase", "loop", "region"]
    assert "64" in str(report["facts"]) and "old" not in str(report["facts"]["meta.grid"])
    found = timeline(folder / "run")
    both = {"tol": 0.5, "method": "cg"}
    assert [call.attributes for call in found] == [
        {}, {**both, "n": -7, "iteration": 0}, {**both, "n": -7}, {**both, "iteration": 1}, both,
        {**both, "tol": 3, "iteration": 0}]
    assert found[0].region.region_flags == otf2.RegionFlag.PHASE
    assert found[1].region.region_role == otf2.RegionRole.LOOP


def test_a_hot_loop_stays_in_the_tree_and_off_the_disk(record, folder):
    report = record("+main 1000000( +tiny -tiny ) +tiny sleep=0.02 -tiny +tiny +rare -rare -tiny "
                    "-main")
    assert calls(report) == {"main": 1, "main/tiny": 1000002, "main/tiny/rare": 1}
    found = timeline(folder / "run")
    tiny = [call for call in found if call.path == "main/tiny"]
    assert 5000 <= len(tiny) < 20000
    assert tree(report)["main/tiny"]["untraced"] == 1000002 - len(tiny)
    # A long call and the parent of a rare one are there all the same.
    assert tiny[-2].end - tiny[-2].begin >= 20e6
    assert found[-1].path == "main/tiny/rare"


def test_many_hot_names(record, folder):
    report = record("100( 10000( +k%d -k%d ) )")
    assert calls(report) == {f"k{i}": 100 for i in range(10000)}
    assert sum(region["untraced"] for region in report["regions"]) > 900000


def test_hot_loops_in_many_short_threads(record):
    hot, = record("200( thread( 5000( +a -a ) ) )")["regions"]
    assert hot["calls"] == 1000000 and hot["untraced"] > 200000


def test_own_metrics_are_exact_even_of_a_thread_that_never_ends(record, folder):
    report = record("daemon( +work 100000( count=cells=2 ) -work say=done sleep=100 ) "
                    "+a count=cells=1.5 gauge=level=3 +b count=cells=1 gauge=level=5 -b -a "
                    "gauge=cells=1 count=cells=nan 100( sleep=0.005 )")
    assert report["printed"].count("done") == 1
    assert {"EINVAL", "EDOM"} <= set(report["printed"])
    cells, level = metrics(report)["cells"], metrics(report)["level"]
    assert (cells["total"], cells["unit"], level["min"], level["max"]) == (200002.5, "things", 3, 5)
    assert {path: region["totals"]["cells"] for path, region in tree(report).items()} == {
        "work": 200000, "a": 2.5, "a/b": 1}
    assert len(read_samples(folder / "run")["cells"]) < 10000


def test_an_own_count_starts_with_the_program(record, folder):
    report = record("sleep=0.3 count=cells=30 thread( count=late=10 ) count=cells=-1")
    assert [metrics(report)[name]["rate"] * report["seconds"]
            for name in ("cells", "late")] == approx([30, 10])
    zero, first = read_samples(folder / "run")["cells"][:2]
    assert first.time - zero.time >= 0.3e9
    assert report["printed"] == ["EDOM"]


def test_an_own_count_goes_on_after_exec_and_fork(record):
    report = record("count=n=1 count=n=2 exec count=n=4 fork( count=n=8 ) count=n=16")
    assert metrics(report)["n"]["total"] == 31


def test_disable_spans_threads_and_keeps_ends_matched(record):
    report = record("disable +a enable +b disable -b thread( +c -c ) enable -a +d -d")
    assert (calls(report), report["printed"]) == ({"b": 1, "d": 1}, [])
    assert tree(report)["d"]["overhead_seconds"] > 0


def test_reset_drops_the_warm_up(record, folder):
    report = record("+main 5( +a count=n=1 -a ) +warm sleep=0.2 -warm reset +a count=n=1 -a -main")
    assert calls(report) == {"main": 1, "main/a": 1}
    assert tree(report)["main"]["seconds"] < report["seconds"] - 0.2
    assert tree(report)["main"]["totals"]["n"] == 1
    assert [call.path for call in timeline(folder / "run")] == ["main", "main/a"]


def test_queries(record):
    report = record("active current +a +a sleep=0.01 -a -a +b +a -a current -b query=a query=z")
    active, outside, inside, count, seconds, *unknown = report["printed"]
    assert (active, outside, inside, count, unknown) == (
        "1", "none", "b", "3", ["0", "0.000000000"])
    assert float(seconds) == approx(tree(report)["a"]["seconds"] + tree(report)["b/a"]["seconds"])


def test_misuse_is_reported(record):
    report = record(f"-never +a +b -a -b +null -null + - +{'x' * 1025} +c -c -x +left "
                    f"string=k={'v' * 256} int==1")
    assert report["printed"] == ["ENOENT", "EPROTO", "ENOENT"] + ["EINVAL"] * 5
    assert {path: region["open"] for path, region in tree(report).items()} == {
        "a": False, "a/b": True, "c": False, "left": True}
    said = "\n".join(complaints(report))
    for text in ("end of 'never' is ignored", "'b' was still open at the end of 'a'",
                 "1 to 1024 bytes", "'left' was still open", "attribute 'k'"):
        assert text in said
    assert report["complete"]


def test_misuse_in_a_loop_is_reported_briefly(record):
    assert len(complaints(record("1000( -x%d )"))) == 8


def test_recursion_past_the_limit(metrihost, record):
    report = record("1500( +r ) 1500( -r ) +after -after")
    assert len(report["regions"]) == 1025 and calls(report)["after"] == 1
    assert ["1024 deep" in text for text in complaints(report)] == [True]


def test_too_many_paths_are_a_loss(metrihost, folder):
    done = metrihost("run", "-q", "-o", "run", "--", metrihost.target("marked"),
                     *"70000( +n%d -n%d )".split(), status=125)
    assert "65,000 call paths" in done.stderr and "ENOENT" not in done.stdout


@pytest.mark.parametrize("options, expected", [
    (["--region-depth", "2"], ["main", "main/io_read", "main/a[i]"]),
    (["--region-exclude", "io_*, a[i]"], ["main", "main/parse"]),
    (["--region-include", "p*", "--region-include", "io_*", "--region-exclude", "io_read"],
     ["parse"]),
    (["--region-exclude", "main", "--region-depth", "1"], ["io_read", "a[i]"]),
])
def test_filters(record, options, expected):
    report = record("+main +io_read +parse -parse -io_read +a[i] -a[i] -main", *options)
    assert (calls(report), report["printed"]) == (dict.fromkeys(expected, 1), [])


@pytest.mark.parametrize("option", ["--region-depth=0", "--region-depth=2x", "--region-include="])
def test_bad_filters_are_refused(metrihost, option):
    assert "region" in metrihost("run", option, "--", "true", status=125).stderr


def test_a_forked_child_counts_only_its_own_calls(record, folder):
    report = record("+main +a -a fork( +child fork( -child -main ) -child -main ) +a -a -main")
    assert calls(report) == {"main": 1, "main/a": 2, "child": 1}
    assert (report["printed"], complaints(report)) == ([], [])
    assert len({call.location.group for call in timeline(folder / "run")}) == 2


def test_exec_ends_open_calls(record):
    report = record("+a -a +launcher exec +a sleep=0.2 -a")
    assert calls(report) == {"a": 2, "launcher": 1}
    assert tree(report)["launcher"]["open"]
    assert tree(report)["launcher"]["seconds"] < report["seconds"] - 0.2


def test_a_threads_open_call_ends_with_it(record):
    report = record("thread( +short ) sleep=0.3 daemon( +asleep sleep=100 ) sleep=0.3")
    assert tree(report)["short"]["seconds"] < report["seconds"] - 0.6
    assert 0 < tree(report)["asleep"]["seconds"] < report["seconds"] - 0.3


def test_many_short_threads(record):
    assert calls(record("300( thread( +a -a ) )")) == {"a": 300}


def test_signal_handlers_may_mark(record):
    report = record("+handler -handler alarms 300000( +a -a )")
    assert (calls(report)["a"], complaints(report)) == (300000, [])
    assert set(calls(report)) <= {"a", "handler", "a/handler"}


def test_no_descriptor_stays_open(record):
    listing = "'shell=ls /proc/$PPID/fd' say=then"
    assert " ".join(record(f"{listing} +a -a {listing}")["printed"]) == "0 1 2 then 0 1 2 then"


def test_a_limit_on_file_size_costs_the_regions_and_not_the_program(metrihost):
    done = metrihost("run", "-q", "-o", "run", "--", "prlimit", "--fsize=100000",
                     metrihost.target("marked"), "+a", "-a", "say=alive", status=125)
    assert done.stdout == "alive\n" and "ulimit -f" in done.stderr


FAULTING = ("+a touch=3000 thread( +b touch=2000 -b ) -a +none -none "
            "20000( +hot touch=1 -hot ) fork( +child touch=1000 -child )")


def assert_exact_faults(report, name):
    # A few more come from the library's own first use of its memory.
    for path, faults in {"a": 3000, "b": 2000, "none": 0, "hot": 20000, "child": 1000}.items():
        assert faults <= tree(report)[path]["totals"][name] < faults + 400, path
        assert name not in tree(report)[path]["estimates"]
    assert 26000 < metrics(report)[name]["total"] < 40000
    assert tree(report)["hot"]["untraced"] > 0


@pytest.mark.skipif(not IS_ROOT, reason="counting in the kernel needs root")
@pytest.mark.skipif(bool(SANITIZE), reason="the target has no sanitizer runtime")
@pytest.mark.parametrize("options", [[], ["--per-thread"]])
def test_counters_are_read_at_boundaries_on_request(record, options):
    report = record(FAULTING, "-e", "page-faults,rss", "--region-counters", *options)
    assert_exact_faults(report, "page-faults")


def test_counters_are_estimates_by_default(record):
    report = record(FAULTING, "-e", "page-faults", "-i", "200us")
    assert "page-faults" in tree(report)["a"]["estimates"]


@pytest.mark.parametrize("env, options", [({}, []), ({"NOT_STRICT": 1}, ["--region-counters"])])
def test_thread_plugins_are_read_at_boundaries(metrihost, record, folder, env, options):
    report = record(FAULTING, "--plugin", f"{metrihost.plugin('strict_faults')}=faults", *options,
                    env=env)
    assert_exact_faults(report, "faults")
    first = timeline(folder / "run")[0]
    times = {sample.time for sample in read_samples(folder / "run")["faults"]}
    assert {first.begin, first.end} <= times


def test_exact_counters_need_one_that_a_thread_has(metrihost):
    done = metrihost("run", "-e", "rss", "--region-counters", "--", "true", status=125)
    assert "for one thread" in done.stderr


def test_two_phases_get_their_joules(metrihost, record):
    machine = machines.server(metrihost, sockets=1, dram=False)
    low, high = (shlex.quote("shell=" + shlex.join(machine.consume({"package-0": joules}, 0.5)))
                 for joules in (10, 50))
    report = record(f"phase=low {low} -low phase=high {high} -high", "-e", "energy",
                    before=machine.before)
    one_interval = 100 * 0.01 * (1 + report["missed_ticks"])
    assert [region["joules"] for region in report["regions"]] == approx([10, 50], abs=one_interval)
