"""Where a campaign's energy and idle power come from."""
import json
import shlex

import pytest

import machines


def compare(metrihost, *arguments, **options):
    return json.loads(metrihost("compare", "--json", "-o", "out", "--warmup", 0, *arguments,
                                **options).stdout)


def means(results, metric):
    return [c["metrics"][metric]["mean"] for c in results["configurations"]]


@pytest.fixture
def meter(metrihost):
    """A machine without RAPL, and the file in which its wall meter shows microwatts."""
    machine = machines.Machine(metrihost)
    return machine, machine.hwmon("wall", power1_input=50000000) / "power1_input"


def setting(file, watts):
    return f"printf {watts:03}000000 1<>{file}"


def test_idle_power_is_taken_under_each_configurations_settings(metrihost, meter):
    machine, file = meter
    (metrihost.folder / "sweep.yaml").write_text(f"""
        command: sleep 0.1; rmdir once
        prepare:
          - mkdir once
          - printf {{watts}}000000 1<>{file}
        cleanup: {setting(file, 999)}
        parameters: {{watts: [100, 300]}}
        events: wall/power1
        runs: 2
        warmup: 0
        idle: 100ms
        interval: 10ms
        """)
    results = json.loads(metrihost("campaign", "--json", "sweep.yaml",
                                   before=machine.before).stdout)
    assert [(c["idle"]["watts"], c["idle"]["measurements"])
            for c in results["configurations"]] == [(pytest.approx(100), 2),
                                                    (pytest.approx(300), 2)]
    assert means(results, "net_energy") == pytest.approx([0, 0], abs=1e-6)
    assert results["idle"] is None and "100 to 300 W" in results["method"]


@pytest.mark.parametrize("event", ["wall/power1", "wall/power1/energy", "wall/*"])
def test_without_rapl_the_meter_is_the_energy(metrihost, meter, event):
    machine, file = meter
    results = compare(metrihost, "-r", 2, "--idle", 0, "-e", event, "-i", "10ms",
                      "--prepare", setting(file, 200), "--prepare", setting(file, 100),
                      "sleep 0.2", "sleep 0.2", before=machine.before)
    assert results["headline_metric"] == "energy" and results["meter"].startswith("wall/power1")
    assert means(results, "power") == pytest.approx([200, 100], rel=0.1)
    assert results["metrics"][0]["note"].startswith("estimate")


@pytest.mark.parametrize("event", ["wall/power1", "wall/power1/energy"])
def test_the_meters_of_a_jobs_nodes_add_up(metrihost, event):
    nodes = [machines.Machine(metrihost, hostname=f"n{n}") for n in (0, 1)]
    for node, watts in zip(nodes, (100, 300)):
        node.hwmon("wall", power1_input=watts * 10**6)
    (metrihost.folder / "launch").write_text("".join(
        f'PMI_RANK={rank} PMI_SIZE=2 MPI_LOCALNRANKS=1 {shlex.join(node.before)} "$@" &\n'
        for rank, node in enumerate(nodes)) + "wait\n")
    results = compare(metrihost, "-r", 1, "--idle", 0, "-e", event, "--launcher", "sh launch",
                      "sleep 0.5", "sleep 0.5")
    assert means(results, "power") == pytest.approx([400, 400], rel=0.25)


def test_a_region_has_its_share_of_a_meter(metrihost, meter):
    mark = f"{metrihost.path} mark"
    command = f"sleep 0.2; {mark} begin solve; sleep 0.2; {mark} end solve"
    results = compare(metrihost, "-r", 1, "--idle", 0, "-e", "wall/*", "--region", "solve",
                      command, command, before=meter[0].before)
    assert means(results, "power") == pytest.approx([50, 50], rel=0.2)


def test_meters_that_may_overlap_are_compared_each_by_itself(metrihost, meter):
    machine, _ = meter
    machine.hwmon("board", power1_input=20000000)
    results = compare(metrihost, "-r", 2, "-e", "wall/power1,board/power1", "-i", "10ms",
                      "sleep 0.1", "sleep 0.1", before=machine.before)
    assert results["headline_metric"] == "seconds" and "may overlap" in results["notes"][0]
    assert means(results, "mean:board/power1") == pytest.approx([20, 20])


def test_no_energy_keeps_a_metric_that_was_asked_for(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    old, new = (shlex.join(machine.consume({"package-0": joules}, 0.01)) for joules in (10, 5))
    results = compare(metrihost, "-r", 2, "--no-energy", "-e", "package-0", old, new,
                      before=machine.before)
    assert results["headline_metric"] == "seconds"
    assert means(results, "package-0") == pytest.approx([10, 5])


def test_energy_that_is_always_invalid_is_found_before_the_runs(metrihost):
    dead = machines.server(metrihost, sockets=1, dram=False)
    done = metrihost("compare", "--idle", 0, "sleep 0.01", "sleep 0.01", before=dead.before,
                     status=1)
    assert "never moved" in done.stderr and "no-energy" in done.stderr
    assert "run 1/" not in done.stderr


def test_formulas_and_notes_are_in_every_table(metrihost):
    machine = machines.server(metrihost, sockets=1, dram=False)
    command = shlex.join(machine.consume({"package-0": 10}, 0.01))
    compare(metrihost, "-r", 2, "--idle", 0, "-e", "Energy,page-faults", "--derive",
            "twice=2 * energy", command, command, before=machine.before)
    for name in "results.md", "results.tex":
        typeset = [line for line in (metrihost.folder / "out" / name).read_text().splitlines()
                   if not line.startswith("%")]
        assert any("configuration" in line and "twice" in line for line in typeset)
        assert any("20.000" in line for line in typeset)
        assert any("Formula: twice=2" in line for line in typeset)
        assert any("no outlier can be found" in line for line in typeset)
