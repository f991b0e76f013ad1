"""Stored runs, jobs and campaigns as pandas frames, made from the program's report and exports."""
from __future__ import annotations

import functools
import json
import math
import os
import pathlib
import tempfile
from typing import Any, Iterable

from . import _program

try:
    import numpy
    import pandas  # type: ignore[import]
except ImportError as absent:
    raise ImportError("metrihost.load needs pandas: pip install pandas") from absent

Frame = Any  # pandas.DataFrame, which comes without type information
Row = dict[str, Any]
MARKS = ("invalid", "partial", "estimate")
OWNER = {"host": "category", "rank": "float64", "pid": "float64", "tid": "float64",
         "thread": "category", "location": "float64"}
# By the last word of a column's name, for the figures of a report.
UNITS = {"seconds": "s", "s": "s", "start": "s", "end": "s", "joules": "J", "bound": "J",
         "bytes": "B", "percent": "%"}


def _scalars(entry: Row) -> Row:
    return {key: value for key, value in entry.items() if not isinstance(value, (dict, list))}


def _add(row: Row, more: Row, prefix: str) -> Row:
    """A name that is taken gets the prefix."""
    return {**row, **{prefix + key if key in row else key: value for key, value in more.items()}}


def _marks(marks: Row) -> str:
    return " ".join(mark for mark in MARKS if marks.get(mark))


def _with_units(frame: Frame, units: dict[str, str]) -> Frame:
    known = {name: units.get(name, UNITS.get(name.rpartition("_")[2])) for name in frame.columns}
    frame.attrs["units"] = {name: unit for name, unit in known.items() if unit is not None}
    return frame


def _table(rows: Iterable[Row], columns: list[str], units: dict[str, str]) -> Frame:
    """It has `columns` even when empty. JSON's null becomes NaN."""
    known = [{key: math.nan if value is None else value for key, value in row.items()}
             for row in rows]
    names = dict.fromkeys([*columns, *(key for row in known for key in row)])
    return _with_units(pandas.DataFrame(known, columns=list(names)), units)


class Run:
    """A run or a job. Each frame is made at its first use, and has its units in attrs["units"]."""

    def __init__(self, folder: pathlib.Path, report: Row, options: list[str],
                 interval: str | None) -> None:
        self.folder = folder
        #: All of `metrihost report --json`.
        self.report = report
        #: Of each metric's totals and samples.
        self.units: dict[str, str] = {each["name"]: each["unit"] for each in report["metrics"]}
        self._options = options
        self._interval = interval

    def __repr__(self) -> str:
        return f"<metrihost.Run {self.folder}: {self.report['seconds']:.6g} s>"

    def _export(self, *options: str, **reading: Any) -> Frame:
        with tempfile.TemporaryFile() as text:
            _program.run("export", str(self.folder), "--format", "csv", "-o", "-", *self._options,
                         *options, output=text)
            text.seek(0)
            # A region may be called "null" or "NA".
            return pandas.read_csv(text, keep_default_na=False, na_values=[""], **reading)

    @functools.cached_property
    def metrics(self) -> Frame:
        """A row for each metric, by name: its total, rate, extremes, unit and marks."""
        rows = map(_scalars, self.report["metrics"])
        return _table(rows, ["name", "unit", "total"], {}).set_index("name")

    @functools.cached_property
    def timeline(self) -> Frame:
        """Rates and levels on one grid of time, with a column for each metric."""
        interval = ["--interval", self._interval] if self._interval else []
        frame = self._export("--wide", *interval, index_col=0, dtype="float64")
        units = {name: title.rpartition(" [")[2][:-1]
                 for name, title in zip(self.units, frame.columns)}
        frame.columns = list(units)
        return _with_units(frame, units)

    def _samples(self, *options: str) -> Frame:
        with tempfile.TemporaryDirectory(prefix="metrihost-") as scratch:
            folder = pathlib.Path(scratch, "samples")
            _program.run("export", str(self.folder), "--format", "npy", "-o", str(folder), *options)
            rows = numpy.load(str(folder / "samples.npy"), mmap_mode="r")
            types = {"name": "category", "unit": "category", "mode": "category",
                     "scope": "category", **OWNER, "quality": "category"}
            series = pandas.DataFrame(json.loads((folder / "series.json").read_bytes()),
                                      columns=list(types)).astype(types)
            places = rows["series"].astype(numpy.intp)
            columns = {name: numpy.array(rows[name]) for name in ("time_s", "value", "restart")}
            columns.update({name: series[name].values.take(places) for name in series})
        return _with_units(pandas.DataFrame(columns, copy=False), {})

    @functools.cached_property
    def samples(self) -> Frame:
        """Every stored value of every series. Counters are running counts."""
        return self._samples(*self._options)

    @functools.cached_property
    def regions(self) -> Frame:
        """The call tree, by path, with each region's time, energy and counters."""
        rows = (_add({**_scalars(region), "path": "/".join(region["path"]),
                      "name": region["path"][-1], "depth": len(region["path"]) - 1,
                      "energy_quality": _marks(region.get("energy_marks") or {})},
                     region["totals"], "total_") for region in self.report["regions"])
        columns = ["path", "name", "calls", "seconds", "joules"]
        return _table(rows, columns, self.units).set_index("path")

    @functools.cached_property
    def calls(self) -> Frame:
        """Each traced call of a region, with its attributes, its own counts and its joules."""
        types = {"time_s": "float64", "name": "str", "value": "float64", "depth": "int64", **OWNER,
                 "quality": "category", "attributes": "str", "joules": "float64"}
        frame = self._export("--regions", usecols=list(types), dtype=types)[list(types)]
        frame = frame.rename(columns={"value": "seconds"})
        frame = frame.sort_values(["time_s", "depth"], ignore_index=True)
        attributes = pandas.DataFrame(map(json.loads, frame.pop("attributes").fillna("{}")))
        for prefix, more in (("total_", self._counts_during(frame)), ("attribute_", attributes)):
            for name in more:
                frame[prefix + name if name in frame else name] = more[name]
        return _with_units(frame, self.units)

    def _counts_during(self, calls: Frame) -> Frame:
        """What a call's thread gave to `count` while it lasted."""
        names = [each["name"] for each in self.report["metrics"]
                 if each["source"] == "program" and each["kind"] == "counter"]
        counts = pandas.DataFrame(0.0, index=calls.index, columns=names)
        if calls.empty or not names:
            return counts
        threads = calls.groupby("location").indices
        everything = self._whole_samples(*names)
        for (name, thread), series in everything.groupby(["name", "location"], observed=True):
            own = calls.iloc[threads.get(thread, [])]
            # Whole nanoseconds, as a count may come right after a boundary.
            times, begins, lengths = (numpy.rint(seconds.to_numpy() * 1e9)
                                      for seconds in (series.time_s, own.time_s, own.seconds))
            totals = numpy.concatenate([[0], series.value])
            before, after = (totals[numpy.searchsorted(times, time, "right")]
                             for time in (begins, begins + lengths))
            counts.loc[own.index, name] = after - before
        return counts

    def _whole_samples(self, *names: str) -> Frame:
        """A call may reach beyond the window."""
        return self._samples(*(f"--metric={name}" for name in names))

    def _tasks(self, key: str) -> Frame:
        rows = (_add(_scalars(task), task.get("totals") or {}, "total_")
                for task in self.report.get(key) or [])
        return _table(rows, ["pid", "name"], self.units)

    @functools.cached_property
    def processes(self) -> Frame:
        """A row for each process, the busiest first."""
        return self._tasks("processes")

    @functools.cached_property
    def threads(self) -> Frame:
        """A row for each thread that has figures of its own, the busiest first."""
        return self._tasks("threads")

    @functools.cached_property
    def programs(self) -> Frame:
        """The processes, summed by the name of their program."""
        return _table(map(_scalars, self.report.get("programs") or []),
                      ["name", "processes", "cpu_seconds", "peak_bytes"], {})

    @functools.cached_property
    def functions(self) -> Frame:
        """The profile that the sampled stacks give."""
        return _table(map(_scalars, self.report.get("functions") or []),
                      ["name", "module", "self_seconds", "seconds", "joules"], {})


