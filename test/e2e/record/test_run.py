"""`metrihost run`: totals, targets, folders and what users get wrong."""
import json
import os
import subprocess
import time

import otf2
import pytest

import pmus
from harness import (AS_USER, IS_ROOT, NOBODY, assert_valid, problems, read_samples, totals,
                     wait_until)

# Burns CPU time in a thread and a child, and prints what the kernel says that all of them used.
WORK = """
import json, os, resource, subprocess, sys, threading, time
def burn():
    blocks = [bytearray(b"x") * 4096 for _ in range(20000)]
    start = time.thread_time()
    while time.thread_time() - start < 0.5: sum(range(1000))
thread = threading.Thread(target=burn); thread.start(); thread.join()
subprocess.run([sys.executable, "-c", "b = bytearray(b'x') * 50_000_000"])
used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
print(json.dumps({"cpu": sum(u.ru_utime + u.ru_stime for u in used),
                  "faults": sum(u.ru_minflt + u.ru_majflt for u in used)}), flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("before", [[], AS_USER], ids=["caller", "user"])
def test_totals_agree_with_getrusage(metrihost, before):
    done = metrihost("run", "-o", "run", "--", "/usr/bin/python3", "-c", WORK, before=before)
    assert_valid(metrihost.folder / "run")
    expected, found = json.loads(done.stdout), totals(metrihost.report())
    assert found["page-faults"] == pytest.approx(expected["faults"], rel=0.01)
    # A hypervisor's stolen time is in task-clock but not in getrusage.
    assert found["task-clock"] == pytest.approx(expected["cpu"], rel=0.1)
    assert found["context-switches"] > 0
    assert "CPU time" in done.stderr and "Trace: run" in done.stderr


def test_totals_are_whole_at_an_interval_longer_than_the_run(metrihost):
    report = metrihost.record("-e", "page-faults", "-i", "1h", "--", "true")
    first, last = read_samples(metrihost.folder / "run")["page-faults"]
    assert totals(report)["page-faults"] == last.value - first.value > 20


def test_trace_has_the_tree_the_clock_and_the_facts(metrihost):
    before = time.time()
    metrihost.record("-e", "page-faults", "-i", "5ms", "--", "sleep", "0.2")
    with otf2.reader.open(str(metrihost.folder / "run/traces.otf2")) as trace:
        definitions = trace.definitions
        assert [node.class_name for node in definitions.system_tree_nodes] == ["machine", "node"]
        assert list(definitions.system_tree_nodes)[1].name == os.uname().nodename
        assert before <= definitions.clock_properties.realtime_timestamp / 1e9 <= time.time()
        facts = {fact.name.removeprefix("metrihost::"): fact.value
                 for fact in definitions.location_group_properties}
    assert [value for key, value in facts.items() if "argument" in key] == ["sleep", "0.2"]
    assert facts["exit_status"] == "0" and facts["interval_ns"] == "5000000"
    due = (int(facts["ended"]) - int(facts["started"])) // 5_000_000
    assert int(facts["ticks"]) + int(facts["missed_ticks"]) >= due - 1
    samples = read_samples(metrihost.folder / "run")["page-faults"]
    assert len(samples) == int(facts["ticks"]) + 2
    assert samples[0].time <= int(facts["started"]) and samples[-1].time >= int(facts["ended"])
    assert samples[0].scope.name == "sleep"


def test_a_long_timeline_passes_through_the_scratch_file_in_order(metrihost):
    metrihost.record("--plugin", f"{metrihost.plugin('puppet')}=a", "--plugin", "puppet=swapped",
                     "--", "true", env={"PUPPET_SYNC": 3, "PUPPET_COUNT": 20000})
    samples = read_samples(metrihost.folder / "run")
    for name in "a", "swapped":
        assert [sample.value for sample in samples[name]] == list(range(20000))
    assert sorted(os.listdir(metrihost.folder / "run")) == ["traces", "traces.def", "traces.otf2"]


def test_attach_measures_every_existing_thread_and_leaves_it_running(metrihost):
    script = ("import threading, time\n"
              "def spin():\n"
              "    while True: pass\n"
              "threading.Thread(target=spin).start(); print(flush=True); time.sleep(60)")
    with subprocess.Popen(["/usr/bin/python3", "-c", script], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            report = metrihost.record("-p", process.pid, "--duration", "0.4s", "-e", "task-clock")
            assert process.poll() is None
        finally:
            process.kill()
    assert report["seconds"] >= 0.4 and report["exit_status"] is None
    assert 0.02 < totals(report)["task-clock"] < report["seconds"] * 1.1


def test_attach_ends_with_the_process(metrihost):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        with metrihost.start("run", "-o", "run", "-p", process.pid) as recorder:
            journal = metrihost.folder / "run/journal"
            wait_until(lambda: journal.exists() and b"started" in journal.read_bytes())
            process.stdin.close()
            assert recorder.wait(30) == 0
    assert metrihost.report()["complete"]


def test_attach_sees_the_end_on_a_kernel_without_pidfd(metrihost):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        recorder = metrihost.start("run", "-o", "run", "-p", process.pid,
                                   before=[metrihost.target("old_kernel")])
        journal = metrihost.folder / "run/journal"
        wait_until(lambda: journal.exists() and b"started" in journal.read_bytes())
    with recorder:
        assert recorder.wait(30) == 0
    assert metrihost.report()["complete"]


def test_whole_machine(metrihost):
    report = metrihost.record("-a", "--duration", "0.2s", "-e", "context-switches")
    assert totals(report)["context-switches"] > 0
    samples = read_samples(metrihost.folder / "run")["context-switches"]
    assert samples[0].scope.class_name == "node"


def test_duration_ends_the_measuring_but_not_the_command(metrihost):
    script = "until test -e run/traces.otf2; do sleep 0.05; done; echo alive; exit 5"
    done = metrihost("run", "-o", "run", "--duration", "0.1s", "--", "sh", "-c", script, status=5)
    assert done.stdout == "alive\n" and metrihost.report()["complete"]


def test_default_folders_never_collide(metrihost):
    for _ in range(3):
        metrihost("run", "-q", "--", "/bin/true")
    folders = list(metrihost.folder.glob("metrihost-true-*"))
    assert len(folders) == 3
    for folder in folders:
        assert_valid(folder)


def test_a_folder_with_content_is_never_overwritten(metrihost):
    (metrihost.folder / "run").mkdir()
    (metrihost.folder / "run/precious").write_text("data")
    done = metrihost("run", "-o", "run", "--", "touch", "ran", status=125)
    assert "not empty" in done.stderr and not (metrihost.folder / "ran").exists()
    assert os.listdir(metrihost.folder / "run") == ["precious"]


def test_a_read_only_folder_stops_the_run(metrihost):
    (metrihost.folder / "closed").mkdir(0o555)
    done = metrihost("run", "-o", "closed/run", "--", "touch", "ran", before=AS_USER, status=125)
    assert "Permission denied" in done.stderr and "-o" in done.stderr
    assert not (metrihost.folder / "ran").exists()


def test_names_with_spaces_other_scripts_and_bad_bytes(metrihost):
    report = metrihost.record("--", "true", "日本語 <b>", os.fsdecode(b"\xff"), "x" * 131000,
                              output="my runs/größe 1")
    assert report["command"] == ["true", "日本語 <b>", "\ufffd", "x" * 131000]


def test_the_run_survives_a_command_that_deletes_its_folder(metrihost):
    assert metrihost.record("--", "rm", "-rf", "run")["complete"]


@pytest.mark.parametrize("arguments, message", [
    (["-e", "page-fualts"], "did you mean 'page-faults'"),
    (["-e", "proc:cycles"], "leave out 'proc:'"),
    (["-e", ","], "empty"),
    (["-i", "10"], "has no unit"),
    (["-i", "2,5ms"], "decimal point"),
    (["-i", "1ns"], "shortest"),
    (["--intervall", "1s"], "did you mean --interval"),
    (["-p", "4194999"], "no process"),
    (["--plugin", "absent"], "libabsent.so"),
    (["--derive", "x=page-faults/"], "^"),
    (["--user", "no such user"], "no user"),
])
def test_bad_input_stops_the_run_and_leaves_nothing(metrihost, arguments, message):
    done = metrihost("run", *arguments, "--", "touch", "ran", status=125)
    assert message in done.stderr
    assert os.listdir(metrihost.folder) == []


def test_members_carry_the_names_that_were_typed(metrihost):
    report = metrihost.record("-e", "faults, proc:page-faults,faults", "-e", "cpu-time", "true")
    assert set(totals(report)) == {"faults", "proc:page-faults", "cpu-time"}


def test_score_p_variables_carry_over(metrihost):
    report = metrihost.record("--", "true", env={
        "SCOREP_METRIC_PERF": "page-faults;task-clock", "SCOREP_METRIC_PERF_SEP": ";",
        "SCOREP_METRIC_RUSAGE_PER_PROCESS": "ru_minflt",
        "SCOREP_METRIC_PLUGINS": "puppet+unset+puppet", "SCOREP_METRIC_PLUGINS_SEP": "+/",
        "SCOREP_METRIC_PUPPET": "a,b/+c", "LD_LIBRARY_PATH": metrihost.plugin("puppet").parent})
    assert set(totals(report)) == {"page-faults", "task-clock", "ru_minflt", "a,b", "c"}
    assert "unset" in problems(report, "warning")[0]


def test_user_option(metrihost):
    if not IS_ROOT:
        assert "needs root" in metrihost("run", "--user", "root", "id", status=125).stderr
        return
    done = metrihost("run", "-o", "run", "--user", "--", "id", "-u", env={"SUDO_USER": "nobody"})
    assert done.stdout == f"{NOBODY}\n" and totals(metrihost.report())["page-faults"] > 20
    assert "--user" in metrihost("run", "--", "true", env={"SUDO_USER": "nobody"}).stderr


def test_live_shows_rates_and_levels(metrihost):
    done = metrihost("run", "-q", "--live", "-e", "task-clock", "--plugin",
                     f"{metrihost.plugin('ancient')}", "--", "sleep", "1.6")
    assert done.stderr.startswith("[1 s] task-clock ") and "%, answer 42" in done.stderr


def test_live_marks_an_estimate(metrihost):
    done = metrihost("run", "-q", "--live", "-e", "task-clock,cycles,instructions,branches", "--",
                     "sh", "-c", "timeout 1.6 yes >/dev/null; true",
                     before=pmus.plain(metrihost, counters=1).before)
    assert done.stderr.count(" ~") == 3 and "task-clock ~" not in done.stderr


def test_list_shows_only_what_can_be_measured_as_available(metrihost):
    listed = json.loads(metrihost("list", "--json", before=AS_USER).stdout)["metrics"]
    assert all(entry["why_not"] for entry in listed if not entry["available"])
    available = [entry for entry in listed if entry["available"]]
    assert "page-faults" in [entry["name"] for entry in available]
    for number, entry in enumerate(available):
        metrihost("run", "-q", "-o", number, "-e", f"{entry['source']}:{entry['name']}", "true",
                  before=AS_USER)
    assert "did you mean 'page-faults'" in metrihost("list", "page-fualts", status=1).stderr
    assert "task-clock" not in metrihost("list", "fault").stdout
