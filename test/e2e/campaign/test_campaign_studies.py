"""Work done, servers, waits, and campaigns that grow."""
import collections
import json
import shlex
import shutil
import socket
import sys

import pytest

import machines
from harness import SOURCE, state_of, wait_until

QUICK = ["--warmup", 0, "--idle", 0]
QUICK_PLAN = "warmup: 0\nidle: 0\nno-energy: true\n"


@pytest.fixture
def machine(metrihost):
    return machines.server(metrihost, sockets=1, dram=False)


def using(machine, joules, seconds=0.002):
    return shlex.join(machine.consume({"package-0": joules}, seconds))


def compare(metrihost, *arguments, **options):
    return json.loads(metrihost("compare", "--json", "-o", "out", *QUICK, *arguments,
                                **options).stdout)


def campaign(metrihost, plan, *arguments, **options):
    (metrihost.folder / "study.yaml").write_text(plan)
    return metrihost("campaign", "--json", "study.yaml", *arguments, **options)


def means(results, metric):
    return [c["metrics"][metric]["mean"] for c in results["configurations"]]


def comparisons(results, metric):
    return {c["candidate"]: c for c in results["comparisons"] if c["metric"] == metric}


def test_joules_for_each_token_have_the_true_ratio(metrihost, machine):
    results = compare(
        metrihost, "-r", 3, "--capture", r"tokens=made ([\d.]+) tokens", "--derive",
        "per_token=energy/tokens", "-n", "a", "-n", "b",
        f"{using(machine, 10)}; printf 'made 1 tokens\\rmade 100 tokens'",
        f"{using(machine, 12)}; echo made 400 tokens >&2", before=machine.before)
    assert means(results, "per_token") == pytest.approx([0.1, 0.03])
    ratio = comparisons(results, "per_token")["b"]
    assert [ratio["low"], ratio["ratio"], ratio["high"]] == pytest.approx([0.3] * 3)


def test_formulas_use_parameters_and_the_programs_counts(metrihost):
    results = json.loads(campaign(metrihost, QUICK_PLAN + f"""
command: {metrihost.target("marked")} count=items={{n}}0
parameters: {{n: [2, 3]}}
derive: {{product: items * n}}
runs: 1""").stdout)
    assert means(results, "product") == [40, 90]


@pytest.mark.parametrize("options, complaint, status", [
    (["--capture", "n=absent ([0-9]+)"], "no line of its output matches the capture 'n'", 1),
    (["--capture", "n=([0-9,]+)"], "found '1,234', which is no plain number", 1),
    (["--capture", "n=([0-9]+"], "no extended regular expression", 2),
    (["--capture", "n=1" + "*" * 100 + "++++++"], "too large", 2),
    (["--capture", "energy=(1)"], "the name 'energy' is taken", 2),
    (["--capture", "tokens=(1)", "--derive", "x=seconds/tokns"], "did you mean 'tokens'", 1),
    (["--server", "sleep 9"], "a server needs 'ready'", 2),
    (["--server", "echo no model >&2", "--ready", "false"], "ended before the run: no model", 1),
    (["--server", "sleep 9", "--ready", "false", "--ready-timeout", "50ms"], "was not ready", 1),
    (["--wait-for-quiet", "0.1"], "write one like 10%", 2),
])
def test_a_slip_is_found_before_the_runs(metrihost, options, complaint, status):
    done = metrihost("compare", "--no-energy", *options, "echo 1,234", "echo 1,234", status=status)
    assert complaint in done.stderr and "run 1/" not in done.stderr


def test_several_regions_are_compared_beside_the_whole_run(metrihost, machine):
    def command(**joules):
        mark = f"{metrihost.path} mark"
        return "; ".join(f"{mark} begin {name}; sleep 0.05; {using(machine, amount)}; sleep 0.05; "
                         f"{mark} end {name}" for name, amount in joules.items())
    results = compare(metrihost, "-r", 1, "--region", "load", "--region", "solve",
                      command(load=5, solve=20), command(load=5, solve=10), before=machine.before)
    assert means(results, "energy") == pytest.approx([25, 15])
    assert means(results, "load:energy") == pytest.approx([5, 5], rel=0.2)
    assert means(results, "solve:energy") == pytest.approx([20, 10], rel=0.2)


