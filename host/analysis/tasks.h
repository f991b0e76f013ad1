/* The processes and threads of a run or a job, and the programs that they ran. */
#pragma once

#include "base/memory.h"
#include "model/task.h"

/* The run that a task belongs to. */
struct task_origin {
    size_t run; /* tells the runs of a job apart */
    const char *host;
    int64_t rank; /* -1 if it is none */
};

struct listed_process {
    struct task_process process;
    struct task_origin origin;
};

struct listed_thread {
    struct task_thread thread;
    struct task_origin origin;
    const char *program; /* of its process */
};

/* The processes that share a name. */
struct program_summary {
    const char *name;
    size_t processes;
    int64_t cpu_ns;                       /* their sum; -1 if none is known */
    const struct listed_process *slowest; /* with the most CPU time; NULL if none is known */
    const struct listed_process *largest; /* with the highest peak; likewise */
};

/* Always of the whole run, whatever the window. Empty if the trace has no tasks. */
struct task_summary {
    ARRAY(struct listed_process) processes; /* by run, then by start */
    ARRAY(struct listed_thread) threads;    /* the most CPU time first */
    ARRAY(struct program_summary) programs; /* likewise */
    int64_t unseen_cpu_ns; /* of processes that came and went unseen; 0 if all were seen */
};
