"""The hwmon plugin, on simulated sensor chips."""
import math

import pytest

import machines
from energy_checks import assert_total, domains, marks, measure, refusal
from harness import read_samples
from meter_host import MeterHost


@pytest.fixture
def machine(metrihost):
    return machines.Machine(metrihost)


def levels(machine, events, output="run"):
    """{name: (value, unit)}"""
    measure(machine, {}, events, seconds=0, output=output)
    return {name: (pytest.approx(series[-1].value * 10.0**series[-1].member.exponent),
                   series[-1].member.unit)
            for name, series in read_samples(machine.metrihost.folder / output).items()}


def test_each_kind_of_sensor_has_its_unit(machine):
    machine.hwmon("nct6775", temp1_input=-4500, temp1_max=90000, fan2_input=1200, in0_input=1104,
                  curr1_input=2500, freq1_input=500000000, freq1_label="sclk", pwm1=128,
                  power1_input=15000000, power1_average=14000000, power1_average_interval=50)
    machine.cpu(10, khz=2400000)
    assert levels(machine, "temperature,fan,voltage,current,hwmon:power,frequency") == {
        "nct6775/temp1": (-4.5, "degC"), "nct6775/fan2": (1200, "RPM"), "nct6775/in0": (1.104, "V"),
        "nct6775/curr1": (2.5, "A"), "nct6775/power1": (15, "W"), "nct6775/sclk": (5e8, "Hz"),
        "cpu10/frequency": (2.4e9, "Hz")}


def test_names_are_unique_stable_and_usable_as_tokens(machine):
    machine.hwmon("coretemp", "coretemp.1", temp1_input=61000, temp1_label="Package id 1")
    machine.hwmon("coretemp", "coretemp.0", temp1_input=60000, temp1_label="Package id 0")
    machine.hwmon("odd", temp1_input=1000, temp1_label="a,b*\x1b ", temp2_input=2000,
                  temp2_label="a,b*\x1b")
    assert levels(machine, "hwmon:*") == {
        "coretemp-0/Package_id_0": (60, "degC"), "coretemp-1/Package_id_1": (61, "degC"),
        "odd/a_b__": (1, "degC"), "odd/temp2": (2, "degC")}
    assert list(levels(machine, "coretemp-1/temp1", "alias")) == ["coretemp-1/Package_id_1"]


def test_a_dead_sensor_is_left_out_or_refused(machine):
    machine.hwmon("nvme", temp1_input=30000, temp2_input="N/A")
    assert list(levels(machine, "temperature")) == ["nvme/temp1"]
    assert "temp2_input" in refusal(machine, "nvme/temp2")
    assert "sensors-detect" in refusal(machine, "fan")


def test_a_sensor_whose_chip_reports_a_fault_is_left_out_or_refused(machine):
    machine.hwmon("lm90", temp1_input=30000, temp1_fault=0, temp2_input=127000, temp2_fault=1)
    assert list(levels(machine, "temperature")) == ["lm90/temp1"]
    assert "temp2_fault" in refusal(machine, "lm90/temp2")


def test_acpis_unknown_power_is_a_missed_sample(machine):
    machine.counters["meter"] = machine.hwmon("power_meter", power1_average=0) / "power1_average"
    with MeterHost(machine, "hwmon", "power_meter/*") as host:
        host.replay(({"meter": mw * 1000} for mw in [100000, 2**32 - 1, 100000]), seconds=0.1)
    assert host.values == {"power_meter/power1": [10**8] * 2,
                           "power_meter/power1/energy": [0, 20 * 10**6]}


def test_a_real_sysfs_file_is_read_again_through_one_descriptor(machine):
    chip = machine.hwmon("kernel")
    (chip / "fan1_input").symlink_to("/sys/kernel/uevent_seqnum")
    with MeterHost(machine, "hwmon", "fan") as host:
        (chip / "fan1_input").unlink()
        host.replay([{}] * 3)
    assert len(host.values["kernel/fan1"]) == 3


