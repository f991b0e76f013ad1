"""The self-test: each check can pass, fail and be absent. See fixtures/mocks/known_work.c."""
import contextlib
import json
import os
import pathlib
import pwd
import re
import shutil
import signal
import subprocess

import pytest

import machines
import pmus
from harness import AS_USER, NOBODY, OWN_MOUNTS, state_of, wait_until
from perf_rights import PARANOID, needs_perf, needs_root

INSTRUCTIONS, BRANCHES = 1, 4  # PERF_COUNT_HW_*
FROM_PROC = ["faults", "bytes-read", "bytes-written", "memory"]
FROM_PERF = ["perf-faults", "thread-time", "thread-faults", "stacks"]


def selftest(metrihost, *names, **options):
    """The checks by name. Also checks what holds for any self-test, as that no file is left."""
    scratch = metrihost.folder / "scratch"
    scratch.mkdir(exist_ok=True)
    scratch.chmod(0o777)
    before = set(metrihost.folder.iterdir())
    env = {"TMPDIR": scratch, **options.pop("env", {})}
    result = metrihost("selftest", "--json", *names, status=None, env=env, **options)
    checks = {check["name"]: check for check in json.loads(result.stdout)["checks"]}
    assert list(checks) == list(names)
    assert "-5eed" not in result.stdout  # the end of a simulated GPU's UUID
    assert result.returncode == ("fail" in verdicts(checks)) and not result.stderr
    assert not list(scratch.iterdir())
    assert set(metrihost.folder.iterdir()) - before <= {metrihost.folder / "opened"}
    for check in checks.values():
        assert (check["verdict"] == "absent") <= (check["got"] is None and bool(check["reason"]))
        assert (check["verdict"] == "pass") <= (check["reason"] is check["remedy"] is None)
    return checks


def verdicts(checks):
    return {check["verdict"] for check in checks.values()}


def with_known_work(metrihost, machine, **settings):
    """The `before` of a simulated machine or PMU, with the mock in front of its own."""
    preloaded = machine.environment.get("LD_PRELOAD", "")
    machine.environment.update({f"MOCK_{name.upper()}": value for name, value in settings.items()},
                               LD_PRELOAD=f"{metrihost.mock('known_work')} {preloaded}")
    return machine.before


def with_flaws(metrihost, flaws):
    return {"LD_PRELOAD": metrihost.mock("known_work"), "MOCK_FLAWS": flaws}


def test_the_loop_has_the_counts_that_the_checks_expect(metrihost):
    workload, = metrihost.prefix.glob("**/selftest-workload")
    code = subprocess.run(["objdump", "--no-show-raw-insn", "--disassemble=loop", workload],
                          capture_output=True, text=True, check=True).stdout
    lines = re.findall(r"^ +([0-9a-f]+):\t(\S+) *\t?(\S*)", code, re.M)
    addresses = [address for address, _, _ in lines]
    first = next(i for i, line in enumerate(lines) if line[1] in ("addsd", "fadd"))
    last, = [i for i, line in enumerate(lines) if line[2] == addresses[first]]
    assert [line[1] for line in lines[first:last + 1]] in (["addsd"] * 3 + ["dec", "jne"],
                                                           ["fadd"] * 3 + ["subs", "b.ne"])


@needs_perf
def test_this_kernel_passes(metrihost):
    user = AS_USER if PARANOID <= 2 else []
    checks = selftest(metrihost, *FROM_PROC, *FROM_PERF, "cost", before=user)
    if checks["thread-faults"]["verdict"] == "absent":
        assert "only partial totals" in checks.pop("thread-faults")["reason"]
    assert verdicts(checks) == {"pass"}, checks
    assert checks["bytes-written"]["got"] == 2 * checks["bytes-read"]["got"] == 8192000


