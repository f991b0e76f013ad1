"""What otf2-print reads is read, with a warning; in a trace of ours the same is damage."""
import json
import random
import subprocess

import _otf2 as o
import pytest

from export_readers import FORMATS, csv_rows, packets, strict_json
from harness import metrics, totals
from written_traces import CHUNK, S

NOT_THERE = 99


class Written:
    """Two ranks that each call `solve` for a second and count 10; a flaw changes one thing."""

    def __init__(self):
        self.claimed = 4
        self.clock = (S, 0, 2 * S)
        self.member = (o.METRIC_ACCUMULATED_POINT, o.TYPE_UINT64)
        self.events = [[self.sample(0, 0), (o.EvtWriter_Enter, 0, 0),
                        (o.EvtWriter_Leave, S, 0), self.sample(2 * S, 10)] for _ in range(2)]
        self.order = lambda definitions: definitions
        self.more = []

    @staticmethod
    def sample(time, value, metric=0, count=1):
        if isinstance(value, float):
            typed = o.TYPE_DOUBLE, o.MetricValue(floating_point=value)
        else:
            typed = o.TYPE_UINT64, o.MetricValue(unsigned_int=value)
        return o.EvtWriter_Metric, time, metric, [typed[0]] * count, [typed[1]] * count

    def definitions(self):
        if self.clock:
            yield "ClockProperties", *self.clock, o.UNDEFINED_TIMESTAMP
        for number, text in enumerate(["", "process", "thread", "solve", "count", "inner"]):
            yield "String", number, text
        yield "SystemTreeNode", 0, 0, 0, o.UNDEFINED_SYSTEM_TREE_NODE
        for id in range(2):
            yield "LocationGroup", id, 1, o.LOCATION_GROUP_TYPE_PROCESS, 0, \
                o.UNDEFINED_LOCATION_GROUP
            yield "Location", id, 2, o.LOCATION_TYPE_CPU_THREAD, self.claimed, id
        yield ranks([1, 0])
        yield region(0, 3)
        yield region(1, 5)
        yield "MetricMember", 0, 4, 0, o.METRIC_TYPE_OTHER, *self.member, o.BASE_DECIMAL, 0, 0
        yield "MetricClass", 0, [0], o.METRIC_ASYNCHRONOUS, o.RECORDER_KIND_CPU
        yield from self.more

    def write(self, folder, ours=False):
        archive = o.Archive_Open(str(folder), "traces", o.FILEMODE_WRITE, CHUNK, CHUNK,
                                 o.SUBSTRATE_POSIX, o.COMPRESSION_NONE)
        flush = o.FlushCallbacks(pre_flush=lambda *_: o.FLUSH, post_flush=None)
        o.Archive_SetFlushCallbacks(archive, flush, None)
        o.Archive_SetSerialCollectiveCallbacks(archive)
        if ours:
            o.Archive_SetProperty(archive, "METRIHOST::FORMAT", "1", False)
        o.Archive_OpenEvtFiles(archive)
        for location, events in enumerate(self.events):
            writer = o.Archive_GetEvtWriter(archive, location)
            for write, *fields in events:
                write(writer, None, *fields)
            o.Archive_CloseEvtWriter(archive, writer)
        o.Archive_CloseEvtFiles(archive)
        writer = o.Archive_GetGlobalDefWriter(archive)
        for kind, *fields in self.order(list(self.definitions())):
            getattr(o, f"GlobalDefWriter_Write{kind}")(writer, *fields)
        o.Archive_Close(archive)


def region(id, name):
    return "Region", id, name, name, 0, o.REGION_ROLE_FUNCTION, o.PARADIGM_USER, \
        o.REGION_FLAG_NONE, 0, 0, 0


def ranks(locations, kind=o.GROUP_TYPE_COMM_LOCATIONS):
    return "Group", 0, 0, kind, o.PARADIGM_MPI, o.GROUP_FLAG_NONE, locations


def changed(**fields):
    return lambda written: vars(written).update(fields)