def test_energy_from_power_is_labelled_as_integrated(machine):
    machine.counters["meter"] = machine.hwmon("ina226", power1_input=0) / "power1_input"
    with MeterHost(machine, "hwmon", "joules") as host:
        host.replay(({"meter": watts * 10**6} for watts in [100, 100, 300, 300]), seconds=0.1)
    assert host.values == {"ina226/power1/energy": [0, 10 * 10**6, 30 * 10**6, 60 * 10**6]}
    assert host.marks == {"ina226/power1/energy": {"estimate": "integrated from power readings"}}


def test_a_counter_that_falls_is_invalid(machine):
    machine.counters["card"] = machine.hwmon("xe", energy1_input=0) / "energy1_input"
    with MeterHost(machine, "hwmon", "joules") as host:
        host.replay({"card": reading} for reading in [4000000000, 4000005000, 10000])
    assert host.values["xe/energy1"] == [0, 5000, 5000] and "invalid" in host.marks["xe/energy1"]


def sensor_marks(machine, update_ms, run_ms, phase_ms=0):
    """Of 100 W, read every 10 ms. Also gives how far the figure is off, in milliseconds of that."""
    machine.counters["card"] = machine.hwmon("aem2", energy1_input=0) / "energy1_input"
    with MeterHost(machine, "hwmon", "joules") as host:
        host.replay(({"card": (now + phase_ms) // update_ms * update_ms * 10**5}
                     for now in range(0, run_ms + 1, 10)), seconds=0.01)
    return host.marks["aem2/energy1"], abs(host.used_uj("aem2/energy1") / 10**5 - run_ms)


@pytest.mark.parametrize("update_ms, run_ms, phase_ms", [(1000, 2900, 50), (1000, 1200, 900),
                                                         (50, 4000, 0), (1, 500, 0)])
def test_a_short_run_on_a_slow_counter_is_an_estimate_with_a_true_bound(machine, update_ms, run_ms,
                                                                        phase_ms):
    found, error_ms = sensor_marks(machine, update_ms, run_ms, phase_ms)
    bound_ms = max(update_ms, 10)
    assert f"+/- {math.ceil(100 * bound_ms / run_ms)}%" in found["estimate"]
    assert error_ms <= bound_ms


def test_a_run_of_a_hundred_updates_has_no_mark(machine):
    found, error_ms = sensor_marks(machine, 20, 2010)
    assert not found and error_ms < 2010 / 100


def test_one_step_of_a_counter_of_unknown_pace_is_no_figure(machine):
    assert "only once" in sensor_marks(machine, 1000, 300, 900)[0]["invalid"]


def add_amd_energy(machine):
    chip = machine.hwmon("amd_energy", energy1_input=5, energy1_label="Ecore000",
                         energy2_input=2**40, energy2_label="Esocket0")
    machine.counters.update(core=chip / "energy1_input", socket=chip / "energy2_input")


def test_socket_counters_make_the_total_where_there_is_no_rapl(machine):
    add_amd_energy(machine)
    report = measure(machine, {"socket": 80, "core": 9})
    assert domains(report) == {"amd_energy/Esocket0": (80, True)}
    assert "partial" not in marks(machine)


def test_sensors_stay_out_of_the_total_beside_rapl(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    add_amd_energy(machine)
    report = measure(machine, {"package-0": 80, "socket": 80, "core": 9}, "energy,joules")
    assert_total(report, 80)
    assert domains(report)["amd_energy/Esocket0"] == (80, False)


def test_grace_hopper_adds_the_cpu_and_the_gpu_but_not_the_module(machine):
    for part, watts in [("Module", 500), ("Grace", 100), ("CPU", 80), ("SysIO", 1)]:
        machines.write_files(machine.hwmon("power_meter").parent.parent,
                             power1_average=watts * 10**6, power1_average_interval=50,
                             power1_oem_info=f"{part} Power Socket 0")
    machine.gpu()
    report = measure(machine, {"gpu0": 40}, seconds=0.3)
    cpu = "power_meter-1/Grace_Power_Socket_0/energy"
    assert set(domains(report)) == {cpu, "gpu0"}
    assert domains(report)[cpu][0] == pytest.approx(100 * report["seconds"], rel=0.3)
    assert list(marks(machine)) == ["estimate"]
    assert all(word in marks(machine)["estimate"] for word in ("integrated", "is short"))
