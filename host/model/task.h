/*
 * The processes and threads of a run's target, which the kernel calls tasks. Times are on the run's
 * clock. An amount that is unknown is -1. The texts belong to someone else.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct channel;
struct json_object;
struct json_writer;
struct record_process;
struct record_thread;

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
    int64_t guessed_ns;    /* what `cpu_ns` may lack; in a summary, what of it is an estimate */
    int64_t peak_bytes;    /* resident */
    int64_t read_bytes, written_bytes; /* from and to storage */
};

/* Only threads that were busy or long-lived are recorded. */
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

/*
 * In the journal and in the archive, times count from the run's start, so a merge leaves them
 * alone. The functions that take `started` convert; the others pass them on as they are.
 */

/* A later record with the same `id` replaces the earlier. */
void task_process_record(struct channel *channel, uint32_t id, const struct task_process *process,
                         uint64_t started);
void task_thread_record(struct channel *channel, uint32_t id, const struct task_thread *thread,
                        uint64_t started);
struct task_process task_process_from_record(const struct record_process *record,
                                             const char *const *texts);
struct task_thread task_thread_from_record(const struct record_thread *record,
                                           const char *const *texts);

/* As an object in the open array. */
void task_process_encode(struct json_writer *json, const struct task_process *process);
void task_thread_encode(struct json_writer *json, const struct task_thread *thread);
struct task_process task_process_decode(struct json_object *object, uint64_t started);
struct task_thread task_thread_decode(struct json_object *object, uint64_t started);
