"""Time in MPI and in OpenMP's barriers, from stacks like those of Debian's stripped libraries."""
import subprocess

import pytest

from stack_journals import IN_KERNEL, Journal, rank_journal

GOMP = "libgomp.so.1.0.0!"
OMP = "libomp.so.5!"
WAITS_AND_SOLVES = """#include <time.h>
#define SPIN_UNTIL(ms) while (clock() < ms * 1000) for (volatile int i = 0; i < 100000; i++)
void poll_queue(void) { SPIN_UNTIL(200); }
void MPI_Wait(void) { poll_queue(); }
void solve(void) { SPIN_UNTIL(300); }
int main(void) { MPI_Wait(); solve(); }
"""


def test_time_in_mpi_is_told_by_the_outermost_call(metrihost):
    waits = rank_journal(1, 0, 2)
    waits.busy(0, 200, "main mpi_setup_ MPI_HELPER")
    waits.busy(200, 700, "main libmpi.so.40!PMPI_Allreduce libopen-pal.so.40!opal_progress")
    waits.busy(700, 800, "main libmpi_mpifh.so.40!mpi_allreduce_ libmpi.so.40!MPI_Allreduce")
    waits.busy(800, 950, "main libmpich.so.12!MPI_File_write libmpich.so.12!PMPI_Wait")
    waits.busy(950, 1000, "main libmpich.so.12!libmpich.so.12+0x10")
    waits.recover(metrihost, "job/rank-0")
    works = rank_journal(1, 1, 2)
    works.busy(0, 1000, "main solve")
    works.recover(metrihost, "job/rank-1")
    ranks = metrihost.report("job")["stacks"]["mpi"]
    assert [(rank["rank"], rank["seconds"], rank["mpi_seconds"]) for rank in ranks] == [
        (0, 1, 0.8), (1, 1, 0)]
    assert {call["name"]: call["seconds"] for call in ranks[0]["calls"]} == {
        "MPI_Allreduce": 0.6, "MPI_File_write": 0.15, "MPI (other)": 0.05}
    assert "MPI_Allreduce 60%" in metrihost("report", "job").stdout


def test_the_summary_after_a_run_has_one_row_for_all_inside_mpi(metrihost):
    subprocess.run(["cc", "-xc", "-", "-o", metrihost.folder / "app"], input=WAITS_AND_SOLVES,
                   text=True, check=True)
    brief = metrihost("run", "-o", "run", "--stacks=200", "./app").stderr
    assert "solve" in brief and "(in MPI)" in brief and "poll_queue" not in brief
    assert "poll_queue" in metrihost("report", "run").stdout


def test_ranks_below_a_launcher_are_its_processes(metrihost):
    journal = Journal(1)
    journal.busy(0, 500, "main libmpi.so.40!PMPI_Recv", pid=11)
    journal.busy(0, 500, "main solve", pid=12)
    journal.recover(metrihost)
    assert [(rank["pid"], rank["mpi_seconds"])
            for rank in metrihost.report()["stacks"]["mpi"]] == [(11, 0.5), (12, 0)]


@pytest.mark.parametrize("team, dispatch, spin, flags", [
    (f"{GOMP}+0x1", f"{GOMP}GOMP_loop_dynamic_next {GOMP}+0x3", f"{GOMP}+0x2", 0),
    (f"{OMP}+0x1 {OMP}__kmp_invoke_microtask", f"{OMP}__kmpc_dispatch_next_4",
     f"{OMP}__kmpc_barrier {OMP}+0x2 libc.so.6!__sched_yield", IN_KERNEL)])
def test_a_thread_waits_while_it_spins_and_while_it_sleeps(metrihost, team, dispatch, spin, flags):
    journal = Journal(2)
    journal.busy(0, 400, "main read_input")
    journal.busy(400, 2000, f"main {team} loop")
    journal.busy(400, 600, f"{team} libc.so.6!memcpy", tid=8)
    journal.busy(600, 700, f"{team} loop {dispatch}", tid=8)
    journal.busy(700, 800, f"{team} loop libc.so.6!clock_gettime", tid=8)
    journal.busy(800, 1100, f"{team} loop {spin}", tid=8, flags=flags)
    journal.busy(0, 100, "logger", tid=9)
    journal.recover(metrihost)
    assert [(thread["tid"], thread["seconds"], thread["barrier_seconds"], thread["asleep_seconds"])
            for thread in metrihost.report()["stacks"]["openmp"]] == [
        (7, 2, 0, 0), (8, 1.6, 1.2, 0.9)]
    assert "In OpenMP barriers" in metrihost("report", "run").stdout