@pytest.mark.parametrize("flaws, names", [
    ("faults,bytes,memory", FROM_PROC),
    pytest.param("faults,rusage,stacks", FROM_PERF, marks=needs_perf),
    ("ticks", ["cost"]),
])
def test_a_flawed_kernel_fails(metrihost, flaws, names):
    for name, check in selftest(metrihost, *names, env=with_flaws(metrihost, flaws)).items():
        if name == "thread-faults" and "only partial totals" in str(check["reason"]):
            continue
        assert check["verdict"] == "fail" and check["remedy"], check
        assert not (check["least"] or 0) <= check["got"] <= (check["most"] or float("inf"))


@needs_perf
@pytest.mark.parametrize("error, verdict", [(1, "pass"), (1.01, "fail")])
def test_instructions_and_branches(metrihost, error, verdict):
    counts = f"{INSTRUCTIONS}={5 * error},{BRANCHES}={error}"
    before = with_known_work(metrihost, pmus.plain(metrihost), per_iteration=counts)
    checks = selftest(metrihost, "instructions", "branches", before=before)
    for check in checks.values():
        assert check["verdict"] == verdict
        assert check["got"] == pytest.approx(check["expected"] * error)


@needs_perf
@pytest.mark.parametrize("cpu, settings, verdict", [
    ("zen4", {"per_iteration": "0x0f03=3"}, "pass"),
    ("zen4", {"per_iteration": "0x0f03=6"}, "fail"),
    ("cascadelake", {"per_iteration": "0x03c7=3", "pmu_counters": 4, "multiplexed": 1.02}, "pass"),
    ("neoverse-v2", {"per_iteration": "0x80c1=3"}, "pass"),
    ("neoverse-n1", {}, "absent"),
    ("alderlake", {"per_iteration": "0x03c7=3", "pmu_shares": f"{pmus.CORE}=.5,{pmus.ATOM}=.5"},
     "absent"),
])
def test_flops(metrihost, cpu, settings, verdict):
    before = with_known_work(metrihost, pmus.family(metrihost, cpu), **settings)
    check = selftest(metrihost, "flops", before=before)["flops"]
    assert check["verdict"] == verdict, json.dumps(check)


@needs_perf
@pytest.mark.parametrize("counters, error, verdict",
                         [(4, 1, "pass"), (4, 0.9, "fail"), (40, 1, "absent")])
def test_multiplexing(metrihost, counters, error, verdict):
    before = with_known_work(metrihost, pmus.plain(metrihost, counters=counters),
                             per_iteration=f"{INSTRUCTIONS}=5", multiplexed=error)
    check = selftest(metrihost, "multiplexing", before=before)["multiplexing"]
    assert check["verdict"] == verdict, json.dumps(check)
    assert check["attempts"] == 1 + (verdict == "fail")


@needs_perf
def test_a_kernel_that_withholds_exit_counts_fails_nothing(metrihost):
    checks = selftest(metrihost, "thread-time", "thread-faults",
                      before=pmus.plain(metrihost, no_exit_counts=1).before)
    assert [check["verdict"] for check in checks.values()] == ["pass", "absent"], checks


def test_without_perf_event_and_hardware_the_rest_is_absent(metrihost):
    before = [*machines.Machine(metrihost).before, metrihost.target("no_perf_event")]
    checks = selftest(metrihost, "instructions", "branches", "flops", "multiplexing", *FROM_PERF,
                      "energy-rise", "energy-routes", "gpu-energy", "faults", before=before)
    assert checks.pop("faults")["verdict"] == "pass"
    assert verdicts(checks) == {"absent"}


def rapl(metrihost, idle, loaded):
    machine = machines.server(metrihost, sockets=2, dram=False)
    for counter in machine.counters.values():
        counter.write_text(f"watts {idle} {loaded}\n")
    return machine


def nothing_else_runs(metrihost):
    """Put before a command line: /proc/stat stands still."""
    shutil.copy("/proc/stat", metrihost.folder / "stat")
    return ["sh", "-c", 'mount --bind "$0" /proc/stat && exec "$@"', metrihost.folder / "stat"]


@pytest.mark.parametrize("loaded, more_cpus, verdict",
                         [(90, 0, "pass"), (25, 0, "fail"), (25, 1000, "absent")])
