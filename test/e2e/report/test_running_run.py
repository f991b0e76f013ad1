"""`report` and `export` of a run or job that is still being recorded."""
import contextlib
import csv
import subprocess

import pytest

from harness import assert_valid, metrics, totals, wait_until


@pytest.fixture
def scratch(folder):
    (folder / "scratch").mkdir()
    yield {"TMPDIR": folder / "scratch"}
    wait_until(lambda: not list((folder / "scratch").iterdir()))


@contextlib.contextmanager
def running(metrihost, journal, **options):
    """A run that spins for 0.1 s, and then waits to be let go."""
    with metrihost.start("run", "-q", "-o", "run", "--", "sh", "-c", "$0 spin=100; exec cat",
                         metrihost.target("burden"), stdin=subprocess.PIPE, **options) as recorder:
        wait_until(lambda: journal.exists() and b"allowed_cpus" in journal.read_bytes())
        yield
    assert recorder.returncode == 0


def test_a_running_run_is_read_and_left_alone(metrihost, folder, scratch):
    with running(metrihost, folder / "run/journal"):
        wait_until(lambda: (totals(metrihost.report(env=scratch))["task-clock"] or 0) > 0.08)
        report = metrihost.report(env=scratch)
        assert not report["complete"] and not report["recovered"]
        assert not metrics(report)["task-clock"]["partial"]
        text = metrihost("report", "run", env=scratch).stdout
        assert "still going" in text and "scratch" not in text

        done = metrihost("export", "run", "--format", "csv", "-o", "-", env=scratch)
        assert "still going" in done.stderr
        assert "task-clock" in {row["name"] for row in csv.DictReader(done.stdout.splitlines())}
        assert "part of the input" in metrihost("export", "run", "--format", "csv", "-o",
                                                "run/journal", status=1).stderr
        assert [path.name for path in (folder / "run").iterdir()] == ["journal"]
    assert_valid(folder / "run")
    assert metrihost.report()["complete"]


def test_the_copy_goes_even_if_the_reader_is_killed(metrihost, folder, scratch):
    with running(metrihost, folder / "run/journal"):
        subprocess.run(["mkfifo", folder / "never.csv"], check=True)
        with metrihost.start("export", "run", "-o", "never.csv", env=scratch) as reader:
            wait_until(lambda: list(folder.glob("scratch/*/run/traces.otf2")))
            reader.kill()


def test_a_job_may_have_ranks_that_have_ended(metrihost, folder, scratch):
    def rank(number):
        return {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_PROCID": number,
                "SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2", "SLURM_LOCALID": number}
    with running(metrihost, folder / "run/rank-0/journal", env=rank(0)):
        metrihost("run", "-q", "-o", "run", "--", "true", env=rank(1))
        report = metrihost.report(env=scratch)
        assert not report["complete"]
        assert [each["rank"] for each in report["ranks"]] == [0, 1]
