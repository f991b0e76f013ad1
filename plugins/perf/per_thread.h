/* The parts of --per-thread. docs/design-per-thread-counting.md shows how they fit. */
#pragma once

#include <linux/perf_event.h>

#include "../counting/counting.h"
#include "counter_set.h"

enum { RING_LONGEST_RECORD = 1152 }; /* the PERF_RECORD_READ of the longest group's leader */

/* The pages into which the kernel writes an event's records. */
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

/* exit_counts.c: most from Linux 5.13 to 6.18 do not. */
bool kernel_gives_exit_counts(void);

enum { THREAD_NAME_SIZE = 16 };

/* A record of the kernel's about one thread, decoded. */
struct task_event {
    enum {
        TASK_STARTED, /* PERF_RECORD_FORK */
        TASK_RESUMED, /* PERF_RECORD_SWITCH */
        TASK_PAUSED,  /* the same, with PERF_RECORD_MISC_SWITCH_OUT */
        TASK_NAMED,   /* PERF_RECORD_COMM */
        TASK_EXEC,    /* the same, with PERF_RECORD_MISC_COMM_EXEC */
        TASK_EXITED,  /* PERF_RECORD_EXIT */
        TASK_COUNTED, /* PERF_RECORD_READ: the exit count of one inherited counter */
    } kind;
    uint64_t time; /* of CLOCK_MONOTONIC */
    pid_t pid, tid;
    union {
        pid_t parent_tid;            /* STARTED */
        char name[THREAD_NAME_SIZE]; /* NAMED, EXEC */
        struct {                     /* COUNTED */
            const struct counter_set *set;
            size_t event;
            struct raw_count raw;
        };
    };
};

struct task_watch;

/*
 * Sets inherit_stat on `totals`, and gives each of its sets rings. Call it before any set is
 * opened. The kernel maps no ring for an inherited counter with cpu -1, so then open a set for each
 * task on each CPU, CPU by CPU. Returns NULL, and explains, on failure.
 */
struct task_watch *task_watch_new(struct counter_sets *totals, const struct cpus *cpus);
/* Takes NULL too. */
void task_watch_free(struct task_watch *watch);

/* Oldest first, and valid until the next are collected. */
struct task_events {
    const struct task_event *items;
    size_t count;
    bool has_switches; /* none is missing */
};

/*
 * The new task events up to `until`. Switches are recorded only if CPU time is counted and the
 * kernel gives no exit counts, and are kept only if they are wanted or a thread has started.
 */
struct task_events task_watch_collect(struct task_watch *watch, uint64_t until,
                                      bool wants_switches);
bool task_watch_has_lost(const struct task_watch *watch);

/* Counters of single threads, since inherited ones tell a thread's part only when it exits. */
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
/* NULL if it fails; `why_some_lack` then has the cause. */
struct counter_set *timelines_open(struct timelines *timelines, pid_t tid);

/* Sets each sum to what was fetched; `unread` without a counter, or if `timeline` is NULL. */
void timelines_sum(const struct timelines *timelines, struct counter_set *timeline, bool last,
                   struct event_sum *sums);

/* The table of threads, and a reader thread that takes the task events into it. */
struct per_thread;

/* `totals` has no counter set yet, and must outlive the result. NULL comes with an explanation. */
struct per_thread *per_thread_new(const struct metrihost_host *host, uint64_t interval_ns,
                                  struct counter_sets *totals, const struct cpus *cpus);
/* Call this CPU by CPU, for each task. Returns as counter_sets_open does. */
int per_thread_open_root(struct per_thread *threads, struct target_task task, int cpu);
/* Call these right after the first reading of `totals`, each tick's, and the last. */
void per_thread_start(struct per_thread *threads);
void per_thread_tick(struct per_thread *threads);
void per_thread_finish(struct per_thread *threads);
/* Takes NULL too. */
void per_thread_free(struct per_thread *threads);
