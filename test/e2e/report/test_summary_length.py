"""The summary after a run fits a screen, whatever was found."""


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
