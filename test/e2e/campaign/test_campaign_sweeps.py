"""Settings of the machine as parameters, on a simulated /sys."""
import json
import os
import pathlib
import re
import shutil
import signal

import pytest

import machines
from harness import AS_USER, IS_ROOT, SOURCE, state_of, wait_until

CPUS = "/sys/devices/system/cpu"
POLICY = f"{CPUS}/cpufreq/policy0"
ZONE = "/sys/class/powercap/intel-rapl:0"
QUICK = "runs: 1\nwarmup: 0\nidle: 0\nno-energy: true\n"


class Tunable:
    """Two cpufreq policies, intel_pstate's turbo switch, and a package with RAPL limits."""

    def __init__(self, metrihost):
        self.metrihost = metrihost
        self.machine = machines.server(metrihost, sockets=1, dram=False)
        self.cpus = self.machine.sys / "devices/system/cpu"
        for number in range(2):
            machines.write_files(
                self.cpus / f"cpufreq/policy{number}", scaling_governor="powersave",
                scaling_available_governors="performance powersave", cpuinfo_min_freq=800000,
                cpuinfo_max_freq=3600000, scaling_min_freq=800000,
                scaling_max_freq=3600000 - 100000 * number)
        machines.write_files(self.cpus / "intel_pstate", no_turbo=0)
        self.zone = self.machine.counters["package-0"].parent
        machines.write_files(
            self.zone, constraint_0_name="long_term", constraint_0_power_limit_uw=125000000,
            constraint_1_name="short_term", constraint_1_power_limit_uw=150000000)
        self.original = self.settings()

    def settings(self):
        files = [*self.cpus.glob("cpufreq/*/*"), *self.cpus.glob("intel_pstate/*"),
                 *self.zone.glob("constraint*"), self.zone / "enabled"]
        return {file: file.read_text() for file in files}

    def arguments(self, plan):
        (self.metrihost.folder / "sweep.yaml").write_text(plan)
        return "campaign", "--json", "sweep.yaml"

    def campaign(self, plan, *options, user=(), status=0):
        return self.metrihost(*self.arguments(plan), *options,
                              before=[*self.machine.before, *user], status=status)


@pytest.fixture
def tunable(metrihost):
    return Tunable(metrihost)


def test_the_study_of_the_manual_finds_the_optimum_and_can_be_extended(metrihost, tunable):
    """The simulated processor draws 16 W + f^3 for a time of 1/f, which is least at 2 GHz."""
    study = (SOURCE / "docs/campaigns.md").read_text().split("## A study")[1].split("\n## ")[0]
    plan, *scripts = re.findall(r"```\w+\n(.*?)```", study, re.DOTALL)
    tunable.arguments(plan + "idle: 0\n")
    (metrihost.folder / "data").write_text(study * 20)
    programs = metrihost.folder / "bin"
    programs.mkdir()
    for name, script in {"sudo": 'exec "$@"', "gzip": f"""
            read khz <{POLICY}/scaling_max_freq; f=$((khz / 100000))
            echo $f >>truth
            {metrihost.target("consume")} 0.002 {ZONE}/energy_uj $(((16000 + f * f * f) * 1000 / f))
            exec {shutil.which("gzip")} "$@" """}.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    path = f"{programs}:{metrihost.path.parent}:{os.environ['PATH']}"

    logs = []
    for script in scripts:
        metrihost(before=[*tunable.machine.before, "sh", "-ec", script], env={"PATH": path})
        logs.append((metrihost.folder / "sweep-results/log.jsonl").read_text())
        assert tunable.settings() == tunable.original
    assert logs[1].startswith(logs[0])
    assert (metrihost.folder / "truth").read_text().split().count("20") == 10 + 2

    results = metrihost.report("sweep-results")
    metrics = {c["parameters"]["frequency"]: c["metrics"] for c in results["configurations"]}
    assert {name: m["energy"]["mean"] for name, m in metrics.items()} == {
        f"{f:g}GHz": pytest.approx((16 + f**3) / f / 10, rel=1e-4) for f in (1.2, 1.6, 2, 2.4, 2.8)}
    assert max(metrics, key=lambda name: metrics[name]["mb_per_joule"]["mean"]) == "2GHz"
    assert [run["session"] for run in results["runs"]] == [1] * 25 + [2] * 25
    assert not any("state changed" in note for note in results["notes"])


def test_each_setting_holds_during_the_run_and_is_logged(metrihost, tunable):
    results = json.loads(tunable.campaign(QUICK + f"""
command: echo $(cat {CPUS}/cpufreq/*/scaling_[gm]* {CPUS}/intel_pstate/no_turbo
         {ZONE}/constraint_?_power* {ZONE}/enabled) >>seen
machine: {{Turbo: [on, off], governor: performance, frequency: 900 MHz, power_cap: 42.5W}}
derive: {{hertz_per_watt: frequency / power-cap}}
""").stdout)
    assert sorted((metrihost.folder / "seen").read_text().splitlines()) == [
        "performance 900000 900000 " * 2 + f"{no_turbo} 42500000 42500000 1" for no_turbo in (0, 1)]
    assert sorted(run["settings"]["turbo"] for run in results["runs"]) == ["off", "on"]
    run = results["runs"][0]
    assert run["settings"].items() >= {
        "governor": "performance", "frequency": "0.9GHz", "power-cap": "42.5W"}.items()
    assert run["values"]["hertz_per_watt"] == pytest.approx(9e8 / 42.5)
    assert tunable.settings() == tunable.original


