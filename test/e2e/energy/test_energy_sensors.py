"""A sensor that is slow, lost or lying costs only itself; and the plugins under other hosts."""
import glob
import os
import re
import shlex
import shutil
import signal
import subprocess
import time

import pytest

import machines
from energy_checks import (assert_total, domains, marks, measure, needs_another_user, refusal,
                           stored)
from harness import AS_USER, metrics, problems, read_samples
from machines import INTEL_RANGE
from meter_host import MeterHost

GPU_IS_LOST = -15


@pytest.fixture
def machine(metrihost):
    machine = machines.Machine(metrihost)
    machine.environment["LD_PRELOAD"] = metrihost.mock("slow_sensors")
    return machine


def put(file, value):
    """A line of shell that no reader sees half done."""
    return f"echo {value} >{file}.new; mv {file}.new {file}"


def run(machine, events, *lines, options=()):
    return machine.metrihost.record("-e", events, *options, "--", "sh", "-c", "\n".join(lines),
                                    before=machine.before)


def reads(sensor):
    return len(sensor.with_name(f"{sensor.name}.reads").read_text())


def slow_down(sensor, milliseconds):
    sensor.with_name(f"{sensor.name}.delay").write_text(str(milliseconds))
    return sensor


def test_sensors_that_do_not_answer_delay_neither_another_nor_the_run(machine):
    cpu = machine.hwmon("k10temp", temp1_input=50000) / "temp1_input"
    for _ in range(4):
        slow_down(machine.hwmon("w1_slave_temp", temp1_input=21000) / "temp1_input", 3600_000)
    found = metrics(run(machine, "temperature", put(cpu, 90000), "sleep 0.4", put(cpu, 50000)))
    assert found["k10temp/temp1"]["max"] == 90 and not found["k10temp/temp1"]["partial"]
    assert "did not answer" in found["w1_slave_temp-0/temp1"]["invalid"]


def test_a_slow_sensors_first_answer_counts(machine):
    slow = slow_down(machine.hwmon("w1", temp1_input=21000) / "temp1_input", 600)
    level = metrics(run(machine, "temperature",
                        f"until grep -q '\\.\\.' {slow}.reads; do sleep 0.02; done"))["w1/temp1"]
    assert level["mean"] == 21 and not level["partial"]


def test_a_slow_meters_energy_covers_the_whole_run(machine):
    slow_down(machine.hwmon("ina226", power1_input=100 * 10**6) / "power1_input", 400)
    report = run(machine, "joules", "sleep 0.7")
    [(joules, _)] = domains(report).values()
    assert joules >= 100 * report["seconds"] and report["energy"]["domains"][0]["mean_watts"] == (
        pytest.approx(100, rel=0.01))
    assert list(marks(machine, "ina226/power1/energy")) == ["estimate"]


def test_each_kind_of_sensor_has_a_least_period(machine):
    machine.cpu(0, khz=2400000)
    drives = [machine.hwmon(chip, temp1_input=30000) / "temp1_input"
              for chip in ("nvme", "drivetemp")]
    others = [machine.hwmon("coretemp", temp1_input=50000) / "temp1_input",
              machine.sys / "devices/system/cpu/cpu0/cpufreq/scaling_cur_freq"]
    began = time.monotonic()
    run(machine, "temperature,frequency", "sleep 0.5", options=["-i", "1ms"])
    seconds = time.monotonic() - began
    probe_first_and_last = 3
    assert all(reads(drive) <= probe_first_and_last + seconds / 5 for drive in drives)
    assert all(probe_first_and_last < reads(other) <= probe_first_and_last + seconds * 10
               for other in others)


def test_a_counter_of_unknown_pace_is_read_closely_at_any_interval(machine):
    machine.counters["card"] = machine.hwmon("aem2", energy1_input=0) / "energy1_input"
    run(machine, "joules", shlex.join(machine.consume({"card": 5}, 0.6)), options=["-i", "1h"])
    assert len(read_samples(machine.metrihost.folder / "run")["aem2/energy1"]) > 3


@pytest.mark.parametrize("file, event", [("power_mw", "gpu0/power"), ("sampled_mw", "gpu0/power"),
                                         ("celsius", "gpu0/temperature")])
def test_the_level_of_a_lost_gpu_is_partial(machine, file, event):
    run(machine, event, put(machine.gpu(**{file: 75}) / file, GPU_IS_LOST))
    assert "GPU is lost" in marks(machine, event)["partial"]


def test_a_level_that_was_unreadable_for_a_while_is_partial(machine):
    sensor = machine.hwmon("lm75", temp1_input=30000) / "temp1_input"
    run(machine, "temperature", put(sensor, "N/A"), "sleep 0.7", put(sensor, 30000))
    assert "no number" in marks(machine, "lm75/temp1")["partial"]


def test_a_gpu_that_hangs_costs_no_other(metrihost):
    node = machines.server(metrihost, sockets=1, dram=False)
    node.gpu()
    node.gpu()
    report = run(node, "energy", put(node.counters["gpu0"], "hang"),
                 shlex.join(node.consume({"package-0": 1, "gpu1": 4})))
    assert domains(report)["gpu1"] == (4, True) and "partial" not in marks(node, "gpu1")
    assert "did not answer" in marks(node, "gpu0")["invalid"]


def test_implausible_power_is_in_no_level_and_no_integral(machine):
    power = machine.gpu(energy_uj=None) / "power_mw"
    report = run(machine, "gpu0,gpu0/power", "sleep 0.4", put(power, 3700000000), "sleep 0.25",
                 put(power, 75000), "sleep 0.5")
    assert metrics(report)["gpu0/power"]["max"] == 75
    assert "3700000 W" in marks(machine, "gpu0/power")["partial"]
    assert report["energy"]["domains"][0]["mean_watts"] == pytest.approx(75, rel=0.01)
    assert "3700000 W" in "".join(problems(report, "warning"))


