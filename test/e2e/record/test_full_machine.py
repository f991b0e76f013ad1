"""When the recorder works, where, and how often: what a job on a full machine depends on."""
import os
import statistics
import time

import pytest

from harness import IS_ROOT, OWN_MOUNTS, problems, read_samples

MS = 1000000


def times_of(metrihost, metric, run="run"):
    return [sample.time for sample in read_samples(metrihost.folder / run)[metric]][1:-1]


def test_runs_that_start_apart_tick_at_the_same_moments_of_the_wall_clock(metrihost):
    runs = []
    for name in "abc":
        runs.append(metrihost.start("run", "-q", "-e", "rss", "-i", "90ms", "-o", name, "--",
                                    "sleep", 0.8))
        time.sleep(0.03)
    for run in runs:
        run.communicate()
    wall_lead = time.time_ns() - time.monotonic_ns()
    for name in "abc":
        late = [(at + wall_lead + MS) % (90 * MS) for at in times_of(metrihost, "rss", name)]
        assert statistics.median_low(late) < 25 * MS


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_short_interval_meets_the_kernels_tick_unless_nodes_must_agree(metrihost, nodes):
    period = 1500000
    metrihost("run", "-q", "-e", "rss", "-i", f"{period}ns", "-o", "job", "--", "sleep", 0.5,
              env={"METRIHOST_RANK": 0, "METRIHOST_RANKS": nodes, "METRIHOST_RANKS_ON_NODE": 1})
    run, lead = ("job/rank-0", time.time_ns() - time.monotonic_ns()) if nodes > 1 else ("job", 0)
    late = [(at + lead) % period for at in times_of(metrihost, "rss", run)]
    assert statistics.quantiles(late, n=10)[0] < period / 5


def test_the_default_interval_eases_and_the_report_says_how_far(metrihost):
    report = metrihost.record("--no-stacks", "--", "sleep", 1)
    assert (report["interval_seconds"], report["longest_interval_seconds"]) == (0.01, 0.1)
    assert report["ticks"] < 50 and not report["problems"]
    assert "ticks of 10 ms to 100 ms" in metrihost("report", "run").stdout


@pytest.mark.parametrize("interval, stretched", [
    ([], 0.16), (["-i", "3ms"], 0.012), (["-i", "20ms"], None)], ids=["default", "3ms", "20ms"])
def test_an_interval_stretches_only_if_its_ticks_cost_too_much(metrihost, interval, stretched):
    report = metrihost.record("--plugin", f"{metrihost.plugin('toiler')}=readings", *interval, "--",
                              "sleep", 0.8)
    notes = problems(report, "note")
    if not stretched:
        assert not notes and report["longest_interval_seconds"] == 0.02
        return
    assert report["longest_interval_seconds"] == stretched
    assert len(notes) == 1 and f"to {stretched * 1000:g} ms" in notes[0]
    times = times_of(metrihost, "readings")[-4:]
    assert max(b - a for a, b in zip(times, times[1:])) > 0.7 * stretched * 1e9


def cpus_of_recorder(metrihost, cpus, idle_cpus, policy=()):
    """Runs a target bound to the first of `cpus`, while /proc/stat shows only some as idle."""
    stat = metrihost.folder / "stat"

    def advance(ticks):
        lines = ["cpu  0 0 0 0 0 0 0 0"]
        for cpu in cpus:
            busy, idle = (0, ticks) if cpu in idle_cpus else (ticks, 0)
            lines.append(f"cpu{cpu} {busy:09} 0 0 {idle:09} 0 0 0 0")
        with open(os.open(stat, os.O_WRONLY | os.O_CREAT), "w") as file:
            file.write("\n".join(lines) + "\n")

    advance(0)
    look = "sleep 1.8; grep -h Cpus_allowed_list /proc/$PPID/task/*/status"
    with metrihost.start(
            "run", "-q", "-e", "rss", "--", *policy, "taskset", "-c", cpus[0], "sh", "-c", look,
            before=[*OWN_MOUNTS, "sh", "-c", 'mount --bind stat /proc/stat && exec "$@"', "sh",
                    "taskset", "-c", ",".join(map(str, cpus))]) as run:
        while run.poll() is None:
            advance(int(time.monotonic() * 1000) % 10**9)
            time.sleep(0.005)
        return {line.split()[1] for line in run.stdout}


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("case", ["full", "spare", *(["real-time"] if IS_ROOT else [])])
def test_the_recorder_joins_its_bound_target_only_on_a_full_machine(metrihost, case):
    own, other = sorted(os.sched_getaffinity(0))[:2]
    found = cpus_of_recorder(metrihost, [own, other], [other] if case == "spare" else [],
                             ["chrt", "--fifo", "1"] if case == "real-time" else [])
    if case == "full":
        assert found == {str(own)}
    else:
        assert found in ({f"{own}-{other}"}, {f"{own},{other}"})


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_ranks_that_fill_their_node_keep_their_recorders_even_while_they_sleep(metrihost):
    cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]
    half = (len(cpus) + 1) // 2
    job = {"METRIHOST_RANKS": 2, "METRIHOST_RANKS_ON_NODE": 2}
    look = "sleep 0.5; grep -h Cpus_allowed_list /proc/$$/status /proc/$PPID/task/*/status"
    ranks = [metrihost.start("run", "-q", "-e", "rss", "-o", "job", "--", "sh", "-c", look,
                             before=["taskset", "-c", ",".join(own)],
                             env={**job, "METRIHOST_RANK": rank})
             for rank, own in enumerate([cpus[:half], cpus[-half:]])]
    for printed in [rank.communicate()[0] for rank in ranks]:
        of_command, *of_recorder = printed.splitlines()
        assert set(of_recorder) == {of_command}
