"""The summary after a run fits a screen, whatever was found."""
import tempfile


def test_a_finding_takes_the_room_of_details(metrihost):
    burden = metrihost.target("burden")
    script = (f"{burden} touch=20000 spin=300 write=2000 | cat | sort | wc; {burden} spin=50; "
              "head -c 30M /dev/zero | sha256sum; sleep 1 >&- 2>&- & sleep 0.3")
    said = metrihost("run", "-o", "run", "sh", "-c", script, env={"COLUMNS": 80}).stderr
    assert len(said.splitlines()) <= 30
    findings = metrihost.report()["findings"]
    assert findings and all(finding["text"] in " ".join(said.split()) for finding in findings)
    assert "peak memory" in said and "Slowest:" not in said
    assert "Slowest:" in metrihost("report", "run").stdout


def test_the_slowest_compiler_is_named_by_its_source(metrihost):
    (metrihost.folder / "solver.c").write_text("i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done\n"
                                               "sleep 0.6\n")
    with tempfile.NamedTemporaryFile(prefix="cc", suffix=".s", dir="/tmp") as scratch:
        metrihost.record("--", "sh", "-c", f"sh solver.c {scratch.name}; true")
    assert "Slowest: sh solver.c (" in metrihost("report", "run").stdout