def test_power_that_is_mostly_implausible_gives_no_energy(machine):
    power = machine.gpu(energy_uj=None) / "power_mw"
    report = run(machine, "energy", put(power, 3700000000), "sleep 0.9", put(power, 75000))
    assert not report["energy"]["valid"] and "implausible" in marks(machine)["invalid"]


def test_an_implausible_temperature_is_no_maximum(machine):
    sensor = machine.hwmon("amdgpu", temp1_input=40000) / "temp1_input"
    level = metrics(run(machine, "temperature", put(sensor, 511000)))["amdgpu/temp1"]
    assert level["max"] == 40 and "511 degC" in level["partial"]


def test_a_meter_that_always_reads_zero_is_not_zero_joules(machine):
    machine.hwmon("power_meter", power1_average=0)
    assert not measure(machine, {})["energy"]["valid"]


def test_slow_rapl_is_noticed_whatever_the_interval(metrihost):
    node = machines.server(metrihost, sockets=1, dram=False)
    run(node, "energy", "sleep 0.3", put(node.counters["package-0"], 101000000),
        options=["-i", "1h"])
    assert "moved only once" in marks(node)["estimate"]


@needs_another_user
@pytest.mark.parametrize("before_wrap_uj", [100 * 10**6, 2 * INTEL_RANGE // 3])
def test_the_tpmi_pmus_fall_by_a_range_is_a_wrap(metrihost, before_wrap_uj):
    node = machines.server(metrihost, sockets=1, dram=False, model=0xAD)
    node.counters["package-0"].chmod(0o400)
    node.cpu(0)
    node.pmu([0], ["energy-pkg"])
    step_uj, kernels_wrap_uj = 12 * 10**9, 262143 * 10**6
    used = range(0, 3 * INTEL_RANGE, step_uj)
    with MeterHost(node, before=AS_USER) as host:
        host.replay(({"energy-pkg@0": uj - kernels_wrap_uj * (
            (uj - before_wrap_uj) // kernels_wrap_uj + 1)} for uj in used), seconds=30)
    assert (host.total_uj, host.marks) == (pytest.approx(used[-1], abs=10**6), {})


@needs_another_user
def test_the_remedy_with_sudo_works_outside_sudos_path(metrihost):
    node = machines.server(metrihost, sockets=1, dram=False)
    node.counters["package-0"].chmod(0o400)
    home = metrihost.folder / "my home"
    for part in "bin", "lib":
        shutil.copytree(metrihost.prefix / part, home / part)
    metrihost = node.metrihost = type(metrihost)(home, metrihost.folder)
    remedy = re.findall("`sudo (.*?)`", refusal(node, user=AS_USER))[-1]
    done = subprocess.run([*node.before, "env", "USER=nobody", "PATH=/usr/bin:/bin", "sh", "-c",
                           f"{remedy} -o run -e energy id -un"], cwd=metrihost.folder,
                          capture_output=True, text=True)
    assert done.stdout == "nobody\n" and stored(node)[0]["rapl.route"] == "powercap"


def test_with_an_interval_rapl_samples_by_itself(metrihost):
    node = machines.server(metrihost)
    interval = ["env", "SCOREP_METRIC_METRIHOST_RAPL_INTERVAL=5ms"]
    with MeterHost(node, connected=False, before=interval) as host:
        host.send("begin")
        node.advance(dict.fromkeys(node.counters, 5), 0.2)
        host.send("end", "get")
    assert host.used_uj("energy") == 20 * 10**6 and len(host.values["energy"]) > 3
    assert_total(measure(node, dict.fromkeys(node.counters, 5), user=interval), 20)


def test_hwmon_samples_by_itself_under_another_host(machine):
    machine.hwmon("k10temp", temp1_input=50000)
    with MeterHost(machine, "hwmon", "temperature", connected=False) as host:
        host.send("begin", "end", "get")
    assert host.values == {"k10temp/temp1": [50000, 50000]}


@pytest.mark.parametrize("while_joining", [False, True])
def test_a_signal_ends_the_wait_for_a_stuck_node_recorder(metrihost, while_joining):
    node = machines.server(metrihost, sockets=1, dram=False)

    def start(rank):
        return metrihost.start("run", "-o", "job", "--", "sh", "-c", "echo; exec cat",
                               before=node.before, stdin=subprocess.PIPE,
                               env={"METRIHOST_RANK": rank, "METRIHOST_RANKS": 2,
                                    "METRIHOST_RANKS_ON_NODE": 1})

    first = start(int(while_joining))
    first.stdout.readline()
    [journal] = metrihost.folder.glob("job/node-*/journal")
    # By inode, since in a chroot the link shows another path.
    holders = subprocess.run(["find", "-L", *glob.glob("/proc/[0-9]*/fd"), "-maxdepth", "1",
                              "-samefile", journal], capture_output=True, text=True).stdout
    recorder = int(holders.split("/")[2])
    os.kill(recorder, signal.SIGSTOP)
    try:
        waiting = start(0) if while_joining else first
        waiting.stdin.close()
        assert "waiting for the node's recorder" in waiting.stderr.readline()
        waiting.terminate()
        assert waiting.wait(timeout=30) == -signal.SIGTERM
    finally:
        os.kill(recorder, signal.SIGKILL)
        first.kill()
        first.wait()
