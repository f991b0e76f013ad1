"""--meter and --energy-from."""
import contextlib
import os
import pty
import signal
import sys
import threading

import pytest

import machines
import wall_meter
from energy_checks import assert_total, domains
from harness import AS_USER, metrics, problems, state_of, totals, wait_until

LOAD = wall_meter.load((60, 0.4), (75, 0.7), (60, 0.4))
STEADY = "exec:while echo 100; do sleep 0.02; done"


def meter_command(metrihost, style):
    return f"exec:{sys.executable} -S {wall_meter.__file__} {metrihost.folder} {style}"


@contextlib.contextmanager
def printing(metrihost, style, write):
    done = threading.Event()

    def work():
        for reading in wall_meter.readings(metrihost.folder, style):
            write(reading + "\n")
            if done.is_set():
                return
    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def assert_measures_the_load(metrihost, meter):
    report = metrihost.record("-e", "task-clock", "--meter", meter, "--energy-from", "wall",
                              "--", *LOAD)
    assert report["energy"]["joules"] == pytest.approx(
        wall_meter.true_joules(metrihost.folder, report["seconds"]), rel=0.01)
    assert not report["problems"]


@pytest.mark.parametrize("spec, style", [("W@Instantaneous", "ipmi"), ("Wh", "plug")])
def test_a_command_gives_the_true_joules(metrihost, spec, style):
    assert_measures_the_load(metrihost, f"wall:{spec}={meter_command(metrihost, style)}")


@pytest.mark.parametrize("mode", ["w", "a"])
def test_a_file_that_is_rewritten_or_grows_gives_the_true_joules(metrihost, mode):
    def write(line):
        with open(metrihost.folder / "watts", mode) as file:
            file.write(line)
    write("40\n")
    with printing(metrihost, "plain", write):
        assert_measures_the_load(metrihost, "wall:W=file:watts")


def test_a_serial_port_gives_the_true_joules(metrihost):
    ours, theirs = pty.openpty()
    with open(ours, "wb", 0) as cable, open(theirs, "rb"):
        with printing(metrihost, "serial", lambda line: cable.write(line.encode())):
            assert_measures_the_load(metrihost, f"wall:W=serial:{os.ttyname(theirs)}@9600")


def test_a_meter_stands_apart_unless_chosen_or_alone(metrihost):
    (metrihost.folder / "watts").write_text("100000\n")
    machine = machines.server(metrihost, sockets=1)
    work = ["--meter", "wall:mW=file:watts", "--",
            *machine.consume({"package-0": 20, "package-0/dram": 2}, 0.1)]
    report = metrihost.record(*work, before=machine.before)
    assert_total(report, 22)
    assert not domains(report)["wall/energy"][1]
    assert metrics(report)["wall"]["mean"] == pytest.approx(100)
    assert "task-clock" in totals(report) or "cpu-time" in totals(report)

    report = metrihost.record("--energy-from", "wall,package-*", *work, before=machine.before,
                              output="chosen")
    assert_total(report, 20 + domains(report)["wall/energy"][0])

    report = metrihost.record("-e", "energy", *work[:3], "sleep", "0.1", output="alone",
                              before=[*machines.Machine(metrihost).before, *AS_USER])
    assert report["energy"]["mean_watts"] == pytest.approx(100, rel=0.01)
    assert not report["energy"]["partial"]


def test_a_sensor_in_watts_can_be_the_total(metrihost):
    machine = machines.Machine(metrihost)
    machine.hwmon("ina226", power1_input=7 * 10**6)
    report = metrihost.record("--energy-from", "ina226/power1", "--", "sleep", "0.2",
                              before=machine.before)
    assert report["energy"]["joules"] == pytest.approx(7 * report["seconds"], rel=1e-3)


def test_broken_meters_cost_only_themselves(metrihost):
    once = "exec:mkdir {} 2>/dev/null || {{ echo gone >&2; exit 1; }}; "
    some = "for i in 1 2 3 4 5; do echo {}; sleep 0.02; done"
    broken = {
        "stalls:W": "exec:" + some.format(50) + "; sleep 600",
        "dies:W": once.format("dies") + some.format(50),
        "babbles:W": "exec:echo error 42; head -c 3000 /dev/urandom | tr -d 0-9",
        "wild:W": "exec:while echo 50; do sleep 0.03; echo 4294967295; sleep 0.03; done",
        "falls:J": "exec:i=999; while echo $((i -= 1)); do sleep 0.05; done",
    }
    options = [f"--meter={spec}={source}" for spec, source in broken.items()]
    report = metrihost.record("-e", "task-clock", f"--meter=good:W={STEADY}", *options,
                              "--energy-from", "good", "--", "sleep", "2")
    found = metrics(report)
    assert report["energy"]["mean_watts"] == pytest.approx(100, rel=0.01)
    assert "no reading after" in found["stalls/energy"]["partial"]
    assert "status 1: gone" in found["dies/energy"]["partial"]
    assert "no number" in found["babbles/energy"]["invalid"]
    assert "fell" in found["falls"]["invalid"]
    assert found["wild"]["max"] == 50 and "impossible" in problems(report, "warning")[0]


def test_a_meters_work_is_not_the_commands(metrihost):
    busy = "exec:sh -c 'echo 1; while :; do :; done' | cat"
    report = metrihost.record("-e", "user-time", f"--meter=busy:W={busy}", "--", "sleep", "0.3")
    assert totals(report)["user-time"] < 0.03


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
def test_a_meters_command_ends_with_the_recorder(metrihost, end):
    pid = metrihost.folder / "pid"
    meter = "m:W=exec:sleep 600 & echo $! > pid; echo 1; wait"
    with metrihost.start("run", "-p", os.getpid(), "-e", "user-time", "--meter", meter) as recorder:
        wait_until(lambda: pid.exists() and pid.read_text())
        recorder.send_signal(end)
    wait_until(lambda: state_of(int(pid.read_text())) is None)


def test_a_job_reads_a_meter_once_on_each_node(metrihost):
    ranks = [metrihost.start(
        "run", "-q", "-o", "job", "-e", "task-clock", "--energy-from", "wall",
        "--meter", f"wall:W=exec:echo >> starts; {STEADY[5:]}", "--", "sh", "-c",
        f"touch up{rank}; until [ -e up0 -a -e up1 ]; do sleep 0.02; done; sleep 0.2",
        env={"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": 2}) for rank in range(2)]
    assert [(rank.communicate()[1], rank.returncode) for rank in ranks] == [("", 0)] * 2
    assert (metrihost.folder / "starts").read_text() == "\n"
    assert metrihost.report("job")["energy"]["mean_watts"] == pytest.approx(100, rel=0.01)


@pytest.mark.parametrize("options, words", [
    (["--meter", "wall=file:x"], "lacks a unit"),
    (["--meter", "energy:W=file:x"], "names the total"),
    (["--meter", "wall:W=http://x"], "=exec:COMMAND"),
    (["--meter", "wall:W=file:absent"], "cannot read absent"),
    (["--meter", "wall:W=serial:/dev/null@7"], "baud"),
    (["--meter", "wall:W=exec:no-such-tool"], "no-such-tool: not found"),
    (["--meter", "a:W=exec:true", "--meter", "a:J=exec:true"], "two meters"),
    (["--energy-from", "wal"], "'wal'"),
])
def test_a_mistake_stops_the_run_before_it_starts(metrihost, options, words):
    assert words in metrihost("run", *options, "--", "touch", "started", status=125).stderr
    assert not (metrihost.folder / "started").exists()
