/* perf_event_open, and what its errors mean. */
#pragma once

#include "event.h"

/* A task on a CPU. -1 means any; pid 0 is the caller. */
struct place {
    pid_t pid;
    int cpu;
    const char *cgroup; /* with a pid of -1: count only the tasks in this folder; or NULL */
};

#define CALLING_THREAD ((struct place){0, -1})

/* The read_format of a leader, with PERF_FORMAT_GROUP. A follower's `count` is its own value. */
struct group_reading {
    uint64_t count, enabled_ns, running_ns;
    uint64_t values[];
};

size_t group_reading_size(size_t members);

/* Returns a descriptor or a negative errno. `leader` is -1 to begin a group. */
int kernel_open(struct perf_event_attr attr, struct place place, int leader);
/* Explains why kernel_open returned `error`, with the remedy. Returns -1. */
int kernel_explain(int error, const struct encoding *encoding, struct place place);

/* Intel's top-down events open only in a group that `slots` leads. */
bool kernel_needs_slots(const struct encoding *encoding);
struct encoding kernel_slots_for(const struct encoding *encoding);

/* Counts nothing, and needs no privilege. */
extern const struct encoding kernel_dummy;
