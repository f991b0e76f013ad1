/* Tells from a launcher's variables whether this process is one rank of a parallel job. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "common/fail.h"
#include "job/job.h"

enum { MOST_RANKS = 1 << 24 };

struct launcher {
    const char *name;
    const char *rank, *job_size, *node_size; /* variables */
    const char *id[2];                       /* variables that together name the job */
    void (*complete)(struct job_part *part);
    bool (*is_imitated)(void); /* whether another launcher has set its rank variable */
};

static char job_id[128]; /* fit for a file's name */

static const char *variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

static void add_to_id(const char *text)
{
    size_t length = strlen(job_id);
    if (!text)
        return;
    snprintf(job_id + length, sizeof job_id - length, "%s%s", length ? "." : "", text);
    for (char *c = job_id; *c; c++)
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
static int64_t slurm_tasks_on_node(void)
{
    const char *list = variable("SLURM_STEP_TASKS_PER_NODE"), *node = variable("SLURM_NODEID");
    unsigned long skip = node ? strtoul(node, NULL, 10) : 0;
    while (list && node && isdigit((unsigned char)*list)) {
        char *end;
        unsigned long tasks = strtoul(list, &end, 10);
        unsigned long nodes = strncmp(end, "(x", 2) == 0 ? strtoul(end + 2, &end, 10) : 1;
        if (skip < nodes)
            return (int64_t)tasks;
        skip -= nodes;
        list = end + strspn(end, "),");
    }
    return 0;
}

/* A script submitted from inside a step inherits its variables, except the list of local tasks. */
static bool is_step_stale(const struct job_part *part)
{
    const char *local_tasks = variable("SLURM_GTIDS");
    return part->ranks_on_node > 1 && local_tasks && strcmp(local_tasks, "0") == 0;
}

static void complete_slurm(struct job_part *part)
{
    part->ranks_on_node = slurm_tasks_on_node();
    if (is_step_stale(part) || is_typed_in_a_slurm_shell())
        part->ranks = 1;
}

/* Hydra names the job in no variable, but each node's proxy is told where mpiexec listens. */
static void find_hydra_job(void)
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
    add_to_id(found ? found + sizeof option : NULL);
}

/* srun sets the PMI variables too, without Hydra's. */
static void complete_pmi(struct job_part *part)
{
    if (!variable("MPI_LOCALNRANKS") && variable("SLURM_STEP_TASKS_PER_NODE")) {
        part->launcher = "slurm";
        add_to_id(variable("SLURM_STEP_ID"));
        complete_slurm(part);
    } else if (variable("I_MPI_HYDRA_UUID")) {
        add_to_id(variable("I_MPI_HYDRA_UUID"));
    } else {
        find_hydra_job();
    }
}

/* A batch script has SLURM_PROCID and SLURM_NTASKS too, but it is no step. */
static void complete_srun(struct job_part *part)
{
    const char *step_size = variable("SLURM_STEP_NUM_TASKS");
    if (step_size)
        part->ranks = strtol(step_size, NULL, 10);
    else if (!variable("SLURM_STEP_ID") && !variable("SLURM_STEP_TASKS_PER_NODE"))
        part->ranks = 1;
    complete_slurm(part);
}

/* Slurm's plugin mpi/cray_shasta sets most of PALS's variables, for Cray's MPI. */
static bool is_pals_from_srun(void)
{
    return !variable("PALS_LOCAL_SIZE") && variable("SLURM_STEP_ID");
}

/* Slurm is last: ranks of the other launchers inherit its variables from the batch script. */
static const struct launcher launchers[] = {
    // clang-format off
    {.name = "manual", .rank = "METRIHOST_RANK"},
    {.name = "openmpi", .rank = "OMPI_COMM_WORLD_RANK", .job_size = "OMPI_COMM_WORLD_SIZE",
     .node_size = "OMPI_COMM_WORLD_LOCAL_SIZE", .id = {"SLURM_JOB_ID", "PMIX_NAMESPACE"}},
    {.name = "flux", .rank = "FLUX_TASK_RANK", .job_size = "FLUX_JOB_SIZE", .id = {"FLUX_JOB_ID"}},
    {.name = "pals", .rank = "PALS_RANKID", .job_size = "PMI_SIZE", .node_size = "PALS_LOCAL_SIZE",
     .id = {"PALS_APID"}, .is_imitated = is_pals_from_srun},
    {.name = "hydra", .rank = "PMI_RANK", .job_size = "PMI_SIZE", .node_size = "MPI_LOCALNRANKS",
     .id = {"SLURM_JOB_ID"}, .complete = complete_pmi},
    {.name = "hydra", .rank = "PMI_ID", .job_size = "PMI_SIZE", .node_size = "MPI_LOCALNRANKS",
     .id = {"PMI_PORT"}},
    {.name = "slurm", .rank = "SLURM_PROCID", .job_size = "SLURM_NTASKS",
     .id = {"SLURM_JOB_ID", "SLURM_STEP_ID"}, .complete = complete_srun},
    // clang-format on
};

static int read_number(const char *name, int64_t *number)
{
    const char *text = variable(name);
    int error = text ? parse_count(text, 0, MOST_RANKS, (uint64_t *)number) : 0;
    return error ? fail_context(error, "%s", name) : 0;
}

int job_detect(struct job_part *part)
{
    const struct launcher *launcher = launchers;
    while (!variable(launcher->rank) || (launcher->is_imitated && launcher->is_imitated()))
        if (++launcher == launchers + COUNT_OF(launchers))
            return 0;

    *part = (struct job_part){.launcher = launcher->name};
    job_id[0] = '\0';
    int error;
    if ((error = read_number(launcher->rank, &part->rank)) ||
        (error = read_number(launcher->job_size, &part->ranks)) ||
        (error = read_number(launcher->node_size, &part->ranks_on_node)))
        return error;
    add_to_id(variable(launcher->id[0]));
    add_to_id(variable(launcher->id[1]));
    if (launcher->complete)
        launcher->complete(part);

    /* The user's word counts, whatever the launcher. */
    if (variable("METRIHOST_JOB"))
        job_id[0] = '\0';
    add_to_id(variable("METRIHOST_JOB"));
    if ((error = read_number("METRIHOST_RANKS", &part->ranks)) ||
        (error = read_number("METRIHOST_RANKS_ON_NODE", &part->ranks_on_node)))
        return error;
    if (part->ranks > 1 && part->rank >= part->ranks)
        return fail(ERANGE,
                    "%s is not below the job's size, %" PRId64
                    "; if no launcher started this, set METRIHOST_RANKS=1",
                    launcher->rank, part->ranks);
    part->job_id = *job_id ? job_id : NULL;
    return part->ranks != 1;
}
