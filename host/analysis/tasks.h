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
    bool has_metrics; /* it is in summary.processes too */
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
    int64_t cpu_ns, guessed_ns;           /* their sums */
    const struct listed_process *slowest; /* with the most CPU time */
    const struct listed_process *largest; /* with the highest peak; NULL if none is known */
};

/* Always of the whole run, whatever the window. Empty if the trace has no tasks. */
struct task_summary {
    ARRAY(struct listed_process) processes; /* by run, then by start */
    ARRAY(struct listed_thread) threads;    /* the most CPU time first */
    ARRAY(struct program_summary) programs; /* likewise */
    bool may_lack_some;    /* processes, which came and went between two looks at /proc */
    int64_t unseen_cpu_ns; /* the run's CPU time that no process accounts for; -1 if unknown */
};

struct summary_builder;

/* A step of summary_read, after threads_finish. */
void tasks_read(struct summary_builder *builder);
void tasks_free(struct task_summary *tasks);