def last_event(event):
    def change(written):
        written.claimed = 5
        for events in written.events:
            events.append(event)
    return change


def retyped(written):
    written.events[0][-1] = Written.sample(2 * S, 10.0)


FLAWS = {
    "group 0 is defined twice": changed(more=[ranks([0, 1], o.GROUP_TYPE_COMM_GROUP)]),
    "string 3 is defined twice": changed(more=[("String", 3, "other")]),
    "region 0 is defined twice": changed(more=[region(0, 5)]),
    "location 1 is defined twice": changed(
        more=[("Location", 1, 2, o.LOCATION_TYPE_CPU_THREAD, 4, 1)]),
    "string 99 is used but not": changed(more=[region(2, NOT_THERE)]),
    "member 99 is used but not": changed(
        more=[("MetricClass", 1, [NOT_THERE], o.METRIC_ASYNCHRONOUS, o.RECORDER_KIND_CPU)]),
    "has no clock": changed(clock=None),
    "should have 7": changed(claimed=7),
    "not for metrics": changed(member=(o.METRIC_ACCUMULATED_POINT, o.TYPE_UINT32)),
    "names no region": last_event((o.EvtWriter_Enter, 2 * S, NOT_THERE)),
    "fits no metric": last_event(Written.sample(2 * S, 77, count=2)),
    "another type": retyped,
}


def assert_read_whole(metrihost, folder):
    """Returns the warnings, which `report` and `export` agree on."""
    report = metrihost.report()
    assert (report["seconds"], totals(report)) == (2, {"count": 20})
    assert [(r["path"], r["calls"], r["percent"]) for r in report["regions"]] == [
        (["solve"], 2, 50)]
    warnings = [problem["text"] for problem in report["problems"]]
    assert metrihost("export", "run", "-o", "run.csv").stderr.splitlines() == [
        f"metrihost: warning: {text}" for text in warnings]
    assert [row["value"] for row in csv_rows(folder / "run.csv")] == ["0", "1", "10"] * 2
    return warnings


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_is_read_past(metrihost, folder, flaw):
    written = Written()
    FLAWS[flaw](written)
    written.write(folder / "run")
    printed = subprocess.run(["otf2-print", folder / "run/traces.otf2"], capture_output=True)
    assert printed.returncode == 0 or flaw == "location 1 is defined twice"
    assert flaw in assert_read_whole(metrihost, folder)[0]
    written.write(folder / "ours", ours=True)
    refusal = metrihost("report", "ours", status=1).stderr
    assert "is damaged" in refusal and flaw in refusal


@pytest.mark.parametrize("change", [
    changed(), changed(order=reversed), changed(claimed=2), changed(clock=(S, 0, 0))],
    ids=["sound", "used before defined", "too few claimed", "no length"])
def test_what_costs_nothing_has_no_warning(metrihost, folder, change):
    written = Written()
    change(written)
    written.write(folder / "run")
    assert assert_read_whole(metrihost, folder) == []


