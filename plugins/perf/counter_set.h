/* A plan's counters, opened on tasks or CPUs. */
#pragma once

#include "plan.h"
#include "scaling.h"

/*
 * RLIMIT_NOFILE limits a descriptor table, not a process. So further counters go to threads that
 * have called unshare(CLONE_FILES). Every call on such a descriptor must run on its thread.
 */
struct fd_table_thread;

/* Begins as zeros. For one thread at a time. */
struct fd_table_threads {
    struct fd_table_thread **items; /* the first is the process's own table, and has no thread */
    size_t count;
};

/* Returns a table with room for that many more descriptors; or NULL, and explains. */
struct fd_table_thread *fd_table_threads_reserve(struct fd_table_threads *fd_tables,
                                                 size_t descriptors);
void fd_table_thread_release(struct fd_table_thread *fd_table, size_t descriptors);
/* Returns when the job has run. */
void fd_table_thread_run(struct fd_table_thread *fd_table, void (*job)(void *argument),
                         void *argument);
void fd_table_threads_free(struct fd_table_threads *fd_tables);

/* One perf_event group, as opened from its spec. */
struct open_group {
    const struct group_spec *spec;
    int *fds;
    struct group_reading *reading;
    bool was_read;
};

/* The counters of one place. */
struct counter_set {
    struct place place;
    bool is_inherited;
    struct open_group *groups;
    size_t group_count;
    struct scaling *scalings; /* by event */
    int *extra_fds;           /* for `equip` to fill; closed with the counter set */
    size_t extra_count;
    /* Under --per-thread a task has a set on each CPU. The first holds the sum of the list. */
    struct counter_set *next_part;
    bool is_later_part;
    void *owner; /* for the caller to use */
    struct fd_table_thread *fd_table;
    size_t descriptors, index;
};

/* Set the first block, and zero the rest. For one thread at a time. */
struct counter_sets {
    const struct group_plan *plan;
    struct perf_event_attr style; /* see group_spec_open; for tasks only */
    bool whole_system;
    const char *cgroup; /* narrows whole_system, or NULL */
    /* Called on the fd table thread of a task's new set, before it is enabled. Returns -errno. */
    int (*equip)(struct counter_set *set, void *context);
    void *context;
    size_t extra_fds;

    struct counter_set **items;
    size_t count;
    struct fd_table_threads fd_tables;
    struct event_reading *readings;
};

/*
 * Opens and starts what the plan counts at `place`. Returns 0, or a negative errno and explains.
 * `opened` may be NULL, and gets NULL if nothing counts there.
 */
int counter_sets_open(struct counter_sets *sets, struct place place, struct counter_set **opened);
void counter_set_add_part(struct counter_set *first, struct counter_set *part);
/* Opens a counter set on each CPU that has anything to count. Returns 0, or -1 and explains. */
int counter_sets_open_cpus(struct counter_sets *sets);
/* Takes a NULL set too. */
void counter_sets_close(struct counter_sets *sets, struct counter_set *set);
void counter_sets_close_all(struct counter_sets *sets);

/* Fetching calls read(2) on each group leader. For a `last` reading it retries ECHILD. */
void counter_sets_fetch(struct counter_sets *sets, bool last);
void counter_set_fetch(struct counter_set *set);
/* Sets `readings`, one for each event, to the unscaled counts that were fetched. */
void counter_set_readings(const struct counter_set *set, struct event_reading *readings,
                          size_t event_count);
/* Adds what was fetched to `sums`, one for each event. Neither step allocates. */
void counter_set_add_up(const struct counter_sets *sets, struct counter_set *set, bool last,
                        struct event_sum *sums);
/* Stops the events that need room, in the tasks that inherited them too. They stay readable. */
void counter_sets_make_room(struct counter_sets *sets);
/* For -p: time_enabled that passed while we were attaching must not pass for multiplexing. */
void counter_sets_excuse_past(struct counter_sets *sets);
/* Fetches and adds up every set. */
void counter_sets_read(struct counter_sets *sets, bool last, struct event_sum *sums);
