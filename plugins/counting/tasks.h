/* The threads of a running process, and of the processes below it, from /proc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Reasons for a partial total. */
#define TASK_OF_ANOTHER_USER "a process below the target belongs to another user"
#define TASKS_KEPT_STARTING                                                                        \
    "threads kept starting while the counters were attached, and some of those may be missing"

struct task {
    pid_t pid, tid;
};

struct tasks {
    struct task *items; /* from malloc; the process's own come first */
    size_t count;
};

/* Leaves out the calling process and all below it. Returns 0, or -1 and explains. */
int tasks_list(struct tasks *tasks, pid_t pid);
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
bool tasks_grew(const struct tasks *before, pid_t pid);
