/* The parts of --per-thread. docs/design-per-thread-counting.md shows how they fit. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

#include "../counting/counting.h"
#include "counter_set.h"

/* The buffer into which the kernel writes an event's records. */
enum { RING_LONGEST_RECORD = 1152 }; /* the exit of a member of the longest group */

struct mmap_buffer {
    struct perf_event_mmap_page *control;
    size_t size;
};

/* Maps from a page up to `size` bytes, as far as locked memory allows. Returns 0 or -ENOBUFS. */
int mmap_buffer_map(struct mmap_buffer *buffer, int fd, size_t size);
void mmap_buffer_unmap(struct mmap_buffer *buffer);

/* Hands over records until there is none or `take` leaves one. False if any may have been lost. */
bool mmap_buffer_drain(struct mmap_buffer *buffer,
                       bool (*take)(const struct perf_event_header *, void *context),
                       void *context);

/*
 * Has the kernel tell when threads start and end, and what each had counted. The counts are those
 * of the very counters that give the totals, so they add up, and need no more of the PMU.
 */
enum { THREAD_NAME_SIZE = 16 };

struct task_event {
    enum { TASK_STARTED, TASK_NAMED, TASK_EXEC, TASK_EXITED, TASK_COUNTED } kind;
    uint64_t time;
    pid_t pid, tid;
    union {
        pid_t parent_tid;            /* STARTED */
        char name[THREAD_NAME_SIZE]; /* NAMED, EXEC */
        struct { /* COUNTED: once for each counter that it inherited, after EXITED */
            const struct counter_set *set;
            size_t event;
            struct raw_count raw;
        };
    };
};

struct task_watch;

/*
 * Call before any counter set is opened. The kernel reports only from counters that are bound to a
 * CPU, so then open one for each of the tasks on each CPU, CPU by CPU. Of the tasks themselves
 * there are all task events but COUNTED, and most kernels from 5.13 to 6.18 give that of no thread.
 * Returns NULL, and explains, on failure.
 */
struct task_watch *task_watch_new(struct counter_sets *totals, const struct cpus *cpus);
/* Takes NULL too. */
void task_watch_free(struct task_watch *watch);

/* The clock of the task events. */
uint64_t task_watch_now(void);
/* The new task events up to `until`, oldest first, valid until the next call. */
const struct task_event *task_watch_collect(struct task_watch *watch, uint64_t until,
                                            size_t *count);
bool task_watch_has_lost(const struct task_watch *watch);

/* Counters of single threads: the inherited ones tell a thread's share only at its exit. */

/* Begins as zeros. Each timeline is one of `counter sets`. */
struct timelines {
    const struct event **followed; /* by event of the totals; NULL for one that has no timelines */
    struct group_plan plan;
    struct counter_sets sets;
    bool lacks_hardware;
    char why_some_lack[256];
};

/* Returns 0, or -1 and explains; free them either way. */
int timelines_plan(struct timelines *timelines, const struct group_plan *totals);
void timelines_free(struct timelines *timelines);

/* For a task on which the totals are opened too. Returns as counter_sets_open does. */
int timelines_open_root(struct timelines *timelines, pid_t tid, bool from_exec,
                        struct counter_set **opened);
/* NULL if it fails; timelines_report then tells why. */
struct counter_set *timelines_open(struct timelines *timelines, pid_t tid);
/* These two take NULL too. */
void timelines_close(struct timelines *timelines, struct counter_set *timeline);
/* Sets a sum for each event to what was fetched; `unread` where there is no counter. */
void timelines_sum(const struct timelines *timelines, struct counter_set *timeline, bool last,
                   struct event_sum *sums);

void timelines_report(const struct timelines *timelines, const struct metrihost_host *host);

/*
 * The target's threads, and what the host is told of each. A thread's totals come from the kernel
 * when it exits, or else from its timeline. For one thread at a time.
 */
struct thread_table;

/* `totals` must outlive the result. NULL comes with an explanation. */
struct thread_table *thread_table_new(const struct metrihost_host *host,
                                      struct counter_sets *totals);
/* Takes NULL too. */
void thread_table_free(struct thread_table *table);
/* Opens a counter set among `totals`; with a task's first, its timeline. Returns as
 * counter_sets_open does. */
int thread_table_open_root(struct thread_table *table, struct target_task task, int cpu);

/* Right after the first reading of `totals`. */
void thread_table_begin(struct thread_table *table);
void thread_table_take(struct thread_table *table, const struct task_event *event);
/* Ends the threads that exited a while ago, and whose counts have not come. */
void thread_table_give_up_on_counts(struct thread_table *table, uint64_t now);
/* Returns false after a millisecond, so that task events do not wait for a crowd of threads. */
bool thread_table_open_timelines(struct thread_table *table, uint64_t now);
void thread_table_tick(struct thread_table *table);
/* Right after the last reading of `totals`, and the last task events. */
void thread_table_end(struct thread_table *table, bool lost);

/* --per-thread: a thread of our own that takes the kernel's task events, and ticks the timelines.
 */
struct per_thread;

/* `totals` has no counter set yet, and must outlive the result. NULL comes with an explanation. */
struct per_thread *per_thread_new(const struct metrihost_host *host, uint64_t interval_ns,
                                  struct counter_sets *totals, const struct cpus *cpus);
/* Call this CPU by CPU, for each task. Returns as counter_sets_open does. */
int per_thread_open_root(struct per_thread *threads, struct target_task task, int cpu);
/* Call each right after the first, or the last, reading of `totals`. */
void per_thread_start(struct per_thread *threads);
void per_thread_finish(struct per_thread *threads);
/* Takes NULL too. */
void per_thread_free(struct per_thread *threads);