def test_idle_power_is_taken_at_each_setting(metrihost, tunable):
    with tunable.machine.drawing({"package-0": 50}):
        tunable.campaign("command: sleep 0.05\nmachine: {frequency: [1GHz, 2GHz]}\n"
                         "runs: 1\nwarmup: 0\nidle: 50ms", status=None)
    log = map(json.loads, (metrihost.folder / "sweep-results/log.jsonl").read_text().splitlines())
    assert sorted(e["settings"]["frequency"] for e in log if e["kind"] == "idle") == [
        "1GHz", "2GHz"]


@pytest.mark.parametrize("number, with_guard", [
    (signal.SIGTERM, False), (signal.SIGKILL, False), (signal.SIGKILL, True)])
def test_settings_are_restored_after_a_signal(metrihost, tunable, number, with_guard):
    plan = QUICK + """
command: test -e pid || (echo $$ >pid; while test ! -e go; do sleep 0.02; done)
machine: {frequency: 1GHz, turbo: off, power-cap: 30W}
setup: echo setup >>steps
teardown: echo teardown >>steps
"""
    with metrihost.start(*tunable.arguments(plan), before=tunable.machine.before) as campaign:
        wait_until((metrihost.folder / "pid").exists)
        assert tunable.settings() != tunable.original
        assert "another campaign is setting" in tunable.campaign(
            plan.split("setup")[0], "-o", "other", status=1).stderr
        guard, = (int(path.parent.name) for path in pathlib.Path("/proc").glob("[0-9]*/stat")
                  if is_guard_of(path, campaign.pid))
        if with_guard:
            os.kill(guard, signal.SIGKILL)
        campaign.send_signal(number)
    wait_until(lambda: not state_of(guard))
    assert (tunable.settings() == tunable.original) != with_guard
    (metrihost.folder / "go").touch()
    tunable.campaign(plan)
    assert tunable.settings() == tunable.original
    assert (metrihost.folder / "steps").read_text().split() == ["setup", "teardown"] * 2


def is_guard_of(stat, parent):
    try:
        return re.search(rf"\(campaign-guard\) . {parent} ", stat.read_text())
    except OSError:
        return False


def test_a_run_during_which_a_setting_changed_is_left_out(tunable):
    results = json.loads(tunable.campaign(
        QUICK + f"command: echo 1500000 >{POLICY}/scaling_max_freq\nmachine: {{frequency: 2GHz}}",
        status=1).stdout)
    assert "shows 1500000, not 2000000" in results["runs"][0]["reason"]
    assert tunable.settings() == tunable.original


def test_a_setting_that_the_kernel_does_not_take_stops_the_campaign(tunable):
    deaf = tunable.cpus / "cpufreq/policy1/scaling_max_freq"
    deaf.unlink()
    deaf.symlink_to("/dev/null")
    original = tunable.settings()
    done = tunable.campaign(QUICK + "command: 'true'\nmachine: {frequency: 2GHz}", status=1)
    assert "did not take a setting" in done.stderr and "run 1/" not in done.stderr
    assert tunable.settings() == original


@pytest.mark.parametrize("setting, complaint", [
    ("frequency: [2GHz, 5GHz]", "goes only from 0.8GHz to 3.6GHz"),
    ("frequency: [2GHz, 3GHz]", "policy1 has no such step; use one of: 2.001GHz, 1GHz"),
    ("governor: ondemand", "use one of: performance, powersave"),
    ("frequency: 2400", "line 6: '2400' is no frequency; write one like 2.4GHz"),
    ("power-cap: 2GHz", "write one like 65W"),
    ("turbo: maybe", "neither on nor off"),
    ("frequncy: 2GHz", "did you mean 'frequency'?"),
])
def test_what_the_machine_cannot_do_is_refused(tunable, setting, complaint):
    machines.write_files(tunable.cpus / "cpufreq/policy1",
                         scaling_available_frequencies="2001000 1000000 ")
    plan = QUICK + f"command: 'true'\nmachine: {{{setting}}}"
    assert complaint in tunable.campaign(plan, "--dry-run", status=2).stderr


@pytest.mark.skipif(not IS_ROOT, reason="an ordinary user owns the simulated files")
def test_an_ordinary_user_is_told_what_is_needed(tunable):
    done = tunable.campaign(QUICK + "command: 'true'\nmachine: {turbo: off}", user=AS_USER,
                            status=1)
    assert "no_turbo: Permission denied; run the campaign with sudo" in done.stderr


def test_only_settings_are_restored_from_a_journal(metrihost, tunable):
    plan = QUICK + "command: 'true'\nmachine: {turbo: off}"
    tunable.campaign(plan)
    boot = pathlib.Path("/proc/sys/kernel/random/boot_id").read_text()
    (metrihost.folder / "notes").write_text("mine")
    (metrihost.folder / "sweep-results/settings-due").write_text(
        f"{boot}{metrihost.folder}/notes 1\n")
    assert "is damaged" in tunable.campaign(plan.replace("runs: 1", "runs: 2"), status=1).stderr
    assert (metrihost.folder / "notes").read_text() == "mine"
