/* The kernel's records of a command's tasks, from inherited perf_event dummies on each CPU. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

enum { TASK_NAME_SIZE = 16 };

struct task_change {
    uint64_t time;
    enum {
        CHANGE_FORK,
        CHANGE_SWITCH_IN,
        CHANGE_EXEC,
        CHANGE_NAME,
        CHANGE_PREEMPTED,
        CHANGE_SLEEP,
        CHANGE_EXIT,
    } kind;
    int cpu;
    pid_t pid, tid;
    union {
        struct {
            pid_t parent_pid, parent_tid;
        };
        char name[TASK_NAME_SIZE];
    };
};

struct task_rings {
    ARRAY(struct task_ring) rings;
    int fd; /* readable when a ring is a quarter full */
    int64_t clock_offset;

    /* Of the last task_rings_collect. */
    ARRAY(struct task_change) changes;
    size_t switches; /* how many of them are PERF_RECORD_SWITCH */
    bool lost_tasks, lost_switches;
};

/* They begin at the command's exec. False, with nothing open, if the kernel refuses any. */
bool task_rings_open(struct task_rings *rings, pid_t command, const cpu_set_t *cpus);
void task_rings_close(struct task_rings *rings);

/* Takes the records up to `until`, oldest first. */
void task_rings_collect(struct task_rings *rings, uint64_t until);
void task_rings_enable_switches(struct task_rings *rings, bool enable);