def test_energy_must_rise_if_the_load_is_large_enough(metrihost, loaded, more_cpus, verdict):
    before = with_known_work(metrihost, rapl(metrihost, 30, loaded), online_cpus=1 + more_cpus)
    before += [*nothing_else_runs(metrihost), "taskset", "-c", pmus.CPUS[0]]
    check = selftest(metrihost, "energy-rise", before=before)["energy-rise"]
    assert check["verdict"] == verdict, json.dumps(check)
    assert more_cpus or check["got"] == pytest.approx(2 * loaded, rel=0.1)


def test_energy_need_not_rise_on_a_busy_machine(metrihost):
    before = with_known_work(metrihost, rapl(metrihost, 30, 25), online_cpus=1)
    with subprocess.Popen(["yes"], stdout=subprocess.DEVNULL) as other:
        try:
            check = selftest(metrihost, "energy-rise", before=before)["energy-rise"]
        finally:
            other.kill()
    assert check["verdict"] == "absent" and "other programs keep" in check["reason"]


def test_a_dead_counter_fails(metrihost):
    check = selftest(metrihost, "energy-rise",
                     before=machines.server(metrihost).before)["energy-rise"]
    assert check["verdict"] == "fail" and "package-0 is invalid" in check["reason"]


@needs_root
@pytest.mark.parametrize("pmu_watts, verdict", [(100, "pass"), (25, "fail")])
def test_powercap_against_the_pmu(metrihost, pmu_watts, verdict):
    machine = rapl(metrihost, 50, 50)
    pmu = machine.sys / "bus/event_source/devices/power"
    machines.write_files(pmu, type=machines.PMU_TYPES["power"], cpumask=pmus.CPUS[0])
    machines.write_files(pmu / "format", event="config:0-7")
    machines.write_files(pmu / "events", **{"energy-pkg": "event=0x02", "energy-pkg.unit": "Joules",
                                            "energy-pkg.scale": pmu_watts / 1e9})
    machine.environment["LD_PRELOAD"] = metrihost.mock("pmu")
    check = selftest(metrihost, "energy-routes",
                     before=with_known_work(metrihost, machine))["energy-routes"]
    assert check["verdict"] == verdict, json.dumps(check)
    assert (check["expected"], check["got"]) == pytest.approx((pmu_watts, 100), rel=0.1)


@pytest.mark.parametrize("watts, verdict", [(75, "pass"), (150, "fail")])
def test_the_worst_gpu_decides(metrihost, watts, verdict):
    machine = machines.Machine(metrihost)
    machine.gpu(sampled_mw=75000)
    machine.gpu()
    with machine.drawing({"gpu0": 75, "gpu1": watts}):
        check = selftest(metrihost, "gpu-energy", before=machine.before)["gpu-energy"]
    assert check["verdict"] == verdict, json.dumps(check)
    assert check["got"] / check["expected"] == pytest.approx(watts / 75, rel=0.2)


def test_integrated_power_is_not_held_against_itself(metrihost):
    machine = machines.Machine(metrihost)
    machine.gpu(energy_uj=None)
    assert verdicts(selftest(metrihost, "gpu-energy", before=machine.before)) == {"absent"}


@needs_root
def test_a_missing_permission_has_its_remedy_and_the_json_no_personal_data(metrihost):
    user = pwd.getpwuid(NOBODY).pw_name
    home = metrihost.folder / f"Jo's {user} files"
    shutil.copytree(metrihost.prefix, home / "prefix", ignore=shutil.ignore_patterns("fixtures"))
    machine = machines.server(metrihost, hostname="lab7.example.org")
    for counter in machine.counters.values():
        counter.chmod(0o400)
    (metrihost.folder / "release").write_text(f"6.1.0-{user}-lab7-GPU-00000000-5eed\n")
    before = [*machine.before, "sh", "-c",
              'mount --bind release /proc/sys/kernel/osrelease && exec "$@"', "sh", *AS_USER]
    metrihost.path = home / "prefix/bin/metrihost"

    shown = metrihost("selftest", "energy-rise", before=before).stdout
    assert "sudo chown $USER /sys/class/powercap/" in shown and "Jo" in shown
    text = metrihost("selftest", "--json", "energy-rise", before=before, env={"HOME": home}).stdout
    assert "sudo chown $USER /sys/class/powercap/" in text and "`sudo PATH " in text
    for personal in user, "Jo", "files", "lab7", "example", "5eed", metrihost.folder.name:
        assert personal not in text
    report = json.loads(text)
    assert report["version"] == metrihost("--version").stdout.split()[1]
    assert report["machine"] | {"nmi_watchdog": None} == {
        "kernel": "6.1.0-USER-HOST-UUID", "architecture": os.uname().machine,
        "cpu": "Simulated CPU", "cpus": os.cpu_count(), "allowed_cpus": len(pmus.CPUS),
        "perf_event_paranoid": PARANOID, "nmi_watchdog": None, "root": False,
        "pmus": report["machine"]["pmus"]}
    assert "software" in report["machine"]["pmus"]


