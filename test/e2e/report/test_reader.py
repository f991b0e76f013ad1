"""The reader, on other tools' traces and on damaged ones."""
import fcntl
import json
import random
import shutil

import _otf2
import otf2
import pytest
from otf2.enums import LocationType, MetricMode, MetricOccurrence, SystemTreeDomain, Type
from pytest import approx

from harness import AS_USER, metrics, totals
from written_traces import MS, S, archive, foreign_archive, ramp, run


def member(definitions, name, mode="ACCUMULATED_START", type=Type.UINT64, **options):
    return definitions.metric_member(name, metric_mode=getattr(MetricMode, mode), value_type=type,
                                     **{"unit": "#", **options})


def test_score_p_shape(metrihost, folder):
    """Counters at every boundary, a timer in CPU cycles, and a per-host plugin beside rank 0."""
    hertz = 2_400_000_000
    with foreign_archive(folder / "run", resolution=hertz) as trace:
        trace.creator = "Score-P 8.1"
        defined = trace.definitions
        machine = defined.system_tree_node("Linux", class_name="machine")
        node = defined.system_tree_node("n1", class_name="node", parent=machine)
        papi = defined.metric_class((member(defined, "PAPI_TOT_INS"),),
                                    occurrence=MetricOccurrence.SYNCHRONOUS_STRICT)
        member(defined, "never-sampled")
        main, solve = defined.region("main"), defined.region("solve")
        for rank in range(2):
            group = defined.location_group(f"MPI Rank {rank}", system_tree_parent=node)
            writer = trace.event_writer("Master thread", group=group)
            writer.measurement_on_off(7 * hertz, otf2.MeasurementMode.ON)
            for second, count, write, region in (
                    (7, 100, writer.enter, main), (8, 300, writer.enter, solve),
                    (10, 1300 + rank, writer.leave, solve), (11, 2000, writer.leave, main)):
                writer.metric(second * hertz, papi, [count])
                write(second * hertz, region)
        recorder = defined.location("", group=group, type=LocationType.METRIC)
        power = defined.metric_instance(defined.metric_class((member(
            defined, "power", "ABSOLUTE_LAST", Type.DOUBLE, unit="W", exponent=-3),)),
            recorder=recorder, scope=node)
        for second, milliwatts in ((7, 0.0), (8, 100e3), (11, 200e3)):
            trace.event_writer_from_location(recorder).metric(second * hertz, power, [milliwatts])
    report = metrihost.report()
    assert (report["seconds"], report["creator"], report["command"]) == (4, "Score-P 8.1", [])
    assert report["exit_status"] is report["energy"] is None
    assert totals(report)["PAPI_TOT_INS"] == 4000
    assert (metrics(report)["power"]["mean"], metrics(report)["power"]["scope"]) == (175, "host")
    assert [(t["process"], t["tid"], t["totals"]) for t in report["threads"]] == [
        (f"MPI Rank {rank}", None, {"PAPI_TOT_INS": 2000}) for rank in range(2)]
    assert [(r["path"], r["calls"], r["seconds"], r["totals"], r["estimates"])
            for r in report["regions"]] == [(["main"], 2, 8, {"PAPI_TOT_INS": 3800}, {}),
                                            (["main", "solve"], 2, 4, {"PAPI_TOT_INS": 2001}, {})]
    text = metrihost("report", "run").stdout
    assert "Trace by Score-P 8.1" in text and "never-sampled" not in text


