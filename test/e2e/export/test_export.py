"""What each format holds, read back with readers that are not ours."""
import math
import random
import struct
import subprocess
from fractions import Fraction

import otf2
import pytest
from otf2.enums import LocationType, MetricMode, Type

import written_traces as written
from export_readers import (FORMATS, Call, csv_rows, ctf_events, exported, packets, strict_json,
                            tracks)
from harness import read_samples
from short_threads import read_short_threads
from written_traces import MS, S, START, WALL

each_format = pytest.mark.parametrize("format", FORMATS)
UNSIGNED = [0, 1, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1]
SIGNED = [0, -1, -2**53 - 1, -2**63, 2**63 - 1]
DOUBLES = [0.0, -0.0, 0.1, 1 / 3, -2.5e-7, 5e-324, 1.7976931348623157e308, 2.0**53, 1e22, 1e-5,
           math.nan, math.inf, -math.inf]


def in_turn(values):
    return [(i * MS, value) for i, value in enumerate(values)]


def bits(number):
    return "nan" if math.isnan(number) else struct.pack("d", number)


def of(export, metric):
    return [value for value in export.values if value.metric == metric]


@each_format
def test_every_sample_comes_back_exactly(metrihost, format):
    draw = random.Random(6)
    doubles = DOUBLES + [draw.uniform(-1, 1) * 10**draw.randint(-9, 18) for _ in range(300)]
    with written.run(metrihost.folder / "run") as run:
        run.series("unsigned", in_turn(UNSIGNED), exponent=-9)
        run.series("signed", in_turn(SIGNED), type="i", mode="ABSOLUTE_POINT", base=2, exponent=10)
        run.series("double", in_turn(doubles), type="d", mode="ABSOLUTE_POINT", exponent=-3)
    export = exported(metrihost, format)
    assert [(v.time - START, v.stored) for v in of(export, "unsigned")] == in_turn(UNSIGNED)
    assert [v.stored for v in of(export, "signed")] == SIGNED
    assert [bits(v.stored) for v in of(export, "double")] == [bits(value) for value in doubles]


@each_format
def test_a_real_run_agrees_with_python_otf2(metrihost, format):
    metrihost.record("-e", "task-clock,page-faults", "-i", "1ms", "--per-thread", "--",
                     "sh", "-c", "sleep 0.02; ls / >/dev/null")
    expected = [(name, sample.time, sample.value)
                for name, samples in read_samples(metrihost.folder / "run").items()
                for sample in samples]
    for thread in read_short_threads(metrihost.folder / "run")[0].values():
        for name in "task-clock", "page-faults":
            expected.append((name, thread["start"], 0))
            if thread[name] is not None:
                expected.append((name, thread["end"], thread[name]))
    assert len(expected) > 8
    assert sorted(value[:3] for value in exported(metrihost, format).values) == sorted(expected)


@each_format
def test_another_tools_trace(metrihost, format):
    with written.foreign_archive(metrihost.folder / "run", resolution=10**6) as trace:
        definitions = trace.definitions
        group = definitions.location_group(
            "rank 0", system_tree_parent=definitions.system_tree_node("n1", class_name="node"))
        thread = trace.event_writer("Master thread", group=group)
        meter = trace.event_writer("meter", group=group, type=LocationType.METRIC)
        pair = definitions.metric_class(tuple(
            definitions.metric_member(name, value_type=Type.UINT64,
                                      metric_mode=MetricMode.ACCUMULATED_START)
            for name in ("a-b", "a.b")))
        power = definitions.metric_instance(definitions.metric("0 °C", unit="°C"),
                                            recorder=meter._location, scope=group)
        thread.leave(4, definitions.region("never entered"))
        thread.enter(5, definitions.region("main"))
        thread.metric(6, pair, [1, 2])
        meter.metric(2, power, 2.5)
    export = exported(metrihost, format)
    assert sorted(value[:3] for value in export.values) == [
        ("0 °C", 2000, 2.5), ("a-b", 6000, 1), ("a.b", 6000, 2)]
    assert export.calls == [Call("main", 5000, None, None, {}, False)]


@each_format
def test_doubtful_series_and_restarts_say_so(metrihost, format):
    with written.run(metrihost.folder / "run") as run:
        run.series("exact", [(0, 5), (MS, 0, "restart")])
        for mark in ("estimate", "partial", "invalid"):
            run.series(f"is-{mark}", [(0, 1)], notes={mark: "why"})
    export = exported(metrihost, format)
    assert [(v.quality, v.restart) for v in of(export, "exact")] == [("", False), ("", True)]
    for mark in ("estimate", "partial", "invalid"):
        assert of(export, f"is-{mark}")[0].quality.startswith(mark)


