/* Counting the calling thread, as the plain Score-P contract has it: under Score-P or the agent. */
#pragma once

#include "event.h"

/* Starts all of `events` for this thread, unless they run. Returns an id for `index`, or -1. */
int32_t inside_add(const struct event *events, int event_count, int index);
/* Only the thread that got the id has a value. Safe in a signal handler. */
bool inside_read(int32_t id, uint64_t *value);
/* Stops this thread's counters; other threads stop theirs as they exit. */
void inside_stop(void);
