"""A source that is slow or stuck costs only itself, and a signal ends every wait for one."""
import json
import shutil
import signal

import pytest

from harness import (AS_USER, SANITIZE, Metrihost, assert_valid, metrics, problems, totals,
                     wait_until)

TIMEOUT = ["--plugin-timeout", "0.7s"]
SET_UP = ["get_info", "initialize", "get_event_info", "add_counter", "start"]
MEASURING = ["begin", "first", "tick", "last", "end"]


@pytest.fixture(scope="module")
def prefix_with_laggards(prefix):
    copy = prefix / "with-laggards"
    for part in "bin", "lib", "share":
        shutil.copytree(prefix / part, copy / part, symlinks=True)
    (copy / "fixtures").symlink_to(prefix / "fixtures")
    for source in "rapl", "hwmon":
        shutil.copy(prefix / "fixtures/plugins/liblaggard.so",
                    copy / f"lib/metrihost/libmetrihost_{source}.so")
    yield copy
    shutil.rmtree(copy)


@pytest.fixture
def metrihost(prefix_with_laggards, folder):
    return Metrihost(prefix_with_laggards, folder)


def foreign(metrihost):
    return ["--plugin", f"{metrihost.plugin('laggard')}=laggard-clock"]


def assert_covers_the_run(report, name):
    """Its readings are as far apart as the run is long: not by the 0.7 s that another took more."""
    metric = metrics(report)[name]
    assert metric["total"] == pytest.approx(report["seconds"], abs=0.3)
    assert metric["samples"] > 2 and not metric["partial"] and not metric["invalid"]


@pytest.mark.parametrize("call", SET_UP[1:] + MEASURING + ["finalize"])
def test_a_call_that_never_returns_costs_its_source_alone(metrihost, call):
    report = metrihost.record(*TIMEOUT, "sleep", "0.1", env={"LAGGARD_rapl": call}, before=AS_USER,
                              status=125 if call in MEASURING else 0)
    assert 0.1 < report["seconds"] < 0.7
    assert_covers_the_run(report, "hwmon-clock")
    assert totals(report)["page-faults"] > 0
    told, = problems(report, "loss" if call in MEASURING else "warning")
    assert "hung for 0.7 s" in told
    if call in ("tick", "last"):
        stuck = metrics(report)["rapl-clock"]
        assert stuck["partial"] or stuck["invalid"]


@pytest.mark.parametrize("call", SET_UP)
def test_a_stuck_source_that_was_asked_for_is_a_loss(metrihost, call):
    report = metrihost.record(*TIMEOUT, "-e", "rapl-clock,hwmon-clock", "sleep", "0.1",
                              env={"LAGGARD_rapl": call}, status=125)
    assert_covers_the_run(report, "hwmon-clock")
    assert "its metrics are left out" in problems(report, "loss")[0]


def test_a_stuck_source_that_is_not_needed_is_not_started(metrihost):
    metrihost.record("-e", "user-time", "true", env={"LAGGARD_rapl": "initialize"})
    assert not (metrihost.folder / "rapl-waits").exists()


@pytest.mark.parametrize("call", ["begin", "first", "last", "end"])
@pytest.mark.parametrize("slow", ["rapl", "hwmon", "laggard"])
def test_a_slow_source_does_not_stretch_the_others(metrihost, slow, call):
    report = metrihost.record("-e", "rapl-clock,hwmon-clock", *foreign(metrihost), "sleep", "0.1",
                              env={f"LAGGARD_{slow}": f"{call}:700"})
    assert report["seconds"] < 0.7
    for other in {"rapl", "hwmon", "laggard"} - {slow}:
        assert_covers_the_run(report, f"{other}-clock")


def test_a_tick_that_returns_after_the_time_out_loses_nothing(metrihost):
    report = metrihost.record(*TIMEOUT, "sleep", "1.5", env={"LAGGARD_rapl": "tick:1100"})
    assert_covers_the_run(report, "rapl-clock")


def test_a_source_that_wakes_after_it_was_given_up_harms_nothing(metrihost):
    report = metrihost.record(*TIMEOUT, "sleep", "0.8", env={"LAGGARD_rapl": "first:1200"},
                              status=125)
    assert_covers_the_run(report, "hwmon-clock")


@pytest.mark.skipif(bool(SANITIZE), reason="the sanitizer needs the destructors")
def test_a_librarys_destructor_cannot_hang_the_exit(metrihost):
    report = metrihost.record("true", env={"LAGGARD_hwmon": "destructor"})
    assert "hwmon-clock" in totals(report)