class Campaign:
    """A campaign or a comparison, finished or not."""

    def __init__(self, folder: pathlib.Path, report: Row) -> None:
        self.folder = folder
        #: All of `metrihost report --json`.
        self.report = report
        self.units: dict[str, str] = {each["name"]: each["unit"] for each in report["metrics"]}

    def __repr__(self) -> str:
        return f"<metrihost.Campaign {self.folder}: {len(self.report['runs'])} runs>"

    @functools.cached_property
    def runs(self) -> Frame:
        """A row for each run, by number, with its parameters and a column for each metric."""
        parameters = {each["name"]: each["parameters"] for each in self.report["configurations"]}
        rows = []
        for run in self.report["runs"]:
            # A failed run looks efficient, so its figures stay out of reach of a careless mean.
            values = run.get("values", {}) if run["status"] == "ok" else {}
            row = _add(_scalars(run), {name: values.get(name) for name in self.units}, "total_")
            row["inexact"] = " ".join(run.get("marks") or {})
            rows.append({**row, **{f"parameter_{name}": value
                                   for name, value in parameters[run["configuration"]].items()}})
        columns = ["run", "block", "configuration", "status", "outlier", *self.units]
        return _table(rows, columns, self.units).set_index("run")

    @functools.cached_property
    def comparisons(self) -> Frame:
        """A row for each candidate and metric: the ratio, its interval and the verdict."""
        return _table(map(_scalars, self.report["comparisons"]),
                      ["baseline", "candidate", "metric", "ratio", "low", "high", "verdict"], {})

    def run(self, number: int) -> Run:
        """The trace of one of `runs`."""
        for run in self.report["runs"]:
            if run["run"] == number and run.get("trace"):
                folder = self.folder / run["trace"]
                return Run(folder, _program.report(folder), [], None)
        raise KeyError(f"{self.folder} has no trace of a run {number}")


def load(folder: str | os.PathLike[str], *, start: str | None = None, end: str | None = None,
         interval: str | None = None, derive: dict[str, str] | None = None) -> Any:
    """A Run for the folder of a run or job, or another tool's OTF2 file; a Campaign for one's.

    The keywords are for a Run: `start` and `end` are the program's --from and --to, such as "2.5s";
    `interval` is the timeline's step; `derive` has formulas by name.
    """
    path = pathlib.Path(folder).absolute()
    options = [f"--{name}={time}" for name, time in (("from", start), ("to", end)) if time]
    options += [f"--derive={name}={formula}" for name, formula in (derive or {}).items()]
    report = _program.report(path, *options)
    if "configurations" in report:
        return Campaign(path, report)
    return Run(path, report, options, interval)
