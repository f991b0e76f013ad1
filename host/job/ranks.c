#include "job/ranks.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/parse.h"
#include "common/fail.h"

enum { MOST_RANKS = 1 << 24 };

struct launcher {
    const char *name;
    const char *rank, *job_size, *node_size; /* variables */
    const char *id[2];                       /* variables that together name the job */
    void (*complete)(struct rank *rank);
    bool (*is_imitated)(void); /* whether another launcher has set its rank variable */
};

static const char *variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

static void add_to_id(struct rank *rank, const char *text)
{
    size_t length = strlen(rank->job_id);
    if (!text)
        return;
    snprintf(rank->job_id + length, sizeof rank->job_id - length, "%s%s", length ? "." : "", text);
    for (char *c = rank->job_id; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '.')
            *c = '-';
}

/* `srun -n 8 --pty bash` gives one shell, whose commands no other task runs. */
static bool is_typed_in_a_slurm_shell(void)
{
    if (!variable("SLURM_PTY_PORT") || getsid(0) == getpgrp())
        return false;
    CLEANUP(files_close) int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    return terminal >= 0;
}

/* SLURM_STEP_TASKS_PER_NODE is a list by node, with runs written as in "2(x3),1". */
static uint64_t slurm_tasks_on_node(void)
{
    const char *list = variable("SLURM_STEP_TASKS_PER_NODE"), *node = variable("SLURM_NODEID");
    unsigned long skip = node ? strtoul(node, NULL, 10) : 0;
    while (list && node && isdigit((unsigned char)*list)) {
        char *end;
        unsigned long tasks = strtoul(list, &end, 10);
        unsigned long nodes = strncmp(end, "(x", 2) == 0 ? strtoul(end + 2, &end, 10) : 1;
        if (skip < nodes)
            return tasks;
        skip -= nodes;
        list = end + strspn(end, "),");
    }
    return 0;
}

/* A script submitted from inside a step inherits its variables, except the list of local tasks. */
static bool is_step_stale(const struct rank *rank)
{
    return rank->node_size > 1 && strcmp(variable("SLURM_GTIDS") ?: "", "0") == 0;
}

static void complete_slurm(struct rank *rank)
{
    rank->node_size = slurm_tasks_on_node();
    if (is_step_stale(rank) || is_typed_in_a_slurm_shell())
        rank->job_size = 1;
}

/* MPICH's Hydra names the job in no variable, but each node's proxy is told where mpiexec listens.
 */
