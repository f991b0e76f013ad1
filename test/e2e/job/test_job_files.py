"""What a job asks of the file system that holds its folder."""
import os
import shutil

import pytest

from harness import OWN_MOUNTS, SOURCE, assert_valid, read_samples, totals
from launchers import finish, open_mpi

SAMPLES = 100000


def record_on_disks(metrihost, run_kib, temporary_kib):
    """The journal, the scratch file and the archive each take 2 to 4 MB."""
    script = f"""mkdir disk temporary &&
        mount -t tmpfs -o size={run_kib}k none disk &&
        mount -t tmpfs -o size={temporary_kib}k none temporary &&
        TMPDIR=temporary "$@" && cp -r disk/run run && ls -A temporary"""
    done = metrihost("run", "-o", "disk/run", "--plugin", f"{metrihost.plugin('puppet')}=a", "true",
                     env={"PUPPET_SYNC": 3, "PUPPET_COUNT": SAMPLES},
                     before=[*OWN_MOUNTS, "sh", "-c", script, "sh"])
    assert not done.stdout


@pytest.mark.parametrize("run_kib, temporary_kib", [(6000, 6000), (12000, 1000)],
                         ids=["no room beside the run", "little room in TMPDIR"])
def test_scratch_goes_to_tmpdir_as_far_as_it_fits(metrihost, run_kib, temporary_kib):
    record_on_disks(metrihost, run_kib, temporary_kib)
    report = metrihost.report()
    assert report["complete"] and totals(report)["a"] == SAMPLES - 1


def inodes(folder):
    return {path.stat().st_ino for path in folder.rglob("*")}


def test_a_merged_archive_adds_one_inode_for_a_rank_and_outlives_its_job(metrihost):
    size = 4
    finish([metrihost.start("run", "-o", "job", "-e", "page-faults,rss", "true",
                            env=open_mpi(rank, size)) for rank in range(size)])
    job, merged = metrihost.folder / "job", metrihost.folder / "merged"
    metrihost("merge", job, "-o", merged)
    assert len(list(merged.glob("traces/*.def"))) == 2 * size
    assert len(inodes(merged) - inodes(job)) == size + len(os.listdir(merged))
    before = totals(metrihost.report(job))
    shutil.rmtree(job)
    assert_valid(merged)
    assert totals(metrihost.report(merged)) == before
    assert len({sample.scope.name for sample in read_samples(merged)["page-faults"]}) == size


def test_merging_onto_another_file_system_copies(metrihost):
    finish([metrihost.start("run", "-o", "job", "-e", "page-faults", "true", env=open_mpi(rank, 2))
            for rank in range(2)])
    script = 'mkdir disk && mount -t tmpfs none disk && "$@" && cp -r disk/merged merged'
    metrihost("merge", "job", "-o", "disk/merged", before=[*OWN_MOUNTS, "sh", "-c", script, "sh"])
    assert totals(metrihost.report("merged")) == totals(metrihost.report("job"))


def test_a_job_and_its_merged_archive_do_not_change_each_other(metrihost):
    job = shutil.copytree(SOURCE / "test/stored/0.3.0/job", metrihost.folder / "job")
    started = metrihost.report(job)["started"]
    (metrihost.folder / "log").write_text("0 80\n1 80\n")
    metrihost("import", job, "log", "--as", "wall:W", "--start", started)
    metrihost("merge", job, "-o", "merged")
    merged = {path: path.read_bytes() for path in (metrihost.folder / "merged").rglob("*.*")}
    metrihost("import", job, "log", "--as", "wall:dW", "--start", started, "--energy-from", "wall")
    metrihost("recover", job)
    assert all(path.read_bytes() == content for path, content in merged.items())
    assert "merged" in metrihost("import", "merged", "log", "--as", "a:W", "--start", started,
                                 status=1).stderr


def test_ranks_that_cannot_start_leave_nothing(metrihost):
    """Each fails before it has read its greeting, and before its node has all its ranks."""
    for rank in range(4):
        metrihost("run", "-o", "job", "-e", "no-such-event", "true", env=open_mpi(rank, 4),
                  status=125)
        assert not os.listdir(metrihost.folder)
