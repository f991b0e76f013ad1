/*
 * Keeps each timeline as coarse as its source. /proc gives user and system time in steps of 10 ms,
 * and another process's CPU clock moves only with the scheduler's tick. Sampled faster than that,
 * a steady load would show as a square wave.
 */
#pragma once

#include "usage.h"

/* What the last reading may correct by a tick or more. */
enum { LAGGING_COUNTS = SPAN(CPU_TIME, SYSTEM_TIME) | SWITCH_COUNTS };

/* Zeroed but for `now`, it is at the first reading. */
struct timeline {
    uint64_t now;          /* of the latest tick */
    uint64_t window_ns;    /* since the coarse counts were last shown */
    uint64_t clock_ns;     /* perf_event's task clock, at the latest tick */
    uint64_t shown_ns;     /* CPU time */
    uint64_t least_lag_ns; /* of shown_ns behind /proc, in this window */
    uint64_t missed_ns;    /* that of the window before: to be made up during this one */
};

/*
 * Turns a tick's reading into what the timeline shows, and returns the quantities to leave out.
 * `clock_ns` is the reading of an inherited task clock, or NULL if there is none.
 */
quantity_set timeline_tick(struct timeline *timeline, uint64_t now, struct usage *usage,
                           const uint64_t *clock_ns);