def test_lo2s_shape(metrihost, folder):
    """Metric locations that stand for threads and CPUs, and records of other kinds."""
    with foreign_archive(folder / "run") as trace:
        defined = trace.definitions
        host = defined.system_tree_node("laptop", class_name="machine")
        defined.system_tree_node_domain(host, SystemTreeDomain.SHARED_MEMORY)
        _otf2.GlobalDefWriter_WriteSystemTreeNodeDomain(
            _otf2.Archive_GetGlobalDefWriter(trace.handle), _otf2.UNDEFINED_SYSTEM_TREE_NODE,
            SystemTreeDomain.CORE)
        group = defined.location_group("app", system_tree_parent=host)
        counters = defined.metric_class((member(defined, "cycles", type=Type.DOUBLE),
                                         member(defined, "time_enabled", unit="ns")))
        switches = defined.metric_class(
            (member(defined, "switches", "RELATIVE_POINT", Type.INT64),))
        parameter = defined.parameter("p", parameter_type=otf2.ParameterType.INT64)
        for number in (1, 2):
            thread = trace.event_writer(f"thread {number}", group=group)
            thread.parameter_int(S, parameter, 1)
            cpu = defined.system_tree_node(str(number), class_name="cpu", parent=host)
            writer = trace.event_writer(f"metrics {number}", group=group, type=LocationType.METRIC)
            of_thread = defined.metric_instance(counters, writer._location, scope=thread._location)
            of_cpu = defined.metric_instance(switches, writer._location, scope=cpu)
            for step in (1, 2, 3):
                writer.metric(step * S, of_thread, [1000.0 * number * step, step])
                writer.metric(step * S, of_cpu, [number])
    report = metrihost.report()
    assert totals(report) == {"cycles": 9000, "time_enabled": 6, "switches": 9}
    assert [(t["name"], t["host"], t["totals"]["cycles"]) for t in report["threads"]] == [
        ("thread 1", "laptop", 3000), ("thread 2", "laptop", 6000)]


def test_mapping_tables_and_clock_offsets(metrihost, folder):
    with foreign_archive(folder / "run") as trace:
        defined = trace.definitions
        group = defined.location_group("p", system_tree_parent=defined.system_tree_node("n"))
        classes = [defined.metric_class((member(defined, name, "ACCUMULATED_POINT"),))
                   for name in ("a", "b")]
        named = [defined.region(name) for name in ("x", "y")]
        plain = trace.event_writer("plain", group=group)
        for time, value in ((10 * S, 0), (20 * S, 1)):
            plain.metric(time, classes[0], [value])

        mapped = trace.event_writer("mapped", group=group)
        for kind in (_otf2.MAPPING_METRIC, _otf2.MAPPING_REGION):
            swap = _otf2.IdMap_Create(_otf2.ID_MAP_SPARSE, 2)
            _otf2.IdMap_AddIdPair(swap, 0, 1)
            _otf2.DefWriter_WriteMappingTable(mapped._def_handle, kind, swap)
            _otf2.IdMap_Free(swap)
        _otf2.DefWriter_WriteClockOffset(mapped._def_handle, 11 * S, 4 * S, 0)
        _otf2.DefWriter_WriteClockOffset(mapped._def_handle, 12 * S, 5 * S, 0)
        mapped.metric(11 * S, classes[0], [0])
        mapped.enter(11 * S, named[0])
        mapped.leave(12 * S, named[0])
        mapped.metric(12 * S, classes[0], [100])
    report = metrihost.report()
    assert totals(report) == {"a": 1, "b": 100}
    assert [(r["path"], r["seconds"], r["totals"]) for r in report["regions"]] == [
        (["y"], 2, {"b": approx(100)})]
    assert totals(metrihost.report("run", "--from", "6s"))["b"] == approx(50)


def test_records_of_an_unknown_kind_are_passed_over(metrihost, folder):
    with foreign_archive(folder / "run") as trace:
        defined = trace.definitions
        group = defined.location_group("p", system_tree_parent=defined.system_tree_node("n"))
        count = defined.metric_class((member(defined, "count"),))
        writer = trace.event_writer("t", group=group)
        writer.buffer_flush(1, 0x0102030405060708)
        writer.metric(2, count, [42])
    events = folder / "run/traces/0.evt"
    content = bytearray(events.read_bytes())
    content[content.index(bytes(range(8, 0, -1))) - 2] = 250
    events.write_bytes(content)
    assert totals(metrihost.report()) == {"count": 42}


@pytest.fixture
def leaky_otf2(folder, monkeypatch):
    """libotf2 leaks its archive when it gives up on a file."""
    (folder / "leaks").write_text("leak:libopen-trace-format2\nleak:libotf2\n")
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={folder / 'leaks'}:print_suppressions=0")


def test_what_is_no_finished_trace_is_refused(metrihost, folder, leaky_otf2):
    def refusal(path):
        return metrihost("report", path, status=1).stderr

    assert "No such file" in refusal("absent")
    (folder / "empty").mkdir()
    assert "holds no trace" in refusal("empty")
    (folder / "notes.txt").touch()
    assert "is no trace" in refusal("notes.txt")
    (folder / "text.otf2").write_text("hello, world\n" * 9)
    assert "no OTF2 anchor" in refusal("text.otf2")
    with archive(folder / "newer", version="2") as written:
        written.run().series("m", ramp(1))
    assert "format 2" in refusal("newer") and "newer one" in refusal("newer")
    with open(folder / "empty/journal", "w") as journal:
        assert "metrihost recover empty" in refusal("empty/")
        fcntl.flock(journal, fcntl.LOCK_EX)
        assert "still being recorded" in refusal("empty")
    assert "one folder" in metrihost("report", status=2).stderr