@pytest.mark.parametrize("call", ["initialize", "list"])
def test_list_goes_on_without_a_stuck_source(metrihost, call):
    listed = json.loads(metrihost("list", "--json", *TIMEOUT, env={"LAGGARD_rapl": call}).stdout)
    rows = {row["name"]: row for row in listed["metrics"]}
    assert rows["hwmon-clock"]["available"]
    assert "hung for 0.7 s" in rows["rapl:*"]["why_not"]


def start_stuck(metrihost, stuck, call, *command):
    return metrihost.start("run", "-o", "run", "--plugin-timeout", "0", "-e",
                           "rapl-clock,hwmon-clock", *foreign(metrihost), *command,
                           env={f"LAGGARD_{stuck}": call})


@pytest.mark.parametrize("stuck, call, number", [
    ("rapl", "initialize", signal.SIGINT), ("rapl", "first", signal.SIGTERM),
    ("laggard", "initialize", signal.SIGTERM), ("laggard", "first", signal.SIGINT)])
def test_a_signal_ends_a_stuck_set_up(metrihost, stuck, call, number):
    with start_stuck(metrihost, stuck, call, "touch", "ran") as process:
        assert f"waiting for the {stuck} plugin" in process.stderr.readline()
        process.send_signal(number)
        assert process.wait(30) == -number
        assert "interrupted" in process.stderr.read()
    assert not (metrihost.folder / "ran").exists() and not (metrihost.folder / "run").exists()


@pytest.mark.parametrize("stuck, call",
                         [("rapl", "last"), ("rapl", "finalize"), ("laggard", "end")])
def test_a_signal_ends_a_stuck_end_and_the_run_is_kept(metrihost, stuck, call):
    with start_stuck(metrihost, stuck, call, "sleep", "0.1") as process:
        assert f"waiting for the {stuck} plugin" in process.stderr.readline()
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
    assert_valid(metrihost.folder / "run")
    assert_covers_the_run(metrihost.report(), "hwmon-clock")


def test_the_signal_that_ends_the_command_also_ends_the_wait(metrihost):
    with start_stuck(metrihost, "rapl", "tick", "sleep", "100") as process:
        wait_until((metrihost.folder / "rapl-waits").exists)
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
    assert "hung" in problems(metrihost.report(), "loss")[0]


def test_a_signal_that_is_ignored_ends_no_wait(metrihost):
    with metrihost.start("run", "-o", "run", "true", before=["nohup"],
                         env={"LAGGARD_rapl": "start:1500"}) as process:
        wait_until((metrihost.folder / "rapl-waits").exists)
        process.send_signal(signal.SIGHUP)
        assert process.wait(30) == 0
    assert "rapl-clock" in totals(metrihost.report())


@pytest.mark.parametrize("seconds", [0, 0.3])
def test_slow_files_do_not_pass_for_the_commands_time(metrihost, seconds):
    """The second command ends during the first periodic write."""
    report = metrihost.record("sleep", seconds, env={"LD_PRELOAD": metrihost.mock("slow_files"),
                                                     "SLOW_FILES_MS": 500})
    assert report["seconds"] < seconds + 0.3
    assert totals(report)["rapl-clock"] < seconds + 0.3


def test_a_signal_ends_a_write_that_never_returns(metrihost):
    with metrihost.start("run", "-o", "run", "touch", "ran",
                         env={"LD_PRELOAD": metrihost.mock("slow_files"),
                              "SLOW_FILES_MS": 1000000}) as process:
        wait_until((metrihost.folder / "run/journal").exists)
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
    assert not (metrihost.folder / "ran").exists()


@pytest.mark.parametrize("call", ["initialize", "first", "last"])
def test_a_source_that_is_stuck_in_a_nodes_recorder_costs_itself_alone(metrihost, call):
    ranks = [metrihost.start("run", "-o", "run", *TIMEOUT, "sleep", "0.1",
                             env={"METRIHOST_RANK": rank, "METRIHOST_RANKS": 2,
                                  "METRIHOST_RANKS_ON_NODE": 2, "LAGGARD_rapl": call})
             for rank in range(2)]
    printed = "".join(rank.communicate(timeout=60)[1] for rank in ranks)
    assert "hung for 0.7 s" in printed
    assert metrihost.report("run/rank-0")["seconds"] < 0.7
    node, = (metrihost.folder / "run").glob("node-*")
    assert_covers_the_run(metrihost.report(node), "hwmon-clock")


@pytest.mark.parametrize("call", ["initialize", "last"])
def test_a_comparison_goes_on_without_a_stuck_source(metrihost, call):
    printed = metrihost("compare", "-r", "2", "-w", "0", "--plugin-timeout", "0.3s", "true",
                        "sleep 0.05", env={"LAGGARD_rapl": call}, status=None).stdout
    assert "true (2 runs)" in printed and "hung for 0.3 s" in printed
