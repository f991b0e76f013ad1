"""Campaigns that really run: what they find, what they store, and how they survive."""
import csv
import json
import os
import pathlib
import pty
import random
import shlex
import shutil
import signal
import time

import pytest

import machines
from energy_checks import needs_another_user
from harness import AS_USER, assert_valid, state_of, wait_until
from launchers import MPIRUN

QUICK = ["--warmup", "0", "--idle", "0"]


def compare(metrihost, *arguments, **options):
    return json.loads(metrihost("compare", "--json", "-o", "out", *arguments, **options).stdout)


def comparison(results, metric):
    found, = (c for c in results["comparisons"] if c["metric"] == metric)
    return found


def rows(metrihost, folder="out"):
    with open(metrihost.folder / folder / "runs.csv", newline="") as file:
        return list(csv.DictReader(file, strict=True))


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def using(machine, joules, seconds=0.01):
    return shlex.join(machine.consume({"package-0": joules}, seconds))


@pytest.fixture
def machine(metrihost):
    return machines.server(metrihost, sockets=1, dram=False)


def test_a_known_saving_is_found(metrihost, machine):
    with machine.drawing({"package-0": 1}):
        results = compare(metrihost, "--runs", 6, "--idle", "300ms", "-n", "old", "-n", "new",
                          "-e", "page-faults", using(machine, 200), using(machine, 160),
                          before=machine.before, env={"OMP_NUM_THREADS": 3, "MY_TOKEN": "hunter2"})
    for metric in "energy", "net_energy":
        found = comparison(results, metric)
        assert (found["baseline"], found["candidate"], found["verdict"]) == ("old", "new", "less")
        assert found["low"] <= found["ratio"] == pytest.approx(0.8, abs=0.002)
    assert results["idle"]["measurements"] == 3
    assert results["idle"]["watts"] == pytest.approx(1, rel=0.5)
    assert comparison(results, "page-faults")["ratio"] > 0

    out = metrihost.folder / "out"
    assert metrihost.report("out") == results == json.loads((out / "results.json").read_text())
    assert "less energy than 'old', 95% CI [" in metrihost("report", "out").stdout
    for run, row in zip(results["runs"], rows(metrihost), strict=True):
        assert (row["configuration"], float(row["energy"])) == (run["configuration"],
                                                                run["values"]["energy"])
    assert_valid(out / results["runs"][-1]["trace"])
    metrihost("report", "out", "--html", "page.html")
    assert "net_energy" in (metrihost.folder / "page.html").read_text()
    assert results["machine"]["OMP_NUM_THREADS"] == "3"
    assert not any(b"hunter2" in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_a_region_is_compared_without_its_set_up(metrihost, machine):
    def program(set_up, solve):
        # The pauses put samples between the phases, so that their energies are exact.
        mark = f"sleep 0.1; {metrihost.path} mark"
        return (f"{using(machine, set_up)}; {mark} begin solve; sleep 0.1; "
                f"{using(machine, solve)}; {mark} end solve; sleep 0.1")
    results = compare(metrihost, *QUICK, "--runs", 2, "--region", "solve",
                      program(10, 100), program(200, 80), before=machine.before)
    assert comparison(results, "energy")["ratio"] == pytest.approx(0.8, abs=0.01)
    run = results["runs"][0]
    assert 0.2 < run["values"]["seconds"] < metrihost.report(f"out/{run['trace']}")["seconds"] - 0.2
    assert results["region"] == "solve" and run["marks"]["page-faults"].startswith("estimate")


def test_under_mpirun_the_job_is_compared(metrihost, machine):
    mpirun = shlex.join([*MPIRUN, "-n", "2"])
    with machine.drawing({"package-0": 0.1}):
        results = compare(metrihost, "--runs", 2, "--warmup", 0, "--idle", "100ms", "--launcher",
                          mpirun, using(machine, 100), using(machine, 80), before=machine.before)
    assert [c["metrics"]["energy"]["mean"] for c in results["configurations"]] == pytest.approx(
        [200, 160], abs=1)
    assert results["meter"] == "package-0, through powercap"
    assert results["idle"]["measurements"] == 3
    assert not any("left_processes" in run for run in results["runs"])


def test_under_mpirun_the_reason_is_the_ranks_and_not_the_launchers(metrihost):
    done = metrihost("compare", *QUICK, "--runs", 1, "--launcher", shlex.join([*MPIRUN, "-n", "2"]),
                     "true", "cat absent || { sleep 0.3; exit 1; }",  # mpirun may drop last words
                     before=machines.Machine(metrihost).before, status=1)
    why, = (line for line in done.stderr.splitlines() if "Energy cannot be measured" in line)
    assert "no RAPL counters" in why and "cat: absent" in done.stdout and "---" not in done.stdout


def test_a_job_of_two_nodes_and_a_rank_that_fails_unnoticed(metrihost):
    nodes = [machines.server(metrihost, sockets=1, dram=False, hostname=f"n{n}") for n in (0, 1)]
    (metrihost.folder / "launch").write_text("".join(
        f"PMI_RANK={rank} PMI_SIZE=2 MPI_LOCALNRANKS=1 COUNTER={node.counters['package-0']} "
        f'{shlex.join(node.before)} "$@" &\n' for rank, node in enumerate(nodes)) + "wait\n")
    consume = f"{metrihost.target('consume')} 0.01 $COUNTER 30000000"
    results = compare(metrihost, *QUICK, "--runs", 1, "--launcher", "sh launch", consume,
                      consume + "; exit $PMI_RANK", status=1)
    bad, good = sorted(results["runs"], key=lambda run: run["status"])
    assert (good["status"], good["nodes"], good["values"]["energy"]) == ("ok", 2, 60)
    assert (bad["status"], bad["exit_status"]) == ("failed", 1)


def test_a_foreign_plugin_is_compared(metrihost):
    results = compare(metrihost, *QUICK, "--runs", 2, "--plugin",
                      f"{metrihost.plugin('puppet')}=count", "true", "true")
    assert comparison(results, "count")["blocks"] == 2


def test_without_energy_it_compares_time_and_says_so(metrihost):
    done = metrihost("compare", "-r", 2, "true", "sleep 0.01",
                     before=machines.Machine(metrihost).before)
    assert "No energy was measured" in done.stdout and "time" in done.stdout
    assert "no RAPL counters" in done.stdout and "no RAPL counters" in done.stderr.split("run 1")[0]
    assert "run 4/4" in done.stderr and "\r" not in done.stderr and "idle" not in done.stderr


def test_the_lesser_defaults_are_listed_on_request(metrihost):
    brief = metrihost("compare", *QUICK, "--runs", 2, "-o", "out", "true", "true").stdout
    assert "task-clock" in brief and "page-faults" not in brief and "--all" in brief
    for option in ["--all"], ["--columns", "page-faults"]:
        assert "page-faults" in metrihost("report", "out", *option).stdout


def test_blocks_are_shuffled_by_the_seed(metrihost):
    def order(seed):
        shutil.rmtree(metrihost.folder / "out", ignore_errors=True)
        results = compare(metrihost, *QUICK, "--runs", 6, "--seed", seed, "true", "true", "true")
        return [run["configuration"] for run in results["runs"]]
    first = order(1)
    blocks = [tuple(first[i:i + 3]) for i in range(0, 18, 3)]
    assert all(sorted(block) == ["true", "true #2", "true #3"] for block in blocks)
    assert len(set(blocks)) > 1 and order(1) == first != order(2)


def test_commands_around_the_runs(metrihost):
    results = compare(metrihost, "--runs", 1, "--idle", 0, "--cooldown", "50ms",
                      "--setup", "echo s >>seen", "--prepare", "echo pa >>seen",
                      "--prepare", "echo pb >>seen", "--cleanup", "echo c >>seen",
                      "-n", "a", "-n", "b", "echo a >>seen", "echo b >>seen")
    turns = ["a", "b"] + [run["configuration"] for run in results["runs"]]
    assert lines(metrihost.folder / "seen") == ["s"] + [word for name in turns
                                                        for word in ("p" + name, name, "c")]
    assert len(turns) == 4


def test_a_matrix_reaches_the_command_as_text(metrihost):
    (metrihost.folder / "study.yaml").write_text("""
        command: echo "$THREADS" {size} "$WRAPPED" >>seen
        launcher: env WRAPPED={threads}
        parameters: {threads: [1, -2], size: ["=a; touch hacked", "b|_&%"]}
        environment: {THREADS: "t{threads}"}
        runs: 2
        warmup: 0
        idle: 0
        """)
    metrihost("campaign", "study.yaml")
    assert sorted(lines(metrihost.folder / "seen")) == sorted(
        2 * [f"t{n} {size} {n}" for n in (1, -2) for size in ("=a; touch hacked", "b|_&%")])
    assert not (metrihost.folder / "hacked").exists()
    assert {(row["parameter_threads"], row["parameter_size"])
            for row in rows(metrihost, "study-results")} == {
                (n, size) for n in ("1", "-2") for size in ("'=a; touch hacked", "b|_&%")}
    assert r"size=b\|\_\&%" in (metrihost.folder / "study-results/results.md").read_text()
    assert r"size=b\textbar{}\_\&\%" in (metrihost.folder / "study-results/results.tex").read_text()


def test_failed_runs_are_listed_and_never_averaged(metrihost):
    flaky = "echo >>count; [ $(wc -l <count) != 2 ] || { printf 'bad\\033[2J\\n' >&2; exit 3; }"
    results = compare(metrihost, *QUICK, "--runs", 4, "true", flaky, status=1)
    failed, = (run for run in results["runs"] if run["status"] != "ok")
    assert (failed["status"], failed["exit_status"], failed["block"]) == ("failed", 3, 2)
    assert comparison(results, "seconds")["blocks"] == 3
    assert [row["seconds"] for row in rows(metrihost) if row["status"] == "failed"] == [""]
    assert "bad" in (metrihost.folder / "out" / f"{failed['trace']}.stderr").read_text()
    assert "exit status 3: bad?[2J" in metrihost("report", "out").stdout


def test_a_run_is_not_blamed_for_the_words_of_a_daemon(metrihost):
    daemon = ("setsid sh -c 'touch up; read x <go; echo late >&2; echo >done' & "
              "until [ -e up ]; do sleep 0.01; done")
    command = f"if mkfifo go done 2>&-; then {daemon}; else echo >go; read x <done; exit 3; fi"
    results = compare(metrihost, *QUICK, "--runs", 1, command, command, status=1)
    assert results["runs"][1]["reason"] == "exit status 3"
    assert not list(metrihost.folder.glob("out/**/*.stderr"))


def test_runs_with_invalid_energy_are_left_out(metrihost, machine):
    results = compare(metrihost, *QUICK, "--runs", 2, using(machine, 10), using(machine, 100000),
                      before=machine.before, status=1)
    assert sorted(run["status"] for run in results["runs"]) == ["invalid"] * 2 + ["ok"] * 2
    assert comparison(results, "energy")["ratio"] is None
    assert "no-energy" in " ".join(results["notes"])
    done = metrihost("compare", "--no-energy", "-r", 2, "true", using(machine, 100000),
                     before=machine.before)
    assert "package-0" not in done.stdout


@needs_another_user
def test_a_user_who_can_read_only_the_gpus_gets_marked_results(metrihost, machine):
    machine.counters["package-0"].chmod(0o400)
    machine.gpu()
    old, new = (shlex.join(machine.consume({"gpu0": joules})) for joules in (20, 10))
    results = compare(metrihost, *QUICK, "--runs", 2, old, new, before=[*machine.before, *AS_USER])
    energy = comparison(results, "energy")
    assert energy["ratio"] == 0.5 and energy["text"].endswith("(from partial figures)")
    assert all(word in results["metrics"][0]["note"] for word in ("permission", "is short"))


def test_idle_power_leaves_out_the_time_that_reading_gpus_takes(metrihost):
    machine = machines.Machine(metrihost)
    for _ in range(4):
        machine.gpu()
    command = shlex.join(machine.consume(dict.fromkeys(machine.counters, 1)))
    with machine.drawing(dict.fromkeys(machine.counters, 50)):
        results = compare(metrihost, "--runs", 1, "--warmup", 0, "--idle", "200ms", command,
                          command, before=machine.before)
    watts = [metrihost.report(f"out/idle/00{n}")["energy"]["mean_watts"] for n in (1, 2)]
    assert results["idle"]["watts"] == pytest.approx(sum(watts) / 2)


def test_energy_that_misses_the_end_of_a_run_is_left_out(metrihost, machine):
    counter = machine.counters["package-0"]
    results = compare(metrihost, *QUICK, "--runs", 1, "-i", "10ms",
                      "--prepare", f"echo 1000000 >{counter}", using(machine, 10),
                      f"{using(machine, 5)}; sleep 0.3; echo unreadable >{counter}",
                      before=machine.before, status=1)
    assert [c["metrics"]["energy"]["runs"] for c in results["configurations"]] == [1, 0]


def test_a_campaign_that_has_to_stop_cleans_up(metrihost):
    metrihost("compare", "--prepare", "touch held", "--cleanup", "rm held", "true", "./absent",
              "--idle", 0, status=1)
    assert not (metrihost.folder / "held").exists()


def test_levels_and_formulas_are_compared_too(metrihost):
    results = compare(metrihost, *QUICK, "--runs", 2, "-e", "page-faults,peak-rss", "--per-thread",
                      "--derive", "power=2 * page-faults", "true", "sleep 0.01")
    values = results["runs"][0]["values"]
    assert values["metric:power"] == 2 * values["page-faults"] and "max:peak-rss" in values


def test_a_time_out_ends_the_whole_process_group(metrihost):
    results = compare(metrihost, *QUICK, "--runs", 1, "--timeout", "1s", "true",
                      "sleep 100 & echo $! >pid; sleep 100", status=1)
    assert sorted(run["status"] for run in results["runs"]) == ["ok", "timeout"]
    assert not state_of(*lines(metrihost.folder / "pid"))


def test_what_a_run_leaves_behind_cannot_disturb_the_next(metrihost):
    results = compare(metrihost, *QUICK, "--runs", 1, "true", "sleep 100 & echo $! >pid")
    assert not state_of(*lines(metrihost.folder / "pid"))
    assert "left processes behind" in " ".join(results["notes"])
    assert comparison(results, "seconds")["text"].endswith("background jobs were cut short")


@pytest.mark.parametrize("arguments, complaint", [
    (["-e", "page-fualts", "true", "true"], "page-fualts"),
    (["true", "./absent"], "./absent"),
    (["cat absent", "wc absent"], "every warm-up failed"),
    (["--prepare", "echo no disk >&2; false", "true", "true"], "no disk"),
    (["--launcher", "./absent-mpirun -n 2", "true", "true"], "absent-mpirun"),
    (["--region", "solve", "true", "true"], "solve"),
])
def test_a_plan_that_cannot_start_stops_at_once_and_can_be_mended(metrihost, arguments, complaint):
    done = metrihost("compare", "-o", "out", "--idle", 0, *arguments, status=1)
    assert complaint in done.stderr and "run 1/" not in done.stderr
    assert len(compare(metrihost, *QUICK, "--runs", 1, "true", "true")["runs"]) == 2


def test_killed_at_random_points_it_resumes_to_the_same_runs(metrihost):
    # mkdir fails if a clean-up was skipped, and flock if two runs overlap.
    arguments = ["compare", "--json", "--runs", 15, "--idle", 0, "--prepare", "mkdir held",
                 "--cleanup", "rm -rf held", "flock -n . sleep 0.01", "flock -n . sleep 0.02"]
    chance, kept, folder = random.Random(5), [], metrihost.folder / "out"
    for kill in range(14):
        with metrihost.start(*arguments, "-o", "out") as process:
            if kill % 2:
                any(line.startswith("run ") for line in process.stderr)
            time.sleep(chance.uniform(0, 0.005 if kill < 3 else 0.06))
            process.kill()
        logged = [line for line in lines(folder / "log.jsonl") if '"kind":"run"' in line]
        assert logged[:len(kept)] == kept
        kept = logged
    assert len(kept) >= 7
    resumed = json.loads(metrihost(*arguments, "-o", "out").stdout)
    whole = json.loads(metrihost(*arguments, "--seed", resumed["seed"], "-o", "whole").stdout)

    def identities(results):
        return [[run[key] for key in ("run", "block", "configuration", "status", "trace")]
                for run in results["runs"]]
    assert identities(resumed) == identities(whole) and len(rows(metrihost, folder)) == 30
    assert len(list(folder.glob("runs/*/traces.otf2"))) == len(list(folder.glob("runs/*"))) == 30


def start_and_hang(metrihost, **options):
    """A campaign whose third run lasts until the file `go` exists; gives that run's pid too."""
    command = "echo >>count; [ $(wc -l <count) != 3 -o -e go ] || { echo $$ >pid; sleep 100; }"
    arguments = ["compare", "--json", "-o", "out", *QUICK, "--runs", 3, command, command]
    process = metrihost.start(*arguments, **options)
    wait_until(lambda: lines(metrihost.folder / "pid"))
    (metrihost.folder / "go").touch()
    return process, arguments, int(*lines(metrihost.folder / "pid"))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_stopped_campaign_leaves_no_run_behind(metrihost, number):
    process, arguments, pid = start_and_hang(
        metrihost, start_new_session=True, before=["env", "--default-signal"])
    with process:
        assert "another campaign" in metrihost(*arguments, status=2).stderr
        unfinished = metrihost.report("out")
        assert not unfinished["finished"] and len(unfinished["runs"]) == 2
        os.killpg(process.pid, number)
        assert process.wait() == -number
    with open(metrihost.folder / "out/log.jsonl", "a") as log:
        log.write('{"kind":"run","run":3,"blo')
    results = json.loads(metrihost(*arguments).stdout)
    assert not state_of(pid)
    assert results["runs"][:2] == unfinished["runs"] and results["seed"] == unfinished["seed"]
    assert [run["session"] for run in results["runs"]] == [1, 1, 2, 2, 2, 2]


def test_a_run_that_outlived_even_the_guard_holds_up_the_resume(metrihost):
    process, arguments, pid = start_and_hang(metrihost)
    with process:
        children = pathlib.Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        os.kill(int(children.split()[0]), signal.SIGKILL)
        process.kill()
    try:
        assert "still going" in metrihost(*arguments, status=1).stderr
    finally:
        os.killpg(os.getpgid(pid), signal.SIGKILL)
    assert len(json.loads(metrihost(*arguments).stdout)["runs"]) == 6


def test_a_changed_plan_or_program_is_refused(metrihost):
    program = metrihost.folder / "app"
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)
    arguments = ["compare", "--json", "-o", "out", *QUICK, "--runs", 2, "true", "./app"]
    first = metrihost(*arguments).stdout
    again = metrihost(*arguments)
    assert again.stdout == first and "is finished" in again.stderr
    fewer_runs = [1 if word == 2 else word for word in arguments]
    assert "runs was 2, and is now 1" in metrihost(*fewer_runs, status=2).stderr
    assert "seed was" in metrihost(*arguments, "--seed", 2**60, status=2).stderr
    assert "it had './app', which is now" in metrihost(*arguments[:-1], "true", status=2).stderr
    program.write_text("#!/bin/sh\n:\n")
    assert "program ./app was" in metrihost(*arguments, status=2).stderr
    assert metrihost("report", "out", "--json").stdout == first


