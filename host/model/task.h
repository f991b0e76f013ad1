/*
 * The processes and threads of a run's target, which the kernel calls tasks. Times are on the run's
 * clock. An amount that is unknown is -1. The texts belong to someone else.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where a task's time went, in nanoseconds. It slept for the rest of its life. */
struct task_times {
    int64_t cpu;          /* on a CPU */
    int64_t user, system; /* `cpu`, split as the kernel's ticks found it */
    int64_t queue;        /* runnable, but waiting for a CPU */
    int64_t blocked;      /* in state D, mostly for I/O; an estimate */
};

struct task_process {
    int32_t pid, parent;
    const char *name;      /* of the last program that it ran */
    const char *arguments; /* those that were kept, quoted as for a shell; NULL if not seen */
    uint64_t start, end;   /* within the run */
    bool outlived;         /* it was still running when the command ended */
    int64_t threads;       /* that it had in all */
    int64_t cpu_ns;        /* of its threads, without its children */
    int64_t peak_bytes;    /* resident */
    int64_t read_bytes, written_bytes; /* from and to storage */
};

/* Only threads that lived long enough to be looked at are recorded. */
struct task_thread {
    int32_t pid, tid;
    const char *name;
    uint64_t start, end; /* within the run */
    uint64_t seen;       /* `times` cover its life from `start` to here */
    struct task_times times;
    /* Lists such as "0-3,8", or NULL. It was found on the used ones; it may have run on more. */
    const char *allowed_cpus, *used_cpus;
    int32_t cpu;  /* on which it was found most often, or -1 */
    int32_t node; /* the NUMA node of that CPU, or -1 */
};
