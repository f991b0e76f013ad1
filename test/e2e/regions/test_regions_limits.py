"""Regions under a limit on address space, and in PID namespaces."""
import pytest

from harness import IS_ROOT, SANITIZE, totals
from region_traces import calls, complaints, timeline

OWN_PIDS = "unshare --pid --fork" + ("" if IS_ROOT else " --map-root-user")


@pytest.mark.skipif(bool(SANITIZE), reason="a sanitizer takes terabytes of address space")
@pytest.mark.parametrize("script, count", [
    ("2000( thread( +work -work ) )", 2000),
    ("100( daemon( +work -work sleep=9 ) ) sleep=0.5", 100),
])
def test_threads_keep_their_calls_under_a_limit_on_address_space(metrihost, script, count):
    report = metrihost.record(
        "--", metrihost.target("marked"), *script.split(), env={"MALLOC_ARENA_MAX": 1},
        before=["prlimit", f"--as={500 << 20}", f"--stack={1 << 20}"])
    assert (calls(report), report["complete"]) == ({"work": count}, True)


def test_a_table_grows_under_open_calls(metrihost):
    script = "+a +b 3000( +n%d -n%d ) count=items=5 -b count=more=7 -a"
    report = metrihost.record("--", metrihost.target("marked"), *script.split())
    assert (len(calls(report)), set(calls(report).values()), complaints(report)) == (3002, {1}, [])
    assert [(region["totals"]["items"], region["totals"]["more"])
            for region in report["regions"][:2]] == [(5, 7), (5, 0)]


@pytest.mark.parametrize("options", ["", "--mount-proc"])
def test_children_in_pid_namespaces_stay_apart(metrihost, folder, options):
    child = f"{OWN_PIDS} {options} {metrihost.target('marked')} '{{0}}(' +a count=items=1 " \
            "'thread(' +b -b ')' sleep=0.002 -a ')'"
    report = metrihost.record("--", "sh", "-c", f"{child.format(30)} & {child.format(50)}; wait")
    assert (calls(report), totals(report)["items"]) == ({"a": 80, "b": 80}, 80)
    assert len({call.location.group for call in timeline(folder / "run")}) == 2


def test_threads_in_a_pid_namespace_have_the_recorders_ids(metrihost):
    script = "+a count=items=1 -a thread( +b count=items=1 -b )"
    report = metrihost.record("--per-thread", "-e", "task-clock", "--", *OWN_PIDS.split(),
                              metrihost.target("marked"), *script.split())
    counting = [thread for thread in report["threads"] if "items" in thread["totals"]]
    assert len(counting) == 2 and len({thread["pid"] for thread in counting}) == 1
    # perf reports a thread from outside. Both have met in one.
    assert len(report["threads"]) == 3 and min(thread["tid"] for thread in counting) > 2


def test_marks_in_pid_namespaces_stay_apart(metrihost, folder):
    mark = f"{metrihost.path} mark"
    (folder / "job").write_text(f"{mark} begin $1; touch $1\n"
                                "until [ -e a -a -e b ]; do sleep 0.01; done\n"
                                f"{mark} end $1; true\n")
    child = f"{OWN_PIDS} --mount-proc sh job"
    report = metrihost.record("--", "sh", "-c", f"{child} a & {child} b; wait")
    assert (calls(report), complaints(report)) == ({"a": 1, "b": 1}, [])