@pytest.mark.parametrize("name", ["notes.txt", "plan.json", "log.jsonl"])
def test_a_folder_with_other_files_is_left_alone(metrihost, name):
    (metrihost.folder / "out").mkdir()
    (metrihost.folder / "out" / name).write_text("{}\n")
    metrihost("compare", "-o", "out", "true", "true", status=2)
    assert [path.read_text() for path in metrihost.folder.glob("out/*")] == ["{}\n"]


def test_the_default_folder_is_resumed_until_it_is_finished(metrihost):
    arguments = ["compare", *QUICK, "--runs", 1, "--cleanup", "test -e go", "true", "true"]
    metrihost(*arguments, status=1)
    (metrihost.folder / "go").touch()
    assert "after 1 of 2 runs" in metrihost(*arguments).stderr
    assert "Making 2 runs" in metrihost(*arguments).stderr
    assert len(list(metrihost.folder.glob("compare-*/results.json"))) == 2


def test_energy_back_ends_are_never_mixed(metrihost, machine):
    other = machines.Machine(metrihost)
    other.pmu([0], ["energy-pkg"])
    command = f"{using(machine, 5)}; " + shlex.join(other.consume({"energy-pkg@0": 5}, 0.01))
    arguments = ["compare", "-o", "out", *QUICK, "--runs", 2, "--cleanup", "test -e go",
                 command, command]
    assert "1 of 4 runs" in metrihost(*arguments, before=machine.before, status=1).stderr
    (metrihost.folder / "go").touch()
    assert "cannot be compared" in metrihost(*arguments, before=other.before, status=1).stderr
    metrihost(*arguments, before=machine.before)
    assert [float(row["energy"]) for row in rows(metrihost)] == pytest.approx([5] * 4)


def test_a_terminal_gets_a_bar_with_the_time_left(metrihost):
    ours, theirs = pty.openpty()
    metrihost("compare", *QUICK, "--runs", 2, "true", "true", stderr=theirs, env={"TERM": "xterm"})
    shown = b""
    while b"Traces" not in shown:
        shown += os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert b"\r[##########..........]  50%" in shown and b"s left  run 3/4" in shown


@pytest.mark.parametrize("arguments, complaint", [
    (["true"], "two commands"),
    (["--runs", "0", "a", "b"], "--runs: '0' is not a whole number"),
    (["--cooldown", "60", "a", "b"], "has no unit"),
    (["-n", "one", "a", "b"], "2 commands and 1 --name"),
    (["a", " "], "a command is empty"),
])
def test_bad_usage(metrihost, arguments, complaint):
    assert complaint in metrihost("compare", *arguments, status=2).stderr
    assert not list(metrihost.folder.iterdir())
