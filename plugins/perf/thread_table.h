/*
 * The target's threads. A thread's totals come from its PERF_RECORD_READs, or else from its
 * timeline. Only one thread at a time may use the table.
 */
#pragma once

#include <sys/queue.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "per_thread.h"

struct family;
TAILQ_HEAD(thread_queue, counted_thread);

struct counted_thread {
    pid_t pid, tid;
    char name[THREAD_NAME_SIZE];
    uint32_t handle;
    uint64_t latest;    /* the time of the last values given to the host */
    uint64_t exit_time; /* 0 while it lives */
    struct family *family;
    struct counter_set *timeline;
    bool had_timeline, was_ticked;
    struct event_sum
        *timeline_sums;  /* by event: as last given to the host, or its timeline's end */
    uint64_t idle_until; /* the latest tick, if it has not run since those; else 0 */
    /* Its CPU time before its timeline, from switch records. */
    struct {
        bool is_known;
        uint64_t ns;
        uint64_t running_since; /* or 0 */
        uint64_t end;           /* when the timeline was opened, or UINT64_MAX */
    } head;
    struct thread_queue *queue; /* that it waits in, if any */
    TAILQ_ENTRY(counted_thread) link;
    UT_hash_handle hh;
    size_t exit_records;
    uint64_t enabled_ns;                /* the longest that any of its counters was enabled */
    struct event_reading exit_counts[]; /* by event; timeline_sums lies behind it */
};

/* A task on which the totals were opened, and all that inherited them. */
struct family {
    struct counted_thread *root; /* has no PERF_RECORD_READ, but a timeline from the start */
    struct counter_set *totals;
    size_t counters;            /* that each descendant inherits, and reports at its exit */
    size_t uncounted;           /* descendants whose exit counts have not come */
    struct raw_count counted[]; /* by event: the sum of those that have */
};

struct thread_table {
    const struct metrihost_host *host;
    struct counter_sets *totals;
    size_t event_count;
    struct timelines timelines;

    struct family **families;
    size_t family_count;
    struct counted_thread *by_tid;
    /* Oldest first: those that wait for a timeline, for the last switches before it, and for their
     * exit counts. */
    struct thread_queue young, switching, exited;
    bool has_switches; /* the task events in hand */

    struct event_reading *readings; /* these four are scratch, by event */
    struct event_sum *sums;
    uint64_t *values;
    uint8_t *flags;

    bool lost;                             /* the rings overflowed, or memory ran out */
    bool has_untracked_child;              /* a thread appeared whose parent is not in the table */
    size_t outliving, without_exit_counts; /* the threads that ended inexact, by cause */
    size_t with_cpu_time;                  /* how many of those have all their CPU time */
};

/* `totals` must outlive the result. NULL comes with an explanation. */
struct thread_table *thread_table_new(const struct metrihost_host *host,
                                      struct counter_sets *totals);
/* Takes NULL too. */
void thread_table_free(struct thread_table *table);
/* Opens a set of `totals`, and with a task's first, its timeline. Returns 0 or a negative errno. */
int thread_table_open_root(struct thread_table *table, struct target_task task, int cpu);

/* Call it right after the first reading of `totals`. */
void thread_table_begin(struct thread_table *table);
bool thread_table_wants_switches(const struct thread_table *table);
/* `events` are all up to `until`. */
void thread_table_take(struct thread_table *table, const struct task_events *events,
                       uint64_t until);
/* Ends the threads that exited a while ago, and whose PERF_RECORD_READs have not come. */
void thread_table_give_up_on_counts(struct thread_table *table, uint64_t now);
/* Returns false after a millisecond, so that the rings do not fill meanwhile. */
bool thread_table_open_timelines(struct thread_table *table, uint64_t now);
void thread_table_tick(struct thread_table *table);
/* Call it right after the last reading of `totals`, and the last task events. */
void thread_table_end(struct thread_table *table, bool lost);

/* The rest is for thread_table.c, thread_family.c and thread_report.c. */

static inline bool is_root(const struct counted_thread *thread)
{
    return thread->family && thread->family->root == thread;
}

static inline uint64_t thread_end_time(const struct counted_thread *thread, uint64_t now)
{
    return thread->exit_time ? thread->exit_time : now;
}

struct counted_thread *thread_find(const struct thread_table *table, pid_t tid);
struct counted_thread *thread_add(struct thread_table *table, pid_t pid, pid_t tid);
void thread_drop(struct thread_table *table, struct counted_thread *thread);
bool thread_is_only_uncounted(const struct thread_table *table,
                              const struct counted_thread *thread);

void thread_table_clear_sums(struct thread_table *table, bool unread);
void thread_table_set_sum(struct thread_table *table, size_t event,
                          const struct event_reading *reading);
void thread_report(struct thread_table *table, struct counted_thread *thread,
                   const struct event_sum *sums, uint64_t time, bool is_end);
void thread_report_tick(struct thread_table *table, struct counted_thread *thread, uint64_t now);
void thread_report_idle_time(struct thread_table *table, struct counted_thread *thread);
void thread_report_head_start(struct thread_table *table, const struct counted_thread *thread);
void thread_set_name(const struct thread_table *table, struct counted_thread *thread,
                     const char *name);
void thread_begin(struct thread_table *table, struct counted_thread *thread, uint64_t time,
                  const char *name);
void thread_close_timeline(struct thread_table *table, struct counted_thread *thread);
void thread_end_exact(struct thread_table *table, struct counted_thread *thread, uint64_t now);
void thread_end_inexact(struct thread_table *table, struct counted_thread *thread, uint64_t now);
void thread_table_report_problems(const struct thread_table *table);
