/* What the plugins that count tasks share: perf, papi and proc. */
#pragma once

#include "../support/support.h"

/* The threads of running processes, and of the processes below them, from /proc. */

/* Reasons for a partial total. */
#define TASK_OF_ANOTHER_USER "a process below the target belongs to another user"
#define TASKS_KEPT_STARTING                                                                        \
    "threads kept starting while the counters were attached, and some of those may be missing"

struct target_task {
    pid_t pid, tid;
};

struct tasks {
    struct target_task *items; /* from malloc; those of the target's own processes come first */
    size_t count;
};

/* Each once, but not the calling process or those below it. Returns 0, or -1 and explains. */
int tasks_of_target(struct tasks *tasks, const struct metrihost_target *target);
/* 0 if it cannot be read. */
pid_t tasks_parent_of(pid_t pid);
bool tasks_is_named_by(pid_t pid, const struct metrihost_target *target);
/* Whether one of the target's pids is an ancestor, through which it is counted already. */
bool tasks_is_below_target(pid_t pid, const struct metrihost_target *target);
/*
 * At a switch between a task and a new child, the kernel swaps their perf_event contexts, and a
 * half-built group then leaves with the child. A counter without `inherit` prevents that, and this
 * opens one. Release it once the others count.
 */
int tasks_pin_counters(pid_t tid);
void tasks_release_pin(int pin);

/* Why a count over such a list is partial, or NULL. */
const char *tasks_why_incomplete(void);
/* Whether threads have started since `before` was listed, and are still there a moment later. */
bool tasks_have_grown(const struct tasks *before, const struct metrihost_target *target);

/* The folder that perf_event_open takes for a CGROUP, or NULL if it has none. */
const char *target_cgroup_folder(const struct metrihost_target *target);

/* The CPU time that inherited counters see, to hold against what /proc and the rusage say. */

/*
 * Counts from a task's exec on, with its descendants; `pid` and `cpu` are perf_event_open's.
 * Returns a descriptor that reads as nanoseconds, or -1 with errno.
 */
int exec_clock_open(pid_t pid, int cpu);

/*
 * The kernel silently takes counters off a process that runs a
 * set-user-ID program, and stops them before a task's exit work. Only the rusage shows it.
 */

/* The reason for a total that is below an earlier reading. */
#define COUNTED_TWICE                                                                              \
    "a reading counted exiting threads twice, as happens before Linux 5.13; the last one stands"

/* A total over a command that has exited. */
struct counted_total {
    uint32_t type; /* these two as in perf_event_attr */
    uint64_t config;
    bool with_kernel;
    uint64_t count;
    uint64_t seen_ns; /* the CPU time over which it was counted */
};

/* Marks metric `id` if `usage` shows that it lacks a material part. */
void shortfall_mark(const struct metrihost_host *host, int32_t id, struct counted_total total,
                    const struct rusage *usage);