def write_regions(metrihost):
    with written.run(metrihost.folder / "run") as run:
        run.series("faults", written.ramp(1000, step=100 * MS))
        thread = run.thread(101)
        thread.series("cycles", [(450 * MS, 7)])
        thread.calls(("main", 0, S, ("early", 10 * MS, 20 * MS), ("solve", 300 * MS, 700 * MS),
                      ("late", 800 * MS, 900 * MS)), late={"untraced": 5, "calls": 6})
        enter = run.archive.records[thread.location][2]
        attribute = run.archive.definitions.attribute
        enter.attributes = {attribute("iteration", type=Type.UINT64): 2**64 - 1,
                            attribute("label"): 'a "b", c', attribute("x", type=Type.DOUBLE): 0.1}


def spans(export):
    return sorted((c.name, (c.begin - START) // MS, (c.end - START) // MS) for c in export.calls)


@each_format
def test_regions(metrihost, format):
    write_regions(metrihost)
    export = exported(metrihost, format)
    assert spans(export) == [("early", 10, 20), ("late", 800, 900), ("main", 0, 1000),
                             ("solve", 300, 700)]
    calls = {call.name: call for call in export.calls}
    assert calls["early"].attributes == {"iteration": 2**64 - 1, "label": 'a "b", c', "x": 0.1}
    assert [name for name in calls if calls[name].partial] == ["late"]
    assert {call.tid for call in export.calls} == {of(export, "cycles")[0].tid} == {101}


@each_format
def test_the_regions_of_a_real_run_agree_with_its_report(metrihost, format):
    report = metrihost.record("-e", "task-clock", "--", "sh", "-c",
                              '"$0" mark begin nap; sleep 0.01; "$0" mark end nap', metrihost.path)
    call, = exported(metrihost, format).calls
    assert call.name == "nap"
    assert (call.end - call.begin) / S == pytest.approx(report["regions"][0]["seconds"], abs=1e-6)


@each_format
def test_a_window_keeps_whole_the_calls_that_reach_into_it(metrihost, format):
    write_regions(metrihost)
    export = exported(metrihost, format, "--from", "400ms", "--to", "0.6s")
    assert [value.stored for value in of(export, "faults")] == [400, 500, 600]
    assert spans(export) == [("main", 0, 1000), ("solve", 300, 700)]


@pytest.mark.parametrize("arguments, metrics, calls", [
    (["-m", "faults"], {"faults"}, 0), (["-m", "faults, cy*"], {"faults", "cycles"}, 0),
    (["--regions"], set(), 4), (["--regions", "-m", "cycles"], {"cycles"}, 4)])
def test_choosing_metrics_and_regions(metrihost, arguments, metrics, calls):
    write_regions(metrihost)
    export = exported(metrihost, "csv", *arguments)
    assert ({value.metric for value in export.values}, len(export.calls)) == (metrics, calls)


@each_format
def test_a_part_of_a_class_and_a_name_with_commas(metrihost, format):
    names = ("cpu/event=1,umask=2/", "other")
    with written.foreign_archive(metrihost.folder / "run") as trace:
        definitions = trace.definitions
        node = definitions.system_tree_node("n")
        group = definitions.location_group("p", system_tree_parent=node)
        both = definitions.metric_class(tuple(map(definitions.metric_member, names)))
        trace.event_writer("t", group=group)(otf2.events.Metric(1, both, [1.5, 2.5]))
    value, = exported(metrihost, format, "-m", names[0]).values
    assert value[:3] == (names[0], 1, 1.5)


@each_format
def test_nothing_to_export_is_a_valid_file_and_a_warning(metrihost, format):
    write_regions(metrihost)
    assert exported(metrihost, format, "-m", "cycles", "--to", "1ms") == ([], [])
    assert "no sample" in metrihost("export", "run", "-f", format, "-o", "x", "--from", "5s").stderr


@pytest.mark.parametrize("facts", [{"recovered": 1}, {"problem": [
    {"severity": "loss", "source": "x", "text": "it crashed"}]}])
def test_an_incomplete_run_says_so(metrihost, facts):
    with written.run(metrihost.folder / "run", **facts) as run:
        run.series("faults", [(0, 1)])
    assert "not complete" in metrihost("export", "run", "-o", "out.json").stderr
    assert strict_json(metrihost.folder / "out.json")["runs"][0]["complete"] is False


def write_job(folder, ranks=2):
    """The node's run begins a second before the ranks', whose clocks differ."""
    with written.archive(folder / "node-alpha", wall=WALL - S) as archive:
        archive.run(3, job__part="node").energy([(0, 0), (3 * S, 9)])
    for rank, host in enumerate(["alpha", "beta"]):
        with written.archive(folder / f"rank-{rank}", start=START + S + rank * 50 * S) as archive:
            run = archive.run(host=host, job__part="rank", job__rank=rank, job__ranks=ranks)
            run.series("work", written.ramp(100 * (rank + 1), step=500 * MS))
            run.thread(7).calls((f"solve{rank}", 0, S))


@each_format
def test_a_job_is_exported_as_if_it_were_merged(metrihost, format):
    write_job(metrihost.folder / "run")
    direct = exported(metrihost, format)
    assert (len(direct.values), len(direct.calls)) == (8, 2)
    (metrihost.folder / "run").rename(metrihost.folder / "job")
    metrihost("merge", "job", "-o", "run")
    subprocess.run("rm -rf out*", shell=True, cwd=metrihost.folder, check=True)
    assert exported(metrihost, format) == direct


def test_a_job_counts_from_its_first_rank_and_names_what_it_lacks(metrihost):
    write_job(metrihost.folder / "run", ranks=3)
    done = metrihost("export", "run", "-o", "out.csv", "--derive", "half=work/2")
    assert "without rank 2" in done.stderr
    rows = csv_rows(metrihost.folder / "out.csv")
    assert [float(row["time_s"]) for row in rows if row["name"] == "work"] == pytest.approx(
        [0, 0.5, 1] * 2, abs=1e-5)
    half = [row for row in rows if row["name"] == "half"][10]
    assert (float(half["value"]), half["scope"], half["rank"], half["quality"]) == (
        pytest.approx(150), "once", "", "partial estimate")


@each_format
def test_derived_metrics(metrihost, format):
    with written.run(metrihost.folder / "run", 0.04, formula=["ipc=instructions/cycles"]) as run:
        run.series("cycles", [(0, 0), (20 * MS, 100), (30 * MS, 200), (40 * MS, 200)])
        run.series("instructions", [(0, 0), (20 * MS, 50), (30 * MS, 250), (40 * MS, 250)])
        run.thread(7).calls(("main", 0, 40 * MS))
    export = exported(metrihost, format, "--derive", "cpi=1/ipc")
    assert [(v.time - START, v.stored) for v in of(export, "ipc")] == [
        (0, 0.5), (10 * MS, 0.5), (20 * MS, 2), (30 * MS, pytest.approx(math.nan, nan_ok=True))]
    assert of(export, "cpi")[0].stored == 2 and of(export, "cpi")[0].quality.startswith("estimate")
    assert (len(of(export, "cycles")), len(export.calls)) == (4, 1)


def test_csv_and_json_scale_exactly(metrihost):
    with written.run(metrihost.folder / "run") as run:
        run.series("time", [(1500 * MS, 2**64 - 1)], unit="s", exponent=-9)
        run.series("memory", [(-5, 3)], unit="B", base=2, exponent=10, mode="ABSOLUTE_POINT")
        run.series("nan", [(0, math.nan)], type="d")
    metrihost("export", "run", "-o", "out.csv")
    time, memory, _ = csv_rows(metrihost.folder / "out.csv")
    assert Fraction(time["value"]) == Fraction(2**64 - 1, S)
    assert [time[key] for key in ("time_s", "unit", "scale", "mode", "scope", "host")] == [
        "1.5", "s", "1e-9", "accumulated_start", "run", "alpha"]
    assert [memory[key] for key in ("time_s", "value", "scale")] == ["-0.000000005", "3072", "1024"]
    metrihost("export", "run", "-o", "out.json")
    data = strict_json(metrihost.folder / "out.json")
    assert [sample["value"] for sample in data["samples"]] == [(2**64 - 1) / S, 3072, None]
    assert (data["format"], data["origin_ns"], data["series"][0]["exponent"]) == (1, START, -9)


def test_csv_is_the_same_in_every_locale(metrihost):
    subprocess.run(["localedef", "-i", "fr_FR", "-f", "ISO-8859-1", metrihost.folder / "fr_FR"],
                   check=True)
    # glibc never frees its copy of LOCPATH.
    french = {"LOCPATH": metrihost.folder, "LC_ALL": "fr_FR", "LSAN_OPTIONS": "detect_leaks=0"}
    assert subprocess.check_output(["/usr/bin/printf", "%.1f", "2"], env=french) == b"2,0"
    with written.run(metrihost.folder / "run") as run:
        run.series("load", in_turn(DOUBLES), type="d")
    arguments = "export", "run", "--format", "csv", "-o", "-"
    assert metrihost(*arguments, env=french).stdout == metrihost(*arguments).stdout


HOSTILE = {"=1+1": "'=1+1", "@x": "'@x", " -2": "' -2", "\t=1": "'\t'=1", "a;+b": "a;'+b",
           'é "x",\ny': 'é "x",\ny', "event": "event", "\x1b[2J": "?[2J"}


@each_format
def test_names_stay_text(metrihost, format):
    with written.run(metrihost.folder / "run") as run:
        for name in HOSTILE:
            run.series(name, [(0, -1)], type="i", unit=name)
    names = {value.metric for value in exported(metrihost, format).values}
    assert names == set(HOSTILE.values() if format == "csv" else HOSTILE)


def test_perfetto_tracks_hang_below_their_owners(metrihost):
    with written.run(metrihost.folder / "run") as run:
        run.thread(101).series("of-thread", [(0, 1)], unit="s", exponent=-9)
        run.series("of-process", [(0, 1)], pid=100, unit="B", base=2, exponent=10)
        run.series("of-run", [(0, 1)])
        run.energy([(0, 1)])
    metrihost("export", "run", "-o", "out.pftrace")
    all_packets = packets(metrihost.folder / "out.pftrace")
    by_uuid = tracks(all_packets)
    counters = {track["name"]: (track["counter"]["unit_name"], by_uuid[track["parent_uuid"]])
                for track in by_uuid.values() if "counter" in track}
    assert counters["of-thread"][1]["thread"] == {
        "pid": 100, "tid": 101, "thread_name": "worker101"}
    assert counters["of-process"][1]["process"]["pid"] == 100
    assert [counters[name][1]["name"] for name in ("of-run", "energy")] == ["./app (all)", "alpha"]
    assert sorted(unit for unit, _ in counters.values()) == ["#", "ns", "uJ", "x 1024 B"]
    own, wall = all_packets[0]["clock_snapshot"]["clocks"]
    assert wall["timestamp"] - own["timestamp"] == WALL - START


def test_equal_pids_of_two_hosts_stay_apart(metrihost):
    with written.archive(metrihost.folder / "run") as archive:
        for rank, host in enumerate(["alpha", "beta"]):
            run = archive.run(host=host, job__rank=rank, job__ranks=2, job__part="rank")
            run.thread(101).series("cycles", [(0, rank)])
    metrihost("export", "run", "-o", "out.pftrace")
    by_uuid = tracks(packets(metrihost.folder / "out.pftrace"))

    def ancestors(track):
        parent = by_uuid.get(track.get("parent_uuid"))
        return [*ancestors(parent), parent["name"]] if parent else []
    assert [ancestors(track)[:2] for track in by_uuid.values() if "counter" in track] == [
        ["alpha", "rank 0"], ["beta", "rank 1"]]
    metrihost("export", "run", "-o", "out.csv")
    rows = csv_rows(metrihost.folder / "out.csv")
    assert [(row["host"], row["rank"], row["value"]) for row in rows] == [
        ("alpha", "0", "0"), ("beta", "1", "1")]


def test_ctf_has_context_units_and_the_wall_time(metrihost):
    with written.run(metrihost.folder / "run") as run:
        run.thread(101).series("task-clock", written.ramp(S, seconds=5, step=MS), unit="s",
                               exponent=-9, notes={"estimate": "multiplexed"})
    metrihost("export", "run", "-o", "out.ctf")
    series, *samples = ctf_events(metrihost.folder / "out.ctf")
    assert series.payload == {"field": "task_clock", "metric": "task-clock", "unit": "s",
                              "scale": 1e-9, "mode": "accumulated_start", "scope": "thread",
                              "quality": "estimate: multiplexed"}
    assert [event.wall_time - WALL for event in samples] == list(range(0, 5 * S + 1, MS))
    assert [samples[0].owner[key] for key in ("hostname", "pid", "tid", "thread")] == [
        "alpha", 100, 101, "worker101"]
    printed = subprocess.run(["babeltrace2", "--clock-gmt", "--clock-date", "out.ctf"], check=True,
                             cwd=metrihost.folder, capture_output=True, text=True)
    assert not printed.stderr
    assert "[2023-11-14 22:13:25.000000000]" in printed.stdout.splitlines()[-1]
