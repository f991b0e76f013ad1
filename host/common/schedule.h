/*
 * Ticks at the moments that all ranks share: see <metrihost/moments.h>. The struct may lie in
 * memory that two processes share.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct schedule {
    _Atomic uint32_t stopped; /* a futex */
    bool in_one_process;      /* then a sleep need not pin the page */
    uint64_t period_ns;
    uint64_t most_period_ns; /* that it may grow to; 0 for no limit */
    bool is_given;           /* by the user, so it stretches only when it must */
    bool eases;              /* the period grows as the run ages */
    bool spans_nodes;        /* see schedule_slack */
    uint64_t start;

    /* Written by schedule_run; read them once it has returned. */
    uint64_t ticks;
    uint64_t missed_ticks;
    uint64_t longest_period_ns;  /* before any tick */
    uint64_t stretching_cost_ns; /* the highest cost of a tick that stretched the period, or 0 */
};

/*
 * Calls `tick` on the calling thread until stopped. A tick that is a period late is left out. The
 * period doubles while ticks take over a twentieth of it in CPU time, or half if it is given.
 */
void schedule_run(struct schedule *schedule, void (*tick)(void *context, uint64_t now),
                  void *context);

/* Makes schedule_run return at once, or after the tick in progress. */
void schedule_stop(struct schedule *schedule);

/* The PR_SET_TIMERSLACK for a thread that wakes with this period. */
uint64_t schedule_slack(uint64_t period_ns, bool spans_nodes);
