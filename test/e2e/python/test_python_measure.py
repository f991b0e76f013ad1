"""metrihost.measure: a script measures a block of itself."""
import json
import math

import pytest

import machines
from harness import AS_USER, assert_valid
from python_runs import run_script, script

TRAINING = """
    import json, subprocess, sys, metrihost

    results = []
    for epoch, consume in enumerate(json.loads(sys.argv[1])):
        with metrihost.measure() as block:
            subprocess.run(consume, check=True)
        results.append([block.joules / 1000, block.domains, block.watts * block.seconds])
    json.dump(results, open("results", "w"))
    print(json.dumps(results))
"""


@pytest.mark.parametrize("how", ["alone", "recorded", "launched"])
def test_each_epoch_gets_its_joules_a_token(metrihost, how):
    machine = machines.server(metrihost, sockets=1, dram=False)
    machine.counters["package-0"].chmod(0o666)
    epochs = json.dumps([machine.consume({"package-0": joules}, 0.05) for joules in (20, 10)])
    if how == "recorded":
        metrihost("run", "-q", "--", *script(metrihost, TRAINING), epochs, before=machine.before)
    elif how == "launched":
        run_script(metrihost, TRAINING, epochs, before=machine.before,
                   env={"METRIHOST_RANK": "3", "METRIHOST_RANKS": "8"})
    else:
        assert run_script(metrihost, TRAINING, epochs, before=[*machine.before, *AS_USER])[1] == ""
    assert json.loads((metrihost.folder / "results").read_text()) == [
        [pytest.approx(joules / 1000), {"package-0": joules}, pytest.approx(joules, rel=0.1)]
        for joules in (20, 10)]


def test_counters_cover_the_block_alone_and_absent_energy_is_nan(metrihost):
    (cpu, own, joules, later), said = run_script(metrihost, """
        import json, os, sys, time, metrihost

        def spin(seconds):
            begin = time.process_time()
            while time.process_time() < begin + seconds:
                pass

        spin(0.1)
        hold, release = os.pipe()
        try:
            with metrihost.measure(output="kept") as block:
                if os.fork() == 0:
                    sys.exit()
                os.wait()
                begin = time.process_time()
                spin(0.15)
                own = time.process_time() - begin
                if os.fork() == 0:  # a worker that outlives the block
                    os.close(release)
                    os.read(hold, 1)
                    os._exit(0)
                raise KeyError("of the block")
        except KeyError as error:
            print(json.dumps([block.totals["task-clock"], own, block.joules, error.args[0]]))
    """, before=machines.Machine(metrihost).before)
    assert own * 0.9 < cpu < own + 0.09
    assert math.isnan(joules) and "no RAPL counters" in said and "script.py" in said
    assert later == "of the block"
    assert_valid(metrihost.folder / "kept")
    assert "metrihost" not in [each["name"] for each in metrihost.report("kept")["processes"]]


def test_a_refusal_is_raised_before_the_block_runs(package):
    with pytest.raises(package.Error, match="no-such-event"):
        with package.measure("-e", "no-such-event"):
            pytest.fail("the block ran")
