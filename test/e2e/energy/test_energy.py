"""`metrihost run -e energy` on simulated machines: layouts, routes, permissions and faults."""
import shlex
import shutil
import signal
import subprocess
import time

import pytest

import machines
from energy_checks import (assert_total, domains, marks, measure, needs_another_user, refusal,
                           stored)
from harness import AS_USER, read_samples
from machines import AMD, AMD_RANGE, DRAM_RANGE, HYGON, INTEL, INTEL_RANGE, Machine
from meter_host import MeterHost


def test_a_laptop_counts_neither_nested_zones_nor_its_second_route(metrihost):
    machine = machines.laptop(metrihost)
    report = measure(machine, {"psys": 9.61, "package-0": 3.78, "mmio/package-0": 3.93,
                               "package-0/core": 0.84, "package-0/uncore": 0.21,
                               "package-0/dram": 0.5})
    assert_total(report, 4.28)
    assert domains(report) == {
        "package-0": (3.78, True), "package-0/dram": (0.5, True), "psys": (9.61, False),
        "package-0/core": (0.84, False), "package-0/uncore": (0.21, False)}
    assert len(report["energy"]["domains"]) == 5
    facts = stored(machine)[0]
    assert facts["rapl.route"] == "powercap"
    assert facts["rapl.update_ns"] == "1000000"
    assert facts["rapl.in_total"] == "package-0, package-0/dram"
    assert facts["rapl.left_out"] == "package-0/core, package-0/uncore, psys"


@pytest.mark.parametrize("sockets", [1, 2, 4, 18])
def test_a_server_adds_packages_and_dram(metrihost, sockets):
    machine = machines.server(metrihost, sockets)
    joules = {domain: 10 + index for index, domain in enumerate(machine.counters)}
    report = measure(machine, joules)
    assert_total(report, sum(joules.values()))
    assert domains(report) == {domain: (used, True) for domain, used in joules.items()}


@pytest.mark.parametrize("vendor, expected", [
    (INTEL, {"package-0-die-0": (68, True), "package-0-die-1": (68, True)}),
    (AMD, {"package-0": (68, True)}), (HYGON, {"package-0": (68, True)})])
def test_dies_add_up_on_intel_only(metrihost, vendor, expected):
    machine = machines.two_dies(metrihost, vendor)
    report = measure(machine, dict.fromkeys(machine.counters, 68))
    assert domains(report) == expected
    assert_total(report, 68 * len(expected))


def test_dies_of_an_unknown_vendor_give_no_total(metrihost):
    machine = machines.two_dies(metrihost, "SomeoneElse")
    assert not measure(machine, dict.fromkeys(machine.counters, 68))["energy"]["valid"]


def test_the_second_route_fills_in_only_what_the_first_lacks(metrihost):
    machine = machines.two_dies(metrihost, INTEL)
    machine.zone("intel-rapl-mmio:0", "package-0")
    machine.zone("intel-rapl-mmio:0:0", "dram")
    report = measure(machine, {"package-0-die-0": 20, "package-0-die-1": 14, "mmio/package-0": 34,
                               "mmio/package-0/dram": 5})
    assert_total(report, 39)


def test_zones_go_by_name_and_other_control_types_are_skipped(metrihost):
    machine = Machine(metrihost)
    machine.zone("dtpm:0", "package-2")
    machine.zone("intel-rapl:0", "package-1")
    machine.zone("intel-rapl:1", "psys")
    machine.zone("intel-rapl:a", "package-0")
    machine.zone("intel-rapl:a:0", "accelerator")
    report = measure(machine, {"package-0": 100, "package-1": 60, "package-2": 7, "psys": 200,
                               "package-0/accelerator": 3})
    assert domains(report) == {"package-0": (100, True), "package-1": (60, True),
                               "psys": (200, False), "package-0/accelerator": (3, False)}


