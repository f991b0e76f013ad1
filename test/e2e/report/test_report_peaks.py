"""A high-water mark is one number: its greatest value."""
import pytest
from otf2.enums import MetricMode, Type

from harness import metrics
from written_traces import MS, S, archive, foreign_archive, run

MIB = 2**20


def add_peak(owner, top, name="held", notes=None):
    """It rises to `top` between 0.5 s and 0.6 s."""
    owner.series(name, [(0, MIB), (500 * MS, MIB), (600 * MS, top), (800 * MS, top), (S, top)],
                 mode="ABSOLUTE_POINT", unit="B", notes=notes or {"peak": True})


def figures(metric):
    return [metric[key] for key in ("peak", "total", "min", "mean", "max")]


@pytest.mark.parametrize("name, notes", [("held", None), ("peak-rss", {"source": "proc"})],
                         ids=["declared", "stored by 0.2.0"])
def test_over_ranks(metrihost, folder, name, notes):
    with archive(folder / "run") as written:
        for rank in range(4):
            add_peak(written.run(job__rank=rank), 100 * MIB * (rank + 1), name, notes)
    peak = metrics(metrihost.report("run", "--derive", f"mib={name}/{MIB}"))
    assert figures(peak[name]) == [True, None, None, None, 400 * MIB]
    assert [peak[name]["spread"][key] for key in ("min", "mean", "max", "max_at")] == [
        100 * MIB, 250 * MIB, 400 * MIB, "rank 3"]
    assert figures(peak["mib"]) == [False, 400, None, None, None]
    assert peak["mib"]["spread"]["min"] == 100
    text = metrihost("report", "run").stdout
    assert "Peaks" in text and "400.0 MiB" in text and "Levels" not in text and "[1]" not in text


def test_a_name_alone_makes_no_peak(metrihost, folder):
    with run(folder / "run") as written:
        add_peak(written, 9 * MIB, "peak-rss", {"source": "other"})
    assert metrics(metrihost.report())["peak-rss"]["min"] == MIB


@pytest.mark.parametrize("window, top, estimate", [
    (["--to", "400ms"], MIB, None),
    (["--from", "400ms", "--to", "700ms"], 9 * MIB, None),
    (["--to", "550ms"], 5 * MIB, "between readings"),
    (["--from", "700ms"], 9 * MIB, "upper bound")])
def test_in_a_window(metrihost, folder, window, top, estimate):
    with run(folder / "run") as written:
        add_peak(written, 9 * MIB)
    held = metrics(metrihost.report("run", *window))["held"]
    assert figures(held) == [True, None, None, None, pytest.approx(top)]
    assert estimate in held["estimate"] if estimate else held["estimate"] is None


def test_of_threads(metrihost, folder):
    with run(folder / "run") as written:
        for tid in 1, 2:
            add_peak(written.thread(tid), tid * 9 * MIB)
    report = metrihost.report()
    assert [thread["gauges"]["held"] for thread in report["threads"]] == [
        {"min": None, "mean": None, "max": top * MIB} for top in (9, 18)]
    assert metrics(report)["held"]["max"] == 18 * MIB


def test_score_p_s_ru_maxrss(metrihost, folder):
    with foreign_archive(folder / "run") as trace:
        defined = trace.definitions
        group = defined.location_group("p", system_tree_parent=defined.system_tree_node("n"))
        rusage = defined.metric_class((defined.metric_member(
            "ru_maxrss", metric_mode=MetricMode.ABSOLUTE_NEXT, value_type=Type.UINT64),))
        for time, value in (S, 5), (2 * S, 70):
            trace.event_writer("t", group=group).metric(time, rusage, [value])
    assert figures(metrics(metrihost.report())["ru_maxrss"]) == [True, None, None, None, 70]


def test_a_real_run(metrihost):
    metrihost("run", "-o", "run", "--", "/usr/bin/python3", "-c", f"b'x' * {50 * MIB}")
    peak = metrics(metrihost.report())["peak-rss"]
    assert figures(peak)[:4] == [True, None, None, None] and peak["max"] > 50 * MIB
