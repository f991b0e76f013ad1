"""A job whose nodes use different GPUs, so that one name is in one node's total alone."""
import csv

from pytest import approx

from written_traces import archive, ramp

PACKAGE, USED, IDLE = 100, 300, 20


def write_job(folder):
    with archive(folder) as job:
        for rank, (host, used) in enumerate([("alpha", "gpu0"), ("beta", "gpu1")]):
            node = job.run(2, host, job__id="17", job__ranks=2, job__part="node")
            node.energy(ramp((PACKAGE + USED) * 10**6, 2))
            node.energy(ramp(PACKAGE * 10**6, 2), "package-0", "in_total")
            for gpu in "gpu0", "gpu1":
                watts, role = (USED, "in_total") if gpu == used else (IDLE, "apart")
                node.energy(ramp(watts * 10**6, 2), gpu, role)
            job.run(2, host, job__id="17", job__ranks=2, job__part="rank", job__rank=rank)


def test_a_window_and_the_timeline_hold_each_nodes_own_gpu(metrihost, folder):
    write_job(folder / "job")
    watts = 2 * (PACKAGE + USED)
    assert metrihost.report("job")["energy"]["joules"] == approx(2 * watts)
    window = metrihost.report("job", "--from", "0.5s", "--to", "1.5s")
    assert window["energy"]["joules"] == approx(watts)
    assert [node["joules"] for node in window["job"]["nodes"]] == approx([watts / 2] * 2)
    wide = metrihost("export", "job", "--format", "csv", "--wide", "--interval", "500ms", "-o", "-")
    rows = csv.DictReader(wide.stdout.splitlines())
    assert [float(row["energy [W]"]) for row in rows] == approx([watts] * 4)
