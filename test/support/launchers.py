"""A real mpirun, and the variables by which each launcher tells a rank its place."""
from harness import OWN_MOUNTS

# In a network of its own: Open MPI 5 will not keep to loopback where there is another interface.
MPIRUN = [*OWN_MOUNTS, "--net", "sh", "-c", '/sbin/ip link set lo up && exec "$@"', "sh",
          "mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:3",
          "--mca", "btl", "self,vader", "--mca", "pml", "ob1"]


def open_mpi(rank, size, local_size=None):
    return {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": size,
            "OMPI_COMM_WORLD_LOCAL_SIZE": local_size or size, "PMIX_NAMESPACE": "4711"}


def slurm(rank, size):
    return {"SLURM_PROCID": rank, "SLURM_NTASKS": size, "SLURM_STEP_NUM_TASKS": size,
            "SLURM_JOB_ID": 12, "SLURM_STEP_ID": 0, "SLURM_NODEID": 3,
            "SLURM_STEP_TASKS_PER_NODE": f"7(x3),{size},9"}


def hydra(rank, size):
    return {"PMI_RANK": rank, "PMI_SIZE": size, "MPI_LOCALNRANKS": size}


def finish(processes, status=0):
    """What each printed on stderr."""
    printed = [process.communicate(timeout=60)[1] for process in processes]
    assert [process.returncode for process in processes] == [status] * len(processes), printed
    return printed
