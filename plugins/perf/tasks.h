/* The threads of a running process, and of the processes below it, from /proc. */
#ifndef PERF_TASKS_H
#define PERF_TASKS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct task {
    pid_t pid, tid;
};

struct tasks {
    struct task *items; /* from malloc; the process's own come first */
    size_t count;
};

/* Leaves out the calling process and all below it. Returns 0, or -1 and explains. */
int tasks_list(struct tasks *tasks, pid_t pid);
/* Whether threads have started since `before` was listed, and are still there a moment later. */
bool tasks_grew(const struct tasks *before, pid_t pid);

#endif