def test_eztrace_shape(metrihost, folder):
    """Its clock ends with rank 0, and each rank defines the regions again."""
    written = Written()
    vars(written).update(claimed=2, clock=(S, 0, S // 2),
                         more=[ranks([0, 1], o.GROUP_TYPE_COMM_GROUP), region(7, 3)])
    written.events[1][2] = (o.EvtWriter_Leave, S, 7)
    written.write(folder / "run")
    assert len(assert_read_whole(metrihost, folder)) == 1


def test_records_beyond_the_stated_end_are_pointed_out(metrihost, folder):
    written = Written()
    written.clock = (S, 0, S)
    written.write(folder / "run")
    assert "go on after the end" in metrihost.report()["problems"][0]["text"]


def test_report_and_export_pair_calls_alike(metrihost, folder):
    enter, leave = o.EvtWriter_Enter, o.EvtWriter_Leave
    written = Written()
    vars(written).update(claimed=0, clock=(S, 0, 9 * S), events=[[
        (enter, 0, 0), (enter, S, 1), (leave, 3 * S, 0), (leave, 4 * S, 1),
        (enter, 5 * S, 1), (leave, 9 * S, 1)], []])
    written.write(folder / "run")
    expected = {("solve", 0, 3, False), ("inner", 1, 2, True), ("inner", 0, 4, False)}
    assert {(r["path"][-1], len(r["path"]) - 1, r["seconds"], r["open"])
            for r in metrihost.report()["regions"]} == expected
    assert "'solve' is left while 'inner' is open" in metrihost(
        "export", "run", "-o", "run.csv").stderr
    assert {(row["name"], int(row["depth"]), float(row["value"]), row["quality"] == "open")
            for row in csv_rows(folder / "run.csv")} == expected
    metrihost("export", "run", "-o", "run.json")
    assert {(call["name"], call["depth"], call["duration_ns"] / S, "open" in call)
            for call in strict_json(folder / "run.json")["regions"]} == expected


@pytest.mark.parametrize("format", FORMATS)
def test_ranks_are_told_apart(metrihost, folder, format):
    """Their names are the same, and location 0 is rank 1."""
    Written().write(folder / "run")
    assert [thread["rank"] for thread in metrihost.report()["threads"]] == [1, 0]
    metrihost("export", "run", "-f", format, "-o", "out")
    if format == "csv":
        assert {(row["rank"], row["process"], row["location"]) for row in csv_rows(
            folder / "out")} == {("1", "process", "0"), ("0", "process", "1")}
    elif format == "json":
        data = strict_json(folder / "out")
        assert [(item["rank"], item["location"]) for item in data["series"] + data["regions"]] == [
            (1, 0), (0, 1)] * 2
    elif format == "perfetto":
        text = json.dumps(packets(folder / "out"))
        assert "process (rank 0)" in text and "process (rank 1)" in text
    else:
        text = subprocess.run(["babeltrace2", folder / "out"], capture_output=True, text=True)
        assert all(f"rank = {rank}," in text.stdout for rank in range(2))


def counter(metrihost, folder, values, first_time=0):
    written = Written()
    vars(written).update(
        claimed=0, clock=(S, 0, first_time + (len(values) - 1) * S),
        member=(o.METRIC_ACCUMULATED_START, o.TYPE_UINT64),
        events=[[Written.sample(first_time + i * S, value) for i, value in enumerate(values)], []])
    written.write(folder / "run")
    return metrics(metrihost.report())["count"]


@pytest.mark.parametrize("values, first_time, total", [
    ([10**14, 10**14 + 500, 10**14 + 900], 0, 900), ([5000, 5100, 5200], 0, 200),
    ([7000, 7000], 0, 0), ([30, 130, 230], 0, 230), ([5000, 5100, 5200], 50 * S, 5200)])
def test_a_first_value_counts_if_it_can_be_of_the_run(metrihost, folder, values, first_time, total):
    assert counter(metrihost, folder, values, first_time)["total"] == total


def test_a_falling_count_is_shown_as_a_level(metrihost, folder):
    count = counter(metrihost, folder, [100, 300, 200])
    assert [count[key] for key in ("total", "min", "mean", "max")] == [None, 100, 225, 300]
    assert "fell" in count["invalid"]
    levels = metrihost("report", "run").stdout.partition("Levels")[2]
    assert levels.splitlines()[1].split()[2:5] == ["225", "100", "300"]


def test_corruption_never_crashes(metrihost, folder, monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # libotf2 leaks when it gives up
    chance = random.Random(3)
    Written().write(folder / "run")
    statuses = set()
    for _ in range(60):
        file = folder / "run" / chance.choice(["traces.def", "traces/0.evt"])
        whole = file.read_bytes()
        at = chance.randrange(len(whole))
        file.write_bytes(whole[:at] + bytes([chance.choice([0, 1, 2, 9, 255])]) + whole[at + 1:])
        for command in ["report", "--html", "-"], ["export", "-f", "json", "-o", "-"]:
            statuses.add(metrihost(*command, "run", status=None).returncode)
        file.write_bytes(whole)
    assert statuses == {0, 1}
