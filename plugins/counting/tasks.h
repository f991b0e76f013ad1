/* The threads of running processes, and of the processes below them, from /proc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <metrihost/extension.h>

/* Reasons for a partial total. */
#define TASK_OF_ANOTHER_USER "a process below the target belongs to another user"
#define TASKS_KEPT_STARTING                                                                        \
    "threads kept starting while the counters were attached, and some of those may be missing"

struct task {
    pid_t pid, tid;
};

struct tasks {
    struct task *items; /* from malloc; those of the target's own processes come first */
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
 * The kernel swaps a task's counters with a new child's copies at a switch between the two, and a
 * half-built group then leaves with the child. It does not while the task has one that no child
 * inherits: this opens such a counter. Release it once the others count.
 */
int tasks_pin_counters(pid_t tid);
void tasks_release_pin(int pin);

/* Why a count over such a list is partial, or NULL. */
const char *tasks_why_incomplete(void);
/* Whether threads have started since `before` was listed, and are still there a moment later. */
bool tasks_have_grown(const struct tasks *before, const struct metrihost_target *target);
