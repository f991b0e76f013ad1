"""Which variables make a run the rank of a job, and how the user overrules them."""
import functools
import os
import pty
import subprocess

import pytest

import machines
from harness import totals, wait_until
from launchers import finish, hydra, open_mpi, slurm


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


@pytest.mark.parametrize("with_pmi", [False, True])
def test_srun_on_cray_ex_is_slurm(metrihost, with_pmi):
    """The variables are those of Slurm's mpi_cray_shasta.c; its older versions set no PMI_RANK."""
    def variables(rank):
        return {**slurm(rank, 2), "PALS_RANKID": rank, "PALS_LOCAL_RANKID": rank, "PALS_NODEID": 0,
                "PALS_APID": "7.0", **({"PMI_RANK": rank, "PMI_SIZE": 2} if with_pmi else {})}

    machine = machines.server(metrihost, sockets=1, dram=False)
    # The second rank starts after the first has ended, so the node must know to wait for it.
    first, second = (functools.partial(
        metrihost.start, "run", "-o", "job", "-e", "energy", *machine.consume({"package-0": 20}),
        before=machine.before, env=variables(rank)) for rank in range(2))
    recorders = [first()]
    wait_until((metrihost.folder / "job/rank-0/traces.otf2").exists)
    finish([*recorders, second()])
    assert metrihost.report("job/rank-1")["facts"]["job.launcher"] == "slurm"
    assert totals(metrihost.report("job"))["energy"] == pytest.approx(40)


def test_two_jobs_of_intel_mpi_get_a_folder_each(metrihost):
    for job in "0a-1", "0a-2":
        finish([metrihost.start("run", "true", env={
            "PMI_RANK": rank, "PMI_SIZE": 2, "MPI_LOCALNRANKS": 2, "I_MPI_HYDRA_UUID": job})
            for rank in range(2)])
    assert folders(metrihost) == [f"metrihost-true-job-0a-{job}/rank-{rank}"
                                  for job in (1, 2) for rank in range(2)]


@pytest.mark.parametrize("words", [["no-such-program"], ["-e", "no-such-event", "true"]])
@pytest.mark.parametrize("is_the_users", [False, True])
def test_a_job_that_cannot_start_leaves_no_folder_of_its_own(metrihost, words, is_the_users):
    job = metrihost.folder / "job"
    for _ in range(5):
        if is_the_users:
            job.mkdir(exist_ok=True)
        for recorder in [metrihost.start("run", "-o", job, *words,
                                         env={"PMI_RANK": rank, "PMI_SIZE": 4})
                         for rank in range(4)]:
            recorder.communicate()
            assert recorder.returncode in (125, 127)
        assert os.listdir(job) == [] if is_the_users else not job.exists()
