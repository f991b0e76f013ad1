"""Which variables make a run the rank of a job, and how the user overrules them."""
import os
import pty
import subprocess

import pytest

from test_job import finish, hydra, open_mpi, slurm


def folders(metrihost):
    return sorted(str(path.parent.relative_to(metrihost.folder))
                  for path in metrihost.folder.glob("**/traces.otf2") if "node-" not in str(path))


@pytest.mark.parametrize("launcher", [open_mpi, slurm, hydra])
def test_jobs_can_be_turned_off(metrihost, launcher):
    metrihost("run", "-o", "run", "true", env={**launcher(1, 4), "METRIHOST_RANKS": 1})
    assert folders(metrihost) == ["run"]


@pytest.mark.parametrize("variable", ["METRIHOST_RANK", "PMI_ID", "FLUX_TASK_RANK"])
def test_the_user_adds_what_a_launcher_leaves_out(metrihost, variable):
    given = {"METRIHOST_RANKS": 2, "METRIHOST_RANKS_ON_NODE": 2, "METRIHOST_JOB": "a/b",
             "PMI_PORT": "host:1"}
    printed = finish([metrihost.start("run", "true", env={**given, variable: rank})
                      for rank in range(2)])
    assert "".join(printed).count("Trace: ") == 1
    assert folders(metrihost) == [f"metrihost-true-job-a-b/rank-{rank}" for rank in range(2)]


def test_a_rank_beyond_the_job_is_refused(metrihost):
    said = metrihost("run", "true", env=hydra(4, 4), status=125).stderr
    assert "PMI_RANK is not below the job's size, 4" in said


def test_a_script_submitted_from_inside_a_step_is_an_ordinary_run(metrihost):
    metrihost("run", "-o", "run", "true", env={**slurm(0, 4), "SLURM_GTIDS": 0})
    assert folders(metrihost) == ["run"]


def test_a_command_typed_in_sruns_shell_is_an_ordinary_run(metrihost):
    variables = {**slurm(0, 4), "SLURM_PTY_PORT": 1}
    ours, theirs = pty.openpty()
    with open(ours), open(theirs) as terminal:
        subprocess.run(["setsid", "--wait", "--ctty", "bash", "-mc", '"$0" run -qo run true; exit',
                        metrihost.path], stdin=terminal, stderr=terminal, cwd=metrihost.folder,
                       env={**os.environ, **{k: str(v) for k, v in variables.items()}})
    assert folders(metrihost) == ["run"]
