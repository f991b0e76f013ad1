"""The nvml plugin, against a mock of NVIDIA's library."""
import re
import shlex
import time

import pytest

import machines
from energy_checks import (assert_total, domains, marks, measure, needs_another_user, refusal,
                           stored)
from harness import AS_USER, read_samples
from meter_host import MeterHost

GPU_IS_LOST, VERSION_MISMATCH, DRIVER_NOT_LOADED = -15, -18, -9


@pytest.fixture
def node(metrihost):
    return machines.server(metrihost, sockets=1, dram=False)


def scaled(samples):
    return [sample.value * 10.0**sample.member.exponent for sample in samples]


def test_each_gpu_is_a_line_of_its_own_and_part_of_the_total(node):
    node.gpu()
    node.gpu()
    report = measure(node, {"package-0": 30, "gpu0": 200, "gpu1": 75.5}, seconds=1.05)
    assert domains(report) == {"package-0": (30, True), "gpu0": (200, True), "gpu1": (75.5, True)}
    assert_total(report, 305.5)
    assert list(marks(node)) == ["estimate"]
    percent, seconds = re.search(r"gpu1: \+/- (\d+)%: the run is short .* run for (\S+) s",
                                 marks(node)["estimate"]).groups()
    assert int(percent) >= 5 and float(seconds) >= 100 * (0.1 + 0.0039)
    assert stored(node)[0]["nvml.gpu1"] == "Simulated GPU, GPU-00000001-5eed"


def test_the_time_that_reading_many_gpus_takes_does_not_lower_the_mean_power(node):
    for _ in range(8):
        node.gpu()
    energy = measure(node, dict.fromkeys(node.counters, 10), seconds=0.1)["energy"]
    assert energy["mean_watts"] == pytest.approx(
        sum(domain["mean_watts"] for domain in energy["domains"]))


def test_a_run_of_a_few_counter_updates_is_an_estimate(node):
    node.gpu()
    with MeterHost(node, "nvml", connected=False) as host:
        host.send("begin")
        node.advance({"gpu0": 20})
        host.send("end", "get")
    assert host.used_uj("energy") == 20 * 10**6
    assert "gpu0 is an estimate" in host.stderr


def test_every_level_has_its_unit(node):
    node.gpu()
    measure(node, {"gpu0": 1}, "nvml:*")
    samples = read_samples(node.metrihost.folder / "run")
    assert {name: (set(scaled(series)), series[0].member.unit)
            for name, series in samples.items() if name != "gpu0"} == {
        "gpu0/power": ({75}, "W"), "gpu0/utilization": ({40}, "%"),
        "gpu0/memory-utilization": ({10}, "%"), "gpu0/memory": ({2**30}, "B"),
        "gpu0/sm-clock": ({1980e6}, "Hz"), "gpu0/memory-clock": ({2619e6}, "Hz"),
        "gpu0/temperature": ({45}, "degC")}


def test_power_comes_from_the_drivers_own_samples(node):
    node.gpu(sampled_mw=300000)
    measure(node, {}, "gpu0/power", seconds=0.6)
    samples = read_samples(node.metrihost.folder / "run")["gpu0/power"]
    assert set(scaled(samples)) == {300} and len(samples) >= 29


def test_the_drivers_times_are_moved_to_any_hosts_clock(node):
    node.gpu(sampled_mw=300000)
    with MeterHost(node, "nvml", "power", connected=False) as host:
        began = time.monotonic_ns()
        host.send("begin")
        time.sleep(0.6)
        host.send("get", "end", "get")
        ended = time.monotonic_ns()
    times = host.times["gpu0/power"]
    steps = sorted(later - earlier for earlier, later in zip(times, times[1:]))
    assert began <= times[0] and times[-1] <= ended and steps[0] >= 0
    assert steps[len(steps) // 2] == pytest.approx(20e6, rel=0.02)


def test_a_gpu_without_a_counter_has_its_power_integrated_and_labelled(node):
    node.gpu(energy_uj=None, power_mw=200000)
    measure(node, {"package-0": 1}, seconds=0.3)
    samples = read_samples(node.metrihost.folder / "run")["gpu0"]
    seconds = (samples[-1].time - samples[0].time) / 1e9
    assert scaled(samples)[-1] == pytest.approx(200 * seconds, rel=0.05)
    assert "integrated" in marks(node)["estimate"]


def test_a_driver_reload_makes_the_total_invalid(node):
    counter = node.gpu() / "energy_uj"
    script = f"{shlex.join(node.consume({'package-0': 1}, 0.02))}; echo 1000 >{counter}"
    report = node.metrihost.record("-e", "energy", "--", "sh", "-c", script, before=node.before,
                                   status=None)
    assert not report["energy"]["valid"] and "gpu0" in marks(node)["invalid"]


def test_a_gpu_that_is_lost_during_the_run_is_flagged(node):
    counter = node.gpu() / "energy_uj"
    script = (f"{shlex.join(node.consume({'package-0': 1, 'gpu0': 50}, 0.7))};"
              f"echo {GPU_IS_LOST} >{counter}")
    node.metrihost.record("-e", "energy", "--", "sh", "-c", script, before=node.before, status=None)
    assert "gpu0" in marks(node)["partial"]


@pytest.mark.parametrize("fault", [{"handle": GPU_IS_LOST}, {"energy_uj": None, "power_mw": None}])
def test_an_unreadable_gpu_makes_the_total_partial(node, fault):
    node.gpu()
    node.gpu(**fault)
    assert measure(node, {"package-0": 1, "gpu0": 2}, status=None)["energy"]["joules"] == 3
    assert "gpu1" in marks(node)["partial"]


@pytest.mark.parametrize("status, partial", [(VERSION_MISMATCH, True), (DRIVER_NOT_LOADED, False)])
def test_a_broken_driver_makes_the_total_partial_but_an_absent_one_does_not(node, status, partial):
    node.gpu(init=status)
    assert measure(node, {"package-0": 4}, status=None)["energy"]["joules"] == 4
    assert ("partial" in marks(node)) == partial
    assert "nvidia-smi" in refusal(node, "gpu0")


@needs_another_user
def test_gpus_alone_do_not_pass_for_the_whole_machine(node):
    node.gpu()
    node.counters["package-0"].chmod(0o400)
    assert measure(node, {"gpu0": 9}, user=AS_USER, status=None)["energy"]["joules"] == 9
    assert "energy_uj" in marks(node)["partial"]


def test_what_is_not_there_is_refused_with_the_cause(node):
    assert "NVML" in refusal(node, "gpu0").replace("libnvidia-ml.so.1", "NVML")
    node.gpu(celsius=None)
    assert "no such GPU" in refusal(node, "gpu1/power")
    assert "Not Supported" in refusal(node, "gpu0/temperature")


def test_another_host_gets_the_sum_or_after_a_reset_nothing(node):
    node.gpu()
    node.gpu()
    with MeterHost(node, "nvml", connected=False) as host:
        host.send("begin")
        node.advance({"gpu0": 20, "gpu1": 5})
        host.send("end", "get")
    assert list(host.values) == ["energy"] and host.used_uj("energy") == 25 * 10**6

    with MeterHost(node, "nvml", connected=False) as host:
        host.send("begin")
        node.counters["gpu1"].write_text("0\n")
        host.send("end", "get")
    assert not host.values and "gpu1 is invalid" in host.stderr