def test_numa_nodes_are_not_sockets(metrihost):
    machine = machines.server(metrihost, dram=False)
    for node in range(8):
        machine.cpu(node, package=node // 4)
        (machine.sys / f"devices/system/cpu/cpu{node}/node{node}").mkdir()
    assert_total(measure(machine, {"package-0": 100, "package-1": 60}), 160)


def test_amds_core_zone_is_labelled_as_one_core(metrihost):
    machine = Machine(metrihost, AMD)
    machine.zone("intel-rapl:0", "package-0", AMD_RANGE)
    machine.zone("intel-rapl:0:0", "core", AMD_RANGE)
    assert_total(measure(machine, {"package-0": 170, "package-0/core": 9}), 170)
    core = read_samples(metrihost.folder / "run")["package-0/core"][0].member
    assert "one core" in core.description
    assert "one core" in marks(machine, "package-0/core")["partial"]
    assert "partial" not in marks(machine)


@pytest.mark.parametrize("model, range_uj, wrong", [
    (0x8F, DRAM_RANGE, True), (0xCF, DRAM_RANGE, True), (0x8F, INTEL_RANGE, False),
    (0x6A, DRAM_RANGE, False)])
def test_sapphire_rapids_dram_in_the_old_unit_is_flagged(metrihost, model, range_uj, wrong):
    machine = machines.server(metrihost, sockets=1, dram=False, model=model)
    machine.zone("intel-rapl:0:0", "dram", range_uj)
    report = measure(machine, {"package-0": 30, "package-0/dram": 2})
    assert report["energy"]["valid"] != wrong
    assert ("4 times too low" in marks(machine).get("invalid", "")) == wrong


def test_one_domain_does_not_pass_for_the_total(metrihost):
    machine = machines.server(metrihost)
    report = measure(machine, {"package-0": 5, "package-1": 6}, "package-1")
    assert [(metric["name"], metric["total"]) for metric in report["metrics"]] == [("package-1", 6)]
    assert "package-7" in refusal(machine, "package-7")


def test_a_domain_asked_for_twice_counts_once(metrihost):
    machine = machines.server(metrihost, dram=False)
    report = measure(machine, {"package-0": 5, "package-1": 6}, "package-0,energy,rapl:package-*")
    assert_total(report, 11)


def test_wraps_between_the_users_ticks_are_counted(metrihost):
    machine = Machine(metrihost)
    machine.zone("intel-rapl:0", "package-0", range_uj=700 * 10**6, start_uj=650 * 10**6)
    report = metrihost.record("-e", "energy", "-i", "1h", "--",
                              *machine.consume({"package-0": 1500}, 1.5), before=machine.before)
    assert_total(report, 1500)


def test_a_stopped_recorder_that_may_have_missed_a_wrap_says_so(metrihost):
    machine = Machine(metrihost)
    machine.zone("intel-rapl:0", "package-0", range_uj=300 * 10**6)
    script = "touch started; while ! test -e finish; do sleep 0.02; done"
    with metrihost.start("run", "-o", "run", "-e", "energy", "--", "sh", "-c", script,
                         before=machine.before) as process:
        while not (metrihost.folder / "started").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        machine.advance({"package-0": 310}, 0.4)
        process.send_signal(signal.SIGCONT)
        (metrihost.folder / "finish").touch()
        process.communicate()
    assert "hide a wrap" in marks(machine)["invalid"]


def test_a_reset_gives_no_figure_and_the_summary_says_why(metrihost):
    machine = Machine(metrihost)
    counter = machine.zone("intel-rapl:0", "package-0", start_uj=100000000000) / "energy_uj"
    done = metrihost("run", "-o", "run", "-e", "energy", "--", "sh", "-c",
                     f"echo 5000000 >{counter}", before=machine.before, status=None)
    energy = metrihost.report()["energy"]
    assert not energy["valid"] and energy["joules"] is None
    assert "reset" in done.stderr


def test_a_file_that_is_empty_for_a_moment_at_the_end_is_waited_for(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    with MeterHost(machine) as host:
        host.read("first")
        machine.counters["package-0"].write_text("")
        with subprocess.Popen(["sh", "-c", f"echo 8000000 >{machine.counters['package-0']}"]):
            host.read("last")
    assert (host.total_uj, host.marks) == (7000000, {})


def test_a_zone_that_vanishes_makes_the_total_partial(metrihost):
    machine = machines.server(metrihost, dram=False)
    script = (f"{shlex.join(machine.consume({'package-0': 5, 'package-1': 6}, 0.3))};"
              f"rm {machine.counters['package-1']}")
    metrihost.record("-e", "energy", "--", "sh", "-c", script, before=machine.before, status=None)
    assert "package-1" in marks(machine)["partial"]


def test_a_counter_that_never_moves_is_not_zero_joules(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    energy = measure(machine, {}, status=None)["energy"]
    assert not energy["valid"] and energy["joules"] is None
    assert "never moved" in marks(machine)["invalid"]


def test_dram_that_never_moves_is_left_out_of_a_partial_total(metrihost):
    machine = machines.server(metrihost)
    report = measure(machine, {"package-0": 30, "package-1": 4, "package-1/dram": 2})
    assert_total(report, 36)
    assert domains(report) == {"package-0": (30, True), "package-0/dram": (None, False),
                               "package-1": (4, True), "package-1/dram": (2, True)}
    assert "package-0/dram" in marks(machine)["partial"]
    assert "never moved" in marks(machine, "package-0/dram")["invalid"]


def test_a_package_that_never_moves_gives_no_total(metrihost):
    machine = machines.server(metrihost, sockets=1)
    assert not measure(machine, {"package-0/dram": 2}, status=None)["energy"]["valid"]


def test_dram_alone_does_not_pass_for_the_total(metrihost):
    machine = machines.server(metrihost, sockets=1)
    machine.counters["package-0"].write_text("")
    assert "intel-rapl:0/energy_uj" in refusal(machine)


@pytest.mark.parametrize("lists_psys", [False, True])
def test_a_virtual_machine_says_why_it_has_no_energy(metrihost, lists_psys):
    machine = Machine(metrihost)
    if lists_psys:
        machine.pmu([0], ["energy-psys"])
    assert "virtual machines" in refusal(machine)
    done = metrihost("run", "-o", "run", "--", "true", before=machine.before)
    assert "RAPL" not in done.stderr and " 0 J" not in done.stderr
    assert "virtual machines" in metrihost.report()["facts"]["absent.energy"]
    assert metrihost.report()["energy"] is None


def test_the_default_run_measures_energy(metrihost):
    machine = machines.server(metrihost, dram=False)
    command = machine.consume({"package-0": 5, "package-1": 6}, 0.05)
    assert_total(metrihost.record("--", *command, before=machine.before), 11)


def root_only(machine, *names):
    for domain in names or machine.counters:
        machine.counters[domain].chmod(0o400)
    return machine


@needs_another_user
@pytest.mark.parametrize("has_pmu", [False, True])
def test_without_permission_it_names_the_file_and_a_remedy_that_works(metrihost, has_pmu):
    machine = root_only(machines.server(metrihost))
    if has_pmu:
        machine.pmu([0], ["energy-pkg"])
        (machine.root / "pmu/denied").touch()
    message = refusal(machine, user=AS_USER)
    assert "/sys/class/powercap/intel-rapl:0/energy_uj" in message and "--user" in message

    remedy = message.split("`")[1].removeprefix("sudo ")
    subprocess.run([*machine.before, "env", "USER=nobody", "sh", "-c", remedy], check=True)
    zones = [domain for domain in machine.counters if domain.startswith("package")]
    assert_total(measure(machine, dict.fromkeys(zones, 2), user=AS_USER), 8)


@needs_another_user
@pytest.mark.parametrize("hidden", ["energy_uj", "."])
def test_an_unreadable_part_makes_the_total_partial(metrihost, hidden):
    machine = machines.laptop(metrihost)
    (machine.counters["package-0/dram"].parent / hidden).chmod(0o700)
    report = measure(machine, {"package-0": 34}, user=AS_USER, status=None)
    assert report["energy"]["joules"] == 34
    assert "intel-rapl:0:2" in marks(machine)["partial"]
    assert "permission" in marks(machine)["partial"]
    assert "partial" not in marks(machine, "package-0")


@needs_another_user
def test_an_unreadable_zone_outside_the_total_leaves_it_whole(metrihost):
    machine = root_only(machines.laptop(metrihost), "package-0/core", "package-0/uncore", "psys")
    assert_total(measure(machine, {"package-0": 34, "package-0/dram": 1}, user=AS_USER), 35)
    assert "partial" not in marks(machine)


@needs_another_user
def test_root_only_powercap_falls_back_to_perf(metrihost):
    machine = root_only(machines.server(metrihost, dram=False))
    machine.cpu(24, package=1)
    machine.pmu([0, 24], ["energy-pkg"])
    assert_total(measure(machine, {"energy-pkg@0": 100, "energy-pkg@24": 60}, user=AS_USER), 160)
    assert stored(machine)[0]["rapl.route"] == "perf"


@needs_another_user
def test_dram_that_only_powercap_has_makes_perfs_total_partial(metrihost):
    machine = root_only(machines.server(metrihost, sockets=1))
    machine.cpu(0)
    machine.pmu([0], ["energy-pkg"])
    assert_total(measure(machine, {"energy-pkg@0": 100}, user=AS_USER), 100)
    assert "package-0/dram" in marks(machine)["partial"]


@needs_another_user
def test_sapphire_rapids_dram_in_the_old_unit_is_flagged_through_perf_too(metrihost):
    machine = root_only(machines.server(metrihost, sockets=1, model=0x8F))
    machine.cpu(0)
    machine.pmu([0], ["energy-pkg", "energy-ram"])
    measure(machine, {"energy-pkg@0": 100, "energy-ram@0": 2}, user=AS_USER, status=None)
    assert "4 times too low" in marks(machine)["invalid"]


@pytest.mark.parametrize("dram_uj, wrong", [(2 * 10**6, False), (2 * 10**6 + 15, True)])
def test_the_pmus_steps_show_the_old_dram_unit_without_powercap(metrihost, dram_uj, wrong):
    machine = Machine(metrihost, model=0x8F)
    machine.pmu([0], ["energy-pkg", "energy-ram"])
    with MeterHost(machine) as host:
        host.replay([{}, {"energy-pkg@0": 10**7, "energy-ram@0": dram_uj}])
    assert ("4 times too low" in host.marks["package-0/dram"].get("invalid", "")) == wrong


def test_the_pmu_is_opened_once_on_each_cpu_of_its_mask(metrihost):
    machine = Machine(metrihost)
    machine.cpu(0, package=1)
    machine.cpu(24, package=0)
    machine.pmu([0, 24], ["energy-pkg", "energy-ram", "energy-psys"])
    report = measure(machine, {"energy-pkg@0": 100, "energy-pkg@24": 60, "energy-ram@0": 7.000001,
                               "energy-ram@24": 8, "energy-psys@0": 300, "energy-psys@24": 300})
    assert domains(report) == {
        "package-0": (60, True), "package-0/dram": (8, True), "psys": (300, False),
        "package-1": (100, True), "package-1/dram": (pytest.approx(7.000001, abs=1e-9), True)}
    assert sorted((machine.root / "pmu/opened").read_text().split()) == [
        "4001-2-0", "4001-2-24", "4001-3-0", "4001-3-24", "4001-5-0"]


@pytest.mark.parametrize("vendor, joules", [(INTEL, 136), (AMD, 68)])
def test_dies_through_the_pmu(metrihost, vendor, joules):
    machine = Machine(metrihost, vendor)
    machine.cpu(0, die=0)
    machine.cpu(8, die=1)
    machine.pmu([0, 8], ["energy-pkg"])
    assert_total(measure(machine, {"energy-pkg@0": 68, "energy-pkg@8": 68}), joules)


def test_a_falling_pmu_count_is_a_fault(metrihost):
    machine = Machine(metrihost)
    machine.pmu([0], ["energy-pkg"])
    with MeterHost(machine) as host:
        host.replay({"energy-pkg@0": reading} for reading in [0, 9000, 100])
    assert "fell" in host.marks["package-0"]["invalid"]


def test_amds_cores_are_read_on_request(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False, vendor=AMD)
    machine.cpu(0)
    machine.cpu(1, core=1)
    machine.pmu([0, 1], ["energy-core"], name="power_core")
    joules = {"package-0": 50, "energy-core@0": 4, "energy-core@1": 9}
    assert list(domains(measure(machine, joules, output="default"))) == ["package-0"]
    assert domains(measure(machine, joules, "energy,per-core")) == {
        "package-0": (50, True), "package-0/core-0": (4, False), "package-0/core-1": (9, False)}


def test_another_host_gets_the_total_with_every_wrap(metrihost):
    machine = machines.laptop(metrihost)
    machine.zone("intel-rapl:2", "package-1", range_uj=700 * 10**6)
    with MeterHost(machine, connected=False) as host:
        host.send("begin", "get")
        machine.advance({"package-1": 1500, "package-0": 7, "package-0/dram": 1, "psys": 9}, 1.5)
        host.send("get", "end")
    assert host.values == {"energy": [0, 1508 * 10**6]} and "invalid" not in host.stderr


def test_another_host_gets_no_value_after_a_reset(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    with MeterHost(machine, connected=False) as host:
        host.send("begin", "get")
        machine.counters["package-0"].write_text("5\n")
        host.send("get", "end", "get")
    assert host.values == {"energy": [0]} and "reset" in host.stderr


def test_the_pmus_scale_is_read_in_any_locale(metrihost, folder):
    subprocess.run(["localedef", "-i", "fr_FR", "-f", "ISO-8859-1", folder / "fr_FR"], check=True)
    machine = Machine(metrihost)
    machine.pmu([0], ["energy-pkg"])
    with MeterHost(machine, before=["env", f"LOCPATH={folder}", "LC_ALL=fr_FR"]) as host:
        host.replay([{"energy-pkg@0": 0}, {"energy-pkg@0": 34000000}])
    assert host.total_uj == 34000000


def test_a_container_that_hides_the_zones_is_named(metrihost):
    machine = machines.server(metrihost)
    shutil.rmtree(machine.sys / "devices/virtual/powercap")
    assert "container" in refusal(machine)


def test_list_does_not_offer_a_psys_that_counts_nothing(metrihost):
    machine = Machine(metrihost)
    machine.pmu([0], ["energy-psys"])
    assert "does not move" in metrihost("list", "psys", before=machine.before).stdout


def test_list_shows_the_domains(metrihost):
    listing = metrihost("list", before=machines.laptop(metrihost).before).stdout
    assert all(name in listing for name in ["energy", "package-0/dram", "psys"])
