"""Machines that measure themselves as a whole: HPE Cray, Jetson, ACPI's meter, a battery."""
import pytest

import machines
from energy_checks import assert_total, domains, measure, needs_another_user, refusal
from harness import AS_USER


def watts(report):
    """{name: (mean watts, in_total)}"""
    return {domain["name"]: (round(domain["mean_watts"], 1), domain["in_total"])
            for domain in report["energy"]["domains"]}


def test_a_cray_node_is_the_total_and_holds_all_else(metrihost):
    machine = machines.server(metrihost, sockets=1)
    machine.gpu()
    folder = machine.cray(energy=5000, cpu_energy=900, accel0_energy=2000, accel1_energy=0)
    script = "".join(f"echo '{joules} J 1798911002000000 us' 1<> {folder / name}; "
                     for name, joules in [("energy", 5400), ("cpu_energy", 990),
                                          ("accel0_energy", 2200)])
    report = metrihost.record("--", "sh", "-c", script + '"$@"', "sh",
                              *machine.consume({"package-0": 80, "gpu0": 190}, 0.05),
                              before=machine.before)
    assert_total(report, 400)
    assert domains(report) == {"cray/node": (400, True), "cray/cpu": (90, False),
                               "cray/accel0": (200, False), "gpu0": (190, False)}
    assert not report["energy"]["partial"]


@pytest.mark.parametrize("chips, total", [
    ([{"VDD_IN": 7, "VDD_CPU_GPU_CV": 2, "VDD_SOC": 1.5}], 7),
    ([{"VDD_GPU_SOC": 16, "VDD_CPU_CV": 3, "VIN_SYS_5V0": 7}, {"NC": 0, "VDDQ_VDD2_1V8AO": 2}], 26),
    ([{"GPU": 9, "CPU": 4, "SOC": 2}, {"CV": 0, "VDDRQ": 1, "SYS5V": 3}], 19),
])
def test_a_jetsons_rails_count_once(metrihost, chips, total):
    machine = machines.Machine(metrihost)
    for rails in chips:
        machine.jetson(**rails)
    assert measure(machine, {})["energy"]["mean_watts"] == pytest.approx(total, rel=1e-3)


def test_an_acpi_meter_stands_apart_from_rapl(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    machine.hwmon("power_meter", power1_average=300 * 10**6)
    report = measure(machine, {"package-0": 5})
    assert_total(report, 5)
    assert watts(report)["power_meter/power1/energy"] == (300, False)


@pytest.fixture
def laptop(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    machine.power_supply("AC", type="Mains", online=0)
    machine.power_supply("BAT0", type="Battery", status="Discharging", power_now=9 * 10**6)
    machine.power_supply("BAT1", type="Battery", status="Discharging", current_now=-250000,
                         voltage_now=12 * 10**6)
    machine.power_supply("hidpp_battery_0", type="Battery", scope="Device", status="Discharging",
                         power_now=10**6)
    return machine


def test_batteries_stand_apart_while_they_discharge(laptop):
    report = measure(laptop, {"package-0": 5})
    assert_total(report, 5)
    assert watts(report)["battery"] == (12, False)
    laptop.power_supply("AC", online=1)
    assert list(domains(measure(laptop, {"package-0": 5}, output="plugged"))) == ["package-0"]
    assert "plugged in" in refusal(laptop, "battery")


@needs_another_user
def test_a_battery_stands_in_until_it_is_plugged_in(metrihost, laptop):
    laptop.counters["package-0"].chmod(0o400)
    report = measure(laptop, {}, user=AS_USER)
    assert watts(report) == {"battery": (12, True)} and not report["energy"]["partial"]
    online = laptop.sys / "class/power_supply/AC/online"
    online.chmod(0o666)
    report = metrihost.record("-e", "energy", "--", "sh", "-c", f"sleep 0.1; echo 1 > {online}",
                              before=[*laptop.before, *AS_USER], output="plugged")
    assert "plugged in" in report["energy"]["partial"]
