/*
 * PAPI will attach to nothing unless it can open a hardware counter. Without a PMU only the
 * kernel's own events exist, so they are opened here, as PAPI would have encoded them.
 */
#pragma once

#include "counters.h"

/* As counters_open, for the CPU component. There is no set: each event has one descriptor. */
int direct_open(struct counters *counters, const struct event *events, int event_count,
                struct scope scope);
/* Sets one count for each event, in the order of opening. */
int direct_read(const struct counters *counters, long long *counts);
/* A counter of CPU time from the task's exec on: its descriptor, or PAPI's error code. */
int direct_open_clock(struct scope scope);
/* PAPI_OK if the kernel lets this user count in the scope. */
int direct_try_scope(struct scope scope);
