/* The CPU time that inherited counters see, to hold against what /proc and the rusage say. */
#pragma once

#include <sys/types.h>

/*
 * Counts from a task's exec on, with its descendants; `pid` and `cpu` are perf_event_open's.
 * Returns a descriptor that reads as nanoseconds, or -1 with errno.
 */
int exec_clock_open(pid_t pid, int cpu);