static void find_hydra_job(struct rank *rank)
{
    static const char option[] = "--control-port";
    const char *pmi_fd = variable("PMI_FD");
    struct ucred proxy;
    if (!pmi_fd ||
        getsockopt(atoi(pmi_fd), SOL_SOCKET, SO_PEERCRED, &proxy, &(socklen_t){sizeof proxy}) < 0)
        return;
    AUTO_FREE char *path = xasprintf("/proc/%d/cmdline", proxy.pid);
    CLEANUP(files_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    char words[1024] = "";
    ssize_t length = fd < 0 ? -1 : read(fd, words, sizeof words - 1);
    const char *found = length > 0 ? memmem(words, (size_t)length, option, sizeof option) : NULL;
    add_to_id(rank, found ? found + sizeof option : NULL);
}

/* srun sets the PMI variables too, without Hydra's. */
static void complete_pmi(struct rank *rank)
{
    if (!variable("MPI_LOCALNRANKS") && variable("SLURM_STEP_TASKS_PER_NODE")) {
        rank->launcher = "slurm";
        add_to_id(rank, variable("SLURM_STEP_ID"));
        complete_slurm(rank);
    } else if (variable("I_MPI_HYDRA_UUID")) {
        add_to_id(rank, variable("I_MPI_HYDRA_UUID"));
    } else {
        find_hydra_job(rank);
    }
}

/* A batch script has SLURM_PROCID and SLURM_NTASKS too, but it is no step. */
static void complete_srun(struct rank *rank)
{
    const char *step_size = variable("SLURM_STEP_NUM_TASKS");
    if (step_size)
        rank->job_size = strtoul(step_size, NULL, 10);
    else if (!variable("SLURM_STEP_ID") && !variable("SLURM_STEP_TASKS_PER_NODE"))
        rank->job_size = 1;
    complete_slurm(rank);
}

/* Slurm's plugin mpi/cray_shasta sets most of PALS's variables, for Cray's MPI. */
static bool is_pals_from_srun(void)
{
    return !variable("PALS_LOCAL_SIZE") && variable("SLURM_STEP_ID");
}

/* Slurm is last: ranks of the other launchers inherit its variables from the batch script. */
static const struct launcher launchers[] = {
    {"manual", "METRIHOST_RANK"},
    {"openmpi",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     {"SLURM_JOB_ID", "PMIX_NAMESPACE"}},
    {"flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", NULL, {"FLUX_JOB_ID"}},
    {"pals",
     "PALS_RANKID",
     "PMI_SIZE",
     "PALS_LOCAL_SIZE",
     {"PALS_APID"},
     .is_imitated = is_pals_from_srun},
    {"hydra", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", {"SLURM_JOB_ID"}, complete_pmi},
    {"hydra", "PMI_ID", "PMI_SIZE", "MPI_LOCALNRANKS", {"PMI_PORT"}},
    {"slurm",
     "SLURM_PROCID",
     "SLURM_NTASKS",
     NULL,
     {"SLURM_JOB_ID", "SLURM_STEP_ID"},
     complete_srun},
};

static int read_number(const char *name, uint64_t *number)
{
    const char *text = variable(name);
    int error = text ? parse_count(text, 0, MOST_RANKS, number) : 0;
    return error ? fail_context(error, "%s", name) : 0;
}

/* The user's word counts, whatever the launcher. */
static int read_overrides(struct rank *rank)
{
    const char *job = variable("METRIHOST_JOB");
    if (job)
        rank->job_id[0] = '\0';
    add_to_id(rank, job);
    return read_number("METRIHOST_RANKS", &rank->job_size)
               ?: read_number("METRIHOST_RANKS_ON_NODE", &rank->node_size);
}

int rank_detect(struct rank *rank)
{
    const struct launcher *launcher = launchers;
    while (!variable(launcher->rank) || (launcher->is_imitated && launcher->is_imitated()))
        if (++launcher == launchers + COUNT_OF(launchers))
            return 0;

    *rank = (struct rank){.launcher = launcher->name};
    int error;
    if ((error = read_number(launcher->rank, &rank->number)) ||
        (error = read_number(launcher->job_size, &rank->job_size)) ||
        (error = read_number(launcher->node_size, &rank->node_size)))
        return error;
    add_to_id(rank, variable(launcher->id[0]));
    add_to_id(rank, variable(launcher->id[1]));
    if (launcher->complete)
        launcher->complete(rank);
    if ((error = read_overrides(rank)))
        return error;
    if (rank->job_size > 1 && rank->number >= rank->job_size)
        return fail(ERANGE,
                    "%s is not below the job's size, %" PRIu64
                    "; if no launcher started this, set METRIHOST_RANKS=1",
                    launcher->rank, rank->job_size);
    return rank->job_size != 1;
}

void rank_leave_cpus(void)
{
    enum { MOST_CPUS = 8192 };
    unsigned long cpus[MOST_CPUS / CHAR_BIT / sizeof(unsigned long)];
    if (sched_getaffinity(0, sizeof cpus, (cpu_set_t *)cpus) < 0)
        return;
    for (size_t i = 0; i < COUNT_OF(cpus); i++)
        cpus[i] = ~cpus[i];
    /* The kernel keeps what the cpuset allows of these, and refuses if that is none. */
    sched_setaffinity(0, sizeof cpus, (cpu_set_t *)cpus);
}