@pytest.mark.parametrize("has_rapl", [False, True])
def test_a_meter_is_the_energy_of_runs_and_of_idle_power(metrihost, machine, has_rapl):
    (metrihost.folder / "watts").write_text("80\n")
    results = json.loads(campaign(metrihost, f"""
command: {using(machine, 1, 0.2)}
meters: wall:W=file:watts
{"energy-from: wall" if has_rapl else ""}
runs: 1
warmup: 0
idle: 100ms""", before=(machine if has_rapl else machines.Machine(metrihost)).before).stdout)
    assert results["meter"].startswith("wall")
    assert means(results, "power") == pytest.approx([80], rel=0.25)
    assert results["idle"]["watts"] == pytest.approx(80, rel=0.25)


def test_stacks_are_sampled_only_on_request(metrihost):
    work = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
    for options in [], ["--stacks=999"]:
        shutil.rmtree(metrihost.folder / "out", ignore_errors=True)
        compare(metrihost, "-r", 1, "--no-energy", *options, work, "true")
        functions = [metrihost.report(f"out/runs/00000{n}").get("functions") for n in (1, 2)]
        assert any(functions) == bool(options)


@pytest.mark.parametrize("values, expected", [
    ("1..64 times 4", "1 4 16 64"), ("[0..0.3 step 0.1, 7]", "0 0.1 0.2 0.3 7"),
    ("800MHz..1.7GHz step 400 MHz", "0.8GHz 1.2GHz 1.6GHz"), ("[2..6k step 2]", "2k 4k 6k")])
def test_ranges(metrihost, values, expected):
    plan = json.loads(campaign(metrihost, f"command: x {{n}}\nparameters:\n  n: {values}",
                               "--dry-run").stdout)
    assert [c["parameters"]["n"] for c in plan["configurations"]] == expected.split()


@pytest.mark.parametrize("lines, complaint", [
    ("parameters: {n: 1..9 step 0}", "the range 1..9 step 0 must rise"),
    ("parameters: {n: 0..8 times 2}", "must rise"),
    ("parameters: {n: 1W..2GHz step 1}", "mixes units"),
    ("parameters: {n: 1, frequency: 2GHz}", "list it under 'machine'"),
    ("parameters: {n: 1..2}\nexclude: {n: 3}", "line 3: unknown value '3'"),
    ("parameters: {n: 1..2}\nexclude: {n: 1..2}", "leaves no configuration"),
    ("parameters: {n: 1}\nteardown: rm {n}", "use 'cleanup'"),
    ("parameters: {n: 1}\nready: 80", "no 'server'"),
    ("parameters: {n: 1}\nserver: y\nready: localhost:80", "takes the port alone"),
    ("capture:\n- t=tokens: (.*)", "line 3: YAML takes the colon after 't=tokens'"),
])
def test_a_bad_file_gets_the_remedy(metrihost, lines, complaint):
    assert complaint in campaign(metrihost, "command: x {n}\n" + lines, "--dry-run",
                                 status=2).stderr


def test_excluded_configurations_are_left_out(metrihost):
    plan = json.loads(campaign(metrihost, """
commands: {old: 'x {n}', new: 'y {n}'}
parameters: {n: 1..4}
exclude: [{command: old, n: [3, 4]}, {n: 1}, {n: 4, command: new}]""", "--dry-run").stdout)
    assert [(c["name"], c["baseline"]) for c in plan["configurations"]] == [
        ("old n=2", 0), ("new n=2", 0), ("new n=3", 2)]


