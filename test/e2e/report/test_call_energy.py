"""Each call's joules in an export."""
import csv
import json

import numpy
import pytest

import machines


def test_each_iteration_has_the_joules_of_its_time(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    mark = f"{metrihost.path} mark"
    steps = "; ".join(f"{mark} begin step; sleep {seconds}; {mark} end step"
                      for seconds in (0.05, 0.2, 0.1))
    with machine.drawing({"package-0": 50}):
        report = metrihost.record("-e", "energy", "--", "sh", "-c", steps, before=machine.before)
    rows = list(csv.DictReader(
        metrihost("export", "run", "-f", "csv", "-o", "-").stdout.splitlines()))
    times, joules = zip(*((float(row["time_s"]), float(row["value"])) for row in rows
                          if row["name"] == "energy"))
    calls = [row for row in rows if row["kind"] == "region"]
    found = [float(call["joules"]) for call in calls]
    spans = [numpy.cumsum([float(call["time_s"]), float(call["value"])]) for call in calls]
    assert len(found) == 3 and sum(found) > 0
    assert found == pytest.approx([numpy.ptp(numpy.interp(span, times, joules)) for span in spans])
    assert sum(found) == pytest.approx(report["regions"][0]["joules"], rel=0.2)
    assert {row["joules"] for row in rows if row["kind"] == "sample"} == {""}
    exported = json.loads(metrihost("export", "run", "-f", "json", "-o", "-", "--regions").stdout)
    assert [call["joules"] for call in exported["regions"]] == pytest.approx(found)
