"""metrihost.load."""
import json
import math

import pytest

import machines
from harness import SOURCE, read_samples, totals
from python_runs import script

TRAINING = """
    import json, subprocess, sys, time, metrihost

    metrihost.attribute("name", "NA")
    for epoch, consume in enumerate(json.loads(sys.argv[1])):
        with metrihost.iteration("epoch", epoch):
            time.sleep(0.05)
            subprocess.run(consume, check=True)
            for _ in range(4000):  # more than the timeline keeps
                metrihost.count("tokens", 1 + epoch)
            time.sleep(0.05)
    with metrihost.region("null"):
        metrihost.gauge("loss", 0.25)
"""


def test_a_training_run_as_frames(metrihost, package):
    machine = machines.server(metrihost, sockets=1, dram=False)
    epochs = json.dumps([machine.consume({"package-0": joules}, 0.05) for joules in (40, 20, 12)])
    report = metrihost.record("-e", "energy,task-clock", "-i", "2ms", "--",
                              *script(metrihost, TRAINING), epochs, before=machine.before)
    run = package.load(metrihost.folder / "run")

    calls = run.calls[run.calls.name == "epoch"]
    assert list(calls.iteration) == [0, 1, 2] and list(calls.tokens) == [4000, 8000, 12000]
    assert list(calls.joules / calls.tokens) == pytest.approx([0.01, 0.0025, 0.001], rel=0.05)
    assert list(run.calls.name)[-1] == "null" and set(run.calls.attribute_name) == {"NA"}
    assert run.calls.attrs["units"]["joules"] == "J"

    epoch = run.regions.loc["epoch"]
    assert (epoch.calls, epoch.tokens) == (3, 24000) and epoch.joules == pytest.approx(72, 0.05)
    assert run.metrics.total["energy"] == 72 and math.isnan(run.metrics.total["loss"])

    step = report["seconds"] / len(run.timeline)
    assert run.timeline["energy"].sum() * step == pytest.approx(72, rel=0.01)
    assert run.timeline.attrs["units"]["energy"] == "W"
    assert math.isnan(run.timeline["loss"].iloc[0])

    stored = read_samples(metrihost.folder / "run")
    assert dict(run.samples.groupby("name").size()) == {k: len(v) for k, v in stored.items()}
    assert list(run.samples[run.samples.name == "energy"].value) == pytest.approx(
        [sample.value * 10.0**sample.member.exponent for sample in stored["energy"]])

    part = package.load(metrihost.folder / "run", end="0.1s", interval="25ms",
                        derive={"twice": "2*energy"})
    assert list(part.timeline.index) == pytest.approx([0, 0.025, 0.05, 0.075])
    assert list(part.timeline["twice"]) == pytest.approx(list(2 * part.timeline["energy"]))


def test_what_a_run_lacks_is_an_empty_frame_or_nan(metrihost, package):
    report = metrihost.record("-e", "task-clock", "--", "sh", "-c",
                              f"{metrihost.path} mark begin a; {metrihost.path} mark end a")
    run = package.load(metrihost.folder / "run")
    assert math.isnan(run.regions.joules["a"]) and run.calls.joules.isna().all()
    assert run.metrics.total["task-clock"] == totals(report)["task-clock"]
    assert run.functions.empty and "self_seconds" in run.functions
    metrihost.record("-e", "task-clock", "--", "true", output="bare")
    bare = package.load(metrihost.folder / "bare")
    assert bare.regions.empty and bare.calls.empty and len(bare.timeline) >= 1
    with pytest.raises(package.Error, match="absent"):
        package.load(metrihost.folder / "absent")


def test_processes_programs_and_functions_are_the_reports(metrihost, package):
    report = metrihost.record("--stacks=1000", "--", "sh", "-c",
                              "for i in 1 2; do head -c 20000000 /dev/zero | sha256sum; done")
    run = package.load(metrihost.folder / "run")
    assert sorted(run.processes.name) == ["head", "head", "sh", "sha256sum", "sha256sum"]
    assert run.programs.set_index("name").processes["sha256sum"] == 2
    assert run.processes.attrs["units"]["peak_bytes"] == "B"
    assert list(run.functions.self_seconds) == [
        function["self_seconds"] for function in report.get("functions") or []]
    assert run.functions.joules.isna().all() or report["energy"]


def test_a_campaigns_runs(metrihost, package):
    metrihost("compare", "-o", "study", "--runs", "3", "--warmup", "0", "-e", "task-clock",
              "true", "sleep 0.01")
    study = package.load(metrihost.folder / "study")
    log = [json.loads(line) for line in (metrihost.folder / "study/log.jsonl").open()]
    seconds = {each["run"]: each["values"]["seconds"] for each in log if each["kind"] == "run"}
    assert len(seconds) == 6 and dict(study.runs.seconds) == pytest.approx(seconds)
    assert study.runs.attrs["units"]["seconds"] == "s"
    assert study.run(2).report["seconds"] == pytest.approx(seconds[2])
    assert "seconds" in set(study.comparisons.metric)


def test_what_the_last_release_stored_loads(package):
    stored = SOURCE / "test/stored"
    for campaign in stored.rglob("plan.json"):
        assert len(package.load(campaign.parent).runs) > 0
    run = package.load(min(stored.rglob("traces.otf2")))
    assert len(run.timeline) > 0 and len(run.samples) > 0
