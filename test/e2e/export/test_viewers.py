"""Free viewers open what we write, by the ways that docs/format.md gives."""
import os
import shlex
import shutil
import subprocess
import xml.etree.ElementTree

import pytest

from harness import totals

ODD_NAME = 'say "hi"\n% ' + "é" * 300


@pytest.fixture
def exported(metrihost):
    report = metrihost.record("--per-thread", "-e", "page-faults,rss", metrihost.target("marked"),
                              "3(", "+outer", "+inner", "sleep=0.02", "-inner", "sleep=0.02",
                              "-outer", ")", "thread(", f"+{ODD_NAME}", f"-{ODD_NAME}", ")")
    metrihost("export", "run", "-o", "run.trace")
    return report


def test_the_area_under_a_rate_in_paje_is_the_total(metrihost, exported):
    lines = [shlex.split(line) for line in (metrihost.folder / "run.trace").open()]
    (row,) = (line[2] for line in lines if line[0] == "4" and line[5] == "page-faults [#/s]")
    steps = [(float(line[1]), float(line[4])) for line in lines
             if line[0] == "8" and line[2] == row]
    (end,) = (float(line[1]) for line in lines if line[0] == "5" and line[2] == row)
    area = sum(rate * (until - since)
               for (since, rate), (until, _) in zip(steps, [*steps[1:], (end, None)]))
    assert area == pytest.approx(totals(exported)["page-faults"])
    assert [sum(line[0] == event for line in lines) for event in "67"] == [7, 7]


@pytest.mark.skipif(not shutil.which("vite"), reason="needs Debian's vite")
def test_vite_draws_the_paje_export(metrihost, exported):
    done = subprocess.run(["vite", "run.trace", "-e", "run.svg"], cwd=metrihost.folder, text=True,
                          env={**os.environ, "QT_QPA_PLATFORM": "offscreen",
                               "HOME": str(metrihost.folder), "XDG_RUNTIME_DIR": "."},
                          capture_output=True, timeout=60, check=True)
    assert "0 errors and 0 warnings" in done.stderr
    picture = xml.etree.ElementTree.parse(metrihost.folder / "run.svg")
    labels = [text.text for text in picture.iterfind(".//{*}text")]
    assert {"all processes", "page-faults [#/s]", "rss [B]"} <= set(labels)
    assert len({rect.get("fill") for rect in picture.iterfind("{*}g/{*}rect")}) >= 2
