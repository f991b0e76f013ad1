/* What a rank, a node's recorder and a reader of GPUs have in common. */
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/timex.h>
#include <sys/wait.h>
#include <unistd.h>

#include "job/node.h"

void job_leave_cpus(void)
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

int job_fork_detached(void)
{
    pid_t child = fork();
    if (child < 0)
        return -1;
    if (child > 0) {
        waitpid(child, NULL, 0);
        return 1;
    }
    if (fork() != 0)
        _exit(EXIT_SUCCESS); /* if that failed, the caller hears nothing from the grandchild */
    setsid();
    close(STDERR_FILENO);
    return 0;
}

static void record_facts(struct session *session)
{
    struct job_part *part = &job_role_of(session->options)->part;
    struct timex clock = {0};
    bool is_synchronised = adjtimex(&clock) >= 0 && !(clock.status & STA_UNSYNC);
    part->clock_error_ns = is_synchronised ? clock.maxerror * (int64_t)NS_PER_US : -1;
    job_part_encode(&session->channel, part);
}

struct job_role job_role_for(const struct job_part *part)
{
    return (struct job_role){
        .part = *part,
        .hooks = {.job_id = part->job_id ? part->job_id : "",
                  .is_node = part->is_node,
                  .is_first_rank = part->rank == 0,
                  .ranks = (uint64_t)part->ranks,
                  .ranks_on_node = (uint64_t)part->ranks_on_node,
                  .spans_nodes = part->ranks_on_node > 0 && part->ranks > part->ranks_on_node,
                  .connection = -1,
                  .after_fork = job_leave_cpus,
                  .record_facts = record_facts},
    };
}
