/* Ticks at absolute deadlines. The struct may lie in memory that two processes share. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct schedule {
    _Atomic uint32_t stopped; /* a futex */
    bool in_one_process;      /* then a sleep need not pin the page */
    uint64_t period_ns;
    /* If not 0, the period grows with the run, from period_ns up to this. */
    uint64_t longest_period_ns;
    uint64_t start; /* the first tick is one period after this */
    /* Written by schedule_run; read them once it has returned. */
    uint64_t ticks;
    uint64_t missed_ticks;
};

/* Calls `tick` on the calling thread until stopped. A tick that is a period late is left out. */
void schedule_run(struct schedule *schedule, void (*tick)(void *context, uint64_t now),
                  void *context);

/* Makes schedule_run return at once, or after the tick in progress. */
void schedule_stop(struct schedule *schedule);