def test_a_warm_up_by_time_makes_whole_rounds(metrihost):
    metrihost("compare", "-o", "out", "--no-energy", "-r", 1, "-w", "600ms", "sleep 0.05", "true")
    log = list(map(json.loads, (metrihost.folder / "out/log.jsonl").read_text().splitlines()))
    warmups = [entry for entry in log if entry["kind"] == "warmup"]
    assert len(warmups) % 2 == 0 and len(warmups) <= 24

    def seconds(entry):
        hours, minutes, rest = entry["started"][11:-1].split(":")
        return int(hours) * 3600 + int(minutes) * 60 + float(rest)
    first_run = next(entry for entry in log if entry["kind"] == "run")
    assert (seconds(first_run) - seconds(log[0])) % 86400 >= 0.599


SERVER = """
import mmap, socket, sys
def touch(pages):
    memory = mmap.mmap(-1, pages * mmap.PAGESIZE)
    memory[::mmap.PAGESIZE] = b"x" * pages
touch(5000)
with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
    while True:
        with listener.accept()[0] as client:
            if pages := client.recv(16):
                touch(int(pages))
"""
CLIENT = """
import socket, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    server.send(sys.argv[2].encode())
    server.recv(1)
"""


def test_a_server_is_counted_during_the_run_alone(metrihost):
    (metrihost.folder / "server.py").write_text(SERVER)
    (metrihost.folder / "client.py").write_text(CLIENT)
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        plan = QUICK_PLAN + f"""
command: {sys.executable} -S client.py {port} {{pages}}
server: {sys.executable} -S server.py {port}
ready: {port}
parameters: {{pages: [1000, 3000]}}
derive: {{per_page: server:page-faults / pages}}
cooldown: 100ms
runs: 1"""
        assert f"listens on port {port} already" in campaign(metrihost, plan, status=1).stderr
    results = json.loads(campaign(metrihost, plan).stdout)
    assert means(results, "per_page") == pytest.approx([1, 1], rel=0.1)
    socket.create_server(("127.0.0.1", port)).close()


def test_a_server_that_dies_fails_the_run(metrihost):
    results = compare(metrihost, "-r", 1, "--no-energy", "--prepare", "rm -f up stop", "--ready",
                      "test -e up", "--server", "touch up; until test -e stop; do sleep 0.01; done",
                      "true", "touch stop; sleep 1", status=1)
    assert sorted(run.get("reason", "") for run in results["runs"]) == [
        "", "the server ended during the run"]


def test_a_server_does_not_outlive_a_killed_campaign(metrihost):
    with metrihost.start("compare", "--no-energy", "--server", "echo $$ >pid; exec sleep 60",
                         "--ready", "test -s pid", "touch begun; sleep 60", "true") as process:
        wait_until((metrihost.folder / "begun").exists)
        process.kill()
    wait_until(lambda: not state_of(int((metrihost.folder / "pid").read_text())))


def with_proc_stat(metrihost, machine):
    """A machine whose CPUs are busy only when a command says so, in hundredths of a second."""
    stat = metrihost.folder / "stat"
    stat.write_text("cpu  000000 0 0 0 0 0 0 0 0 0\ncpu0 000000 0 0 0 0 0 0 0 0 0\n")
    return [*machine.before, "sh", "-c", f'mount --bind {stat} /proc/stat && exec "$@"', "sh"]


BUSY = "printf 'cpu  %06d 0 0 0 0 0 0 0 0 0\\ncpu0 %06d' $n $n 1<>stat"


def test_what_others_used_is_recorded_and_told(metrihost, machine):
    work = using(machine, 10, 0.3)
    done = metrihost("compare", "--json", "-o", "out", *QUICK, "-r", 1, "-n", "alone", "-n", "busy",
                     work, f"{work}; n=500; {BUSY}", before=with_proc_stat(metrihost, machine))
    runs = {run["configuration"]: run for run in json.loads(done.stdout)["runs"]}
    assert runs["alone"]["other_cpu_seconds"] == 0 and "busy_machine" not in runs["alone"]
    assert runs["busy"]["other_cpu_seconds"] == pytest.approx(5, abs=0.4)
    assert runs["busy"]["busy_machine"] and runs["busy"]["own_joules"] < 1
    assert done.stderr.count("on a busy machine") == 1


