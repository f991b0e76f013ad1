/* One process, read from outside. None of the files used takes its mmap lock. */
#pragma once

#include <stddef.h>
#include <time.h>

#include "procfile.h"
#include "usage.h"

struct thread {
    pid_t tid;
    uint64_t voluntary, involuntary; /* switches, when last read */
    struct procfile status, children;
};

struct process {
    pid_t pid, parent;
    uint64_t start_time; /* tells it from a later process with the same id; 0 until read */
    bool before_exec;
    uint64_t live_threads;
    /* Its threads' counts, and its levels. I/O is absent: the kernel adds the children's to it. */
    struct usage own;
    /* With the children that it has waited for, as far as /proc tells. */
    struct usage whole;
    quantity_set refused; /* what we may not read */

    clockid_t cpu_clock;
    struct procfile stat, io, tasks;
    struct thread *threads; /* by rising id */
    size_t thread_count;
};

enum process_state {
    PROCESS_READ,
    PROCESS_GONE,
    PROCESS_UNREADABLE, /* it may be there; the figures are those of the reading before */
};

void process_init(struct process *process, pid_t pid);
void process_release(struct process *process);

/* `new_tasks` is false if no thread can have started since the reading before. */
enum process_state process_read(struct process *process, quantity_set wanted, bool new_tasks);
/* For a process that has exited: `rusage` has all that it and its waited-for children used. */
void process_settle(struct process *process, quantity_set wanted, const struct rusage *rusage);

/* Needs a kernel with CONFIG_PROC_CHILDREN. */
void process_list_children(struct process *process, void (*visit)(pid_t child, void *context),
                           void *context);