def test_a_run_that_cannot_be_made_fails_every_check(metrihost):
    workload, = metrihost.prefix.glob("**/selftest-workload")
    before = [*OWN_MOUNTS, "sh", "-c", 'mount --bind /dev/null "$0" && exec "$@"', workload]
    checks = selftest(metrihost, "instructions", "faults", before=before)
    assert verdicts(checks) == {"fail"}
    assert re.match("even the simplest run fails: .*PATH", checks["faults"]["reason"])
    assert metrihost.prefix.name not in checks["faults"]["reason"]


def test_the_table_has_each_verdict_and_what_to_do(metrihost):
    result = metrihost("selftest", "faults", "bytes-read", "stacks", "perf-faults", status=1,
                       before=[metrihost.target("no_perf_event")],
                       env=with_flaws(metrihost, "bytes"))
    for line in (r"faults +5,000 \+/- 0.5% +[45],\d+  pass", r"bytes-read +\S+ MiB +\S+ MiB  fail",
                 "stacks +- +-  absent", "Absent: perf-faults: perf: .*",
                 "Failed: bytes-read: .*: 1,?000 B too low. The kernel's own count is off.*",
                 "1 passed, 1 failed, 2 absent, in .*--json`."):
        assert re.search(f"^  {line}$", result.stdout, re.M), result.stdout


def test_a_rank_tests_its_own_node(metrihost):
    env = {"OMPI_COMM_WORLD_RANK": 3, "OMPI_COMM_WORLD_SIZE": 8}
    assert verdicts(selftest(metrihost, "bytes-read", env=env)) == {"pass"}


def descendants(pid):
    """Their command lines, by pid."""
    found = {}
    with contextlib.suppress(OSError):
        for child in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            found[child] = pathlib.Path(f"/proc/{child}/cmdline").read_text().split("\0")
            found |= descendants(child)
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_selftest_leaves_nothing(metrihost, number):
    machine = machines.Machine(metrihost)
    machine.gpu()
    scratch = metrihost.folder / "scratch"
    scratch.mkdir()
    with metrihost.start("selftest", "gpu-energy", before=machine.before, env={"TMPDIR": scratch},
                         preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as test:
        wait_until(lambda: ["sleep"] in (words[1:2] for words in descendants(test.pid).values()))
        pids = descendants(test.pid)
        assert list(scratch.iterdir())
        test.send_signal(number)
        assert test.wait() == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not list(scratch.iterdir()) and not any(map(state_of, pids)))


def test_bad_usage(metrihost):
    assert "did you mean 'stacks'?" in metrihost("selftest", "stack", status=2).stderr
    assert "selftest --list" in metrihost("selftest", "everything", status=2).stderr
    assert "set TMPDIR" in metrihost("selftest", status=2, env={"TMPDIR": "absent"}).stderr


def test_the_page_describes_every_check(metrihost):
    names = re.findall(r"^\S+", metrihost("selftest", "--list").stdout, re.M)
    page = (metrihost.prefix / "share/man/man1/metrihost-selftest.1").read_text()
    items = page.split(".Ss Checks")[1].split(".Ss")[0]
    assert names == " , ".join(re.findall(r"^\.It Cm (.*)", items, re.M)).split(" , ")