def test_runs_wait_for_a_quiet_machine(metrihost, machine):
    neighbour = (f"(n=0; while [ $n -lt 500 ]; do n=$((n + 20)); {BUSY}; sleep 0.03; done; "
                 "touch quiet) &")
    results = compare(metrihost, "-r", 1, "--no-energy", "--wait-for-quiet", "10%", "--setup",
                      neighbour, "ls quiet", "ls quiet", before=with_proc_stat(metrihost, machine))
    assert results["excluded_runs"] == 0


def test_runs_wait_for_a_cool_machine_but_not_for_ever(metrihost, machine):
    sensor = machine.hwmon("coretemp", temp1_input=70000) / "temp1_input"
    arguments = ["-r", 1, "--no-energy", "--wait-for-cool", "50C", "true", "true"]
    assert "still at 70 C" in metrihost("compare", "--wait-limit", "1ms", *arguments,
                                        before=machine.before, status=1).stderr
    results = compare(metrihost, "--setup", f"(sleep 0.3; printf 45000 1<>{sensor}) &", *arguments,
                      before=machine.before)
    assert [run["celsius"] for run in results["runs"]] == [45, 45]


def test_a_later_variant_is_compared_only_in_blocks_that_it_shares(metrihost, machine):
    """In the second sitting everything takes twice the energy."""
    consume = shlex.join(machine.consume({"package-0": 0}, 0.002)[:-1])
    plan = (f"command: {consume} $(({{n}} * DRIFT * 1000000))\nwarmup: 0\nidle: 0\n"
            "parameters: {n: [%s]}\nruns: %d")

    def sitting(values, runs, drift):
        return json.loads(campaign(metrihost, plan % (values, runs), before=machine.before,
                                   env={"DRIFT": drift}).stdout)
    first = sitting("10, 30", 2, 1)
    second = sitting("10, 20, 30", 2, 2)
    assert [run["started"] for run in second["runs"][:4]] == [r["started"] for r in first["runs"]]
    assert {name: (c["ratio"], c["blocks"]) for name, c in comparisons(second, "energy").items()
            } == {"n=20": (pytest.approx(2), 2), "n=30": (pytest.approx(3), 2)}
    third = sitting("10, 20, 30", 3, 1)
    assert collections.Counter(run["configuration"] for run in third["runs"]) == {
        "n=10": 5, "n=20": 3, "n=30": 3}
    refusal = campaign(metrihost, plan % ("5, 10, 30, 20", 3), status=2).stderr
    assert "the baseline of 'n=20' was 'n=10', and is now 'n=5'" in refusal


def test_a_campaign_of_an_earlier_release_can_be_extended(metrihost, machine):
    folder = metrihost.folder / "out"
    shutil.copytree(SOURCE / "test/stored/format-1/campaign", folder)
    # Its programs are not kept, so these stand in for them, without their checksums.
    stored = json.loads((folder / "plan.json").read_text())
    stored["plan"].update(programs={}, idle=0)
    (folder / "plan.json").write_text(json.dumps(stored))
    before = metrihost.report("out")
    machine = machines.server(metrihost, sockets=1, dram="dram" in before["meter"])
    joules = {domain: 1 for domain in machine.counters}
    for name in "old", "new", "newer":
        (metrihost.folder / name).write_text(
            f"#!/bin/sh\n{shlex.join(machine.consume(joules, 0.002))}\n")
        (metrihost.folder / name).chmod(0o755)
    after = compare(metrihost, "-r", 3, "-e", "energy", "old", "new", "newer",
                    before=machine.before, env={"PATH": f"{metrihost.folder}:/usr/bin:/bin"})
    assert [run["values"]["energy"] for run in after["runs"][:4]] == [
        run["values"]["energy"] for run in before["runs"]]
    assert [c["blocks"] for c in comparisons(after, "energy").values()] == [3, 3]
