"""A recorder that runs as root trusts nothing that its command, run with --user, can write."""
import os

import pytest

import machines
from harness import IS_ROOT, NOBODY, assert_valid, problems, totals

USER = ["--user", "nobody"] if IS_ROOT else []


@pytest.fixture
def precious(metrihost):
    """A folder that the command cannot write to, with names that a run's folder has too."""
    folder = metrihost.folder / "precious"
    names = ["journal", "traces.def", "traces/0.evt", "runs/0001/journal", "running.stderr"]
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("kept")
    before = sorted(folder.rglob("*"))
    yield folder
    assert sorted(folder.rglob("*")) == before
    assert {(folder / name).read_text() for name in names} == {"kept"}


def test_the_command_cannot_state_the_runs_facts_or_add_to_its_energy(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    with machine.drawing({"package-0": 10}):
        metrihost("run", "-o", "run", *USER, "-e", "energy", "sh", "-c",
                  f"{metrihost.target('rogue')} claim && sleep 0.1", before=machine.before,
                  status=125)
    report = metrihost.report()
    assert report["exit_status"] == 0 and report["facts"]["machine.hostname"] != "elsewhere"
    assert "package-9" not in totals(report)
    assert totals(report)["energy"] == pytest.approx(totals(report)["package-0"])
    assert 0 < totals(report)["energy"] < 10 * (report["seconds"] + 1)
    assert "malformed" in problems(report, "loss")[0]


def test_scribbles_in_shared_memory_spoil_only_their_own_data(metrihost):
    script = f"for seed in $(seq 150); do {metrihost.target('rogue')} scribble $seed || exit; done"
    metrihost("run", "-o", "run", *USER, "-e", "page-faults", "sh", "-c", script, status=125)
    assert_valid(metrihost.folder / "run")
    report = metrihost.report()
    assert report["exit_status"] == 0 and totals(report)["page-faults"] > 150 * 20


def test_a_link_in_the_folders_place_leads_nowhere(metrihost, precious):
    done = metrihost("run", "-o", "run", *USER, "sh", "-c", "mv run moved && ln -s precious run")
    assert_valid(metrihost.folder / "moved")
    assert "CPU time" in done.stderr


def test_links_inside_a_folder_that_the_command_owns_lead_nowhere(metrihost, precious):
    (metrihost.folder / "run").mkdir()
    if IS_ROOT:
        os.chown(metrihost.folder / "run", NOBODY, NOBODY)
    metrihost("run", "-o", "run", *USER, "sh", "-c", "cd run && ln -s ../precious/traces* . &&"
              "mkdir .unfinished && ln -s ../../precious/traces* .unfinished", umask=0)
    assert_valid(metrihost.folder / "run")


def test_a_campaign_stops_when_a_link_takes_its_folders_place(metrihost, precious):
    done = metrihost("compare", "-o", "out", *USER, "--no-energy", "-w", "0", "true",
                     "sh -c 'mv out moved && ln -s precious out'", status=1, umask=0o022)
    assert "moved or deleted" in done.stderr


@pytest.mark.skipif(not IS_ROOT, reason="--user needs root")
def test_a_campaign_refuses_a_folder_that_its_commands_could_write_to(metrihost):
    done = metrihost("compare", "-o", "out", *USER, "true", "echo", status=2, umask=0)
    assert "unsafe with --user" in done.stderr