@pytest.mark.parametrize("name", ["", "traces.otf2", "traces.def", "traces", "traces/0.evt"])
def test_a_forbidden_file_is_not_called_damaged(metrihost, folder, name, leaky_otf2):
    with run(folder / "run") as written:
        written.series("m", ramp(1))
    (folder / "run" / name).chmod(0)
    refusal = metrihost("report", "run", status=1, before=AS_USER).stderr
    (folder / "run" / name).chmod(0o700)
    assert "Permission denied" in refusal and "chmod" in refusal


def test_a_failed_open_is_not_called_damage(metrihost, folder, leaky_otf2):
    with run(folder / "run") as written:
        written.series("m", ramp(1))
    refusals = []
    for at in range(1, 9):
        (folder / "count").write_bytes(bytes(8))
        done = metrihost("report", "run", status=None, env={
            "LD_PRELOAD": metrihost.mock("faulty"), "FAULTY_KIND": "open", "FAULTY_AT": at,
            "FAULTY_COUNTER": folder / "count"})
        refusals += [done.stderr] if done.returncode else []
    assert len(refusals) >= 5
    assert all("cannot read run/traces" in text and "open files" in text for text in refusals)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A run whose first location fills three chunks."""
    path = tmp_path_factory.mktemp("sound") / "run"
    with run(path, 30, formula=["x=long/2"]) as written:
        written.series("long", ramp(1000, 30, step=MS))
        written.energy(ramp(10**6, 30, step=S))
        thread = written.thread(1)
        thread.series("short", ramp(10, 30, step=S))
        thread.calls(("main", 0, 30 * S, ("inner", S, 2 * S)))
    return path


def files_of(path):
    return sorted(file for file in path.rglob("*") if file.is_file())


def test_a_cut_or_missing_file_is_an_error(metrihost, folder, sound, leaky_otf2):
    chance = random.Random(1)
    shutil.copytree(sound, folder / "run")
    expected = metrihost("report", "run", "--json").stdout
    for file in files_of(folder / "run"):
        whole = file.read_bytes()
        lengths = {0, len(whole) - 1, len(whole) - 2, chance.randrange(len(whole))}
        lengths |= set(range(0, len(whole), 256 * 1024))
        # These cuts leave the two bytes that end a sound file.
        lengths |= {at + 2 for at in range(len(whole) - 2) if whole[at:at + 2] == b"\2\1"
                    and chance.random() < 2000 / len(whole)}
        for length in sorted(lengths)[::1 + len(lengths) // 20]:
            file.write_bytes(whole[:length])
            done = metrihost("report", "run", "--json", status=None)
            # The last bytes of the anchor hold nothing.
            is_unharmed = file.suffix == ".otf2" and done.stdout == expected
            assert is_unharmed or "is damaged" in done.stderr, (file, length)
        file.unlink()
        if file.suffix == ".evt":
            assert "is missing" in metrihost("report", "run", status=1).stderr
        file.write_bytes(whole)


def test_corruption_never_crashes_or_loses_records_silently(metrihost, folder, sound, leaky_otf2):
    chance = random.Random(2)
    shutil.copytree(sound, folder / "run")
    records = metrihost.report()["records"]
    refused = 0
    for _ in range(200):
        file = chance.choice(files_of(folder / "run"))
        whole = file.read_bytes()
        at, size = chance.randrange(len(whole)), chance.choice([1, 1, 4, 64, 4096])
        patch = chance.choice([bytes(size), b"\xff" * size, chance.randbytes(size)])
        file.write_bytes((whole[:at] + patch + whole[at + size:])[:len(whole)])
        done = metrihost("report", "run", "--json", status=None, errors="replace")
        file.write_bytes(whole)
        assert done.returncode in (0, 1), (file, at, patch)
        refused += done.returncode
        if done.returncode:
            assert "is damaged" in done.stderr or "has format" in done.stderr, done.stderr
        else:
            assert json.loads(done.stdout)["records"] == records, (file, at, patch)
    assert refused > 100
