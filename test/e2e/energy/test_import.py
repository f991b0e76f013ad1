"""metrihost import."""
import datetime
import json
import shutil
import time

import otf2
import pytest

import machines
import wall_meter
from energy_checks import domains
from harness import AS_USER, SOURCE, assert_valid, metrics, read_samples, totals

STORED = SOURCE / "test/stored/format-1"


def write_log(metrihost, rows, name="log.csv", encoding="utf-8"):
    (metrihost.folder / name).write_text("".join(f"{row}\n" for row in rows), encoding=encoding)


def test_a_log_gives_the_true_joules_and_the_recording_stays(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    began = time.time()
    with machine.drawing({"package-0": 20}):
        before = metrihost.record("--", *wall_meter.load((60, 0.3), (90, 0.5), (60, 0.3)),
                                  before=machine.before)
    files = {path: path.read_bytes() for path in (metrihost.folder / "run/traces").iterdir()}
    changes = wall_meter.changes(metrihost.folder)
    ahead = 7.5
    rows = ["time,volts,watts,Wh"]
    for at in (began + step / 200 for step in range(int((time.time() - began) * 200))):
        watts, joules = wall_meter.state(changes, at)
        rows.append(f"{at + ahead:.4f},230,{watts},"
                    f"{(joules + wall_meter.IDLE_WATTS * (at - began)) / 3600:.7f}")
    write_log(metrihost, rows)
    truth = pytest.approx(wall_meter.true_joules(metrihost.folder, before["seconds"]), rel=0.01)

    metrihost("import", "run", "log.csv", "--as", "count:Wh", "--offset", "-7.5s")
    report = metrihost.report()
    assert domains(report)["count"] == (truth, False)
    assert report["energy"]["joules"] == before["energy"]["joules"]

    # The second takes the place of the first, whose offset is wrong.
    metrihost("import", "run", "log.csv", "--as", "wall:W", "--offset=-8s", "--energy-from", "wall")
    metrihost("import", "run", "log.csv", "--as", "wall:W", "--offset=-7.5s")
    assert_valid(metrihost.folder / "run")
    report = metrihost.report()
    assert report["energy"]["joules"] == truth
    assert domains(report)["count"] == (truth, False)
    assert domains(report)["recorded-energy"] == (before["energy"]["joules"], False)
    assert read_samples(metrihost.folder / "run")["energy"][-1].value == truth
    assert all(path.read_bytes() == content for path, content in files.items())
    assert totals(metrihost.report("run/recorded.otf2")) == totals(before)

    metrihost("import", "run", "log.csv", "--as", "wall:W", "--offset=-7.5s",
              "--energy-from", "wall,package-0")
    assert metrihost.report()["energy"]["joules"] - before["energy"]["joules"] == truth


@pytest.fixture
def stored(metrihost):
    """The time of a stored run, of 2 January, now in the folder `run`."""
    shutil.copytree(STORED / "campaign/idle/001", metrihost.folder / "run")
    with otf2.reader.open(str(metrihost.folder / "run/traces.otf2")) as trace:
        return datetime.datetime.fromtimestamp(
            trace.definitions.clock_properties.realtime_timestamp / 1e9, datetime.timezone.utc)


def around(moment, hours=0):
    return [moment + datetime.timedelta(hours=hours, seconds=step) for step in range(-3, 5)]


@pytest.mark.parametrize("head, row, hours, encoding, options", [
    ("Logger 7\n\nZeit;U [V];P [W]", "{:%d.%m.%Y %H:%M:%S};230,1;1.234,5", 1, "utf-8-sig",
     ["--zone", "+01:00"]),
    ("Date\tTime\tPower\n\t\tW", "{0:%m/%d/%Y}\t{0:%I:%M:%S %p}\t1,234.5", 0, "utf-16",
     ["--dates", "mdy"]),
    ("sep=,\nid,when,load", '7,"{:%Y-%m-%dT%H:%M:%S}-05:00","1.2345 kW"', -5, "utf-8",
     ["--column", "load"]),
    ("", "{:%a %b %d %H:%M:%S UTC %Y}|1.2345e3", 0, "utf-8", []),
])
def test_forms_of_a_log(metrihost, stored, head, row, hours, encoding, options):
    rows = [row.format(moment) for moment in around(stored, hours)]
    write_log(metrihost, [head, *reversed(rows), "Total;;"], encoding=encoding)
    metrihost("import", "run", "log.csv", "--as", "wall:W", *options, env={"TZ": "UTC"})
    assert metrics(metrihost.report())["wall"]["mean"] == pytest.approx(1234.5)


@pytest.mark.parametrize("head, row, hours, words", [
    ("t,W", "{:%d/%m/%Y %H:%M:%S},45", 0, "--dates"),
    ("t;W", "{:%F %T};1,234", 0, "--decimal"),
    ("t,a,b", "{:%F %T},1,2", 0, "--column"),
    ("t,Power (kW)", "{:%F %T},1", 0, "is not in W"),
    ("t,W", "{:%F %T},45", 2, "--zone or --offset"),
    ("t,W", "{:%S},45", 0, "--start"),
    ("t,W\n2027-01-02 01:00:00,4\n2027-01-02 01:00:01,4x5", "{:%F %T},45", 0, "line 3: '4x5'"),
])
def test_what_is_unclear_is_refused(metrihost, stored, head, row, hours, words):
    write_log(metrihost, [head, *(row.format(moment) for moment in around(stored, hours))])
    done = metrihost("import", "run", "log.csv", "--as", "wall:W", env={"TZ": "UTC"}, status=1)
    assert words in done.stderr
    assert not (metrihost.folder / "run/recorded.otf2").exists()


def test_a_campaign_of_the_last_release_takes_a_log(metrihost, stored):
    folder = shutil.copytree(STORED / "campaign", metrihost.folder / "campaign")
    recorded = (folder / "log.jsonl").read_text()
    write_log(metrihost, [f"{stored.timestamp() + step / 100},300" for step in range(-500, 900)])
    metrihost("import", "campaign", "log.csv", "--as", "wall:W", "--energy-from", "wall")
    assert (folder / "log.recorded.jsonl").read_text() == recorded
    runs = [entry for entry in map(json.loads, (folder / "log.jsonl").read_text().splitlines())
            if entry["kind"] == "run"]
    assert [run["values"]["recorded-energy"] for run in runs[2:]] == [10, 8]
    for run in runs:
        assert run["values"]["energy"] == pytest.approx(300 * run["values"]["seconds"])
    assert "wall/energy" in (folder / "results.json").read_text()


def test_a_job_with_no_total_takes_the_meter_once(metrihost):
    began = time.time()
    user = [*machines.Machine(metrihost).before, *AS_USER]
    for rank in range(2):
        metrihost("run", "-q", "-o", "job", "-e", "user-time", "--", "sleep", "0.05", before=user,
                  env={"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": 2})
    steps = int((time.time() - began) * 100) + 9
    write_log(metrihost, [f"{step / 100} 80" for step in range(steps)])
    metrihost("import", "job", "log.csv", "--as", "wall:W", "--start", began, before=AS_USER)
    metrihost("merge", "job", "-o", "merged")
    for path in "job", "merged":
        report = metrihost.report(path)
        assert report["energy"]["joules"] == pytest.approx(80 * report["seconds"])
