/*
 * A process that is orphaned between two samples leaves no sign in /proc or the rusage of whose it
 * was. An inherited counter stays with it, and so shows that something was missed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* For a command that is held before exec. Returns a descriptor, or -1 without perf_event. */
int strays_watch(pid_t command);

/* Whether the command and its descendants have used clearly more CPU time than this. */
bool strays_ran(int counter, uint64_t cpu_ns);
