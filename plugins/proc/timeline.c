#include "timeline.h"

#include <sys/param.h>

/* About ten of /proc's steps; a little less, so that every tick of 100 ms passes. */
#define WINDOW_NS UINT64_C(95000000)

/*
 * The task clock is exact to the nanosecond, but misses exits and set-user-ID programs, and runs on
 * while a hypervisor has the CPU. So it gives the shape, and /proc the amount: we never show more
 * than /proc does, and a lag that lasts for a whole window is made up evenly during the next.
 */
static uint64_t pace_cpu_time(struct timeline *timeline, uint64_t step_ns, uint64_t cpu_ns,
                              uint64_t clock_ns)
{
    uint64_t rise_ns = MAX(clock_ns, timeline->clock_ns) - timeline->clock_ns;
    timeline->clock_ns += rise_ns;
    if (step_ns >= WINDOW_NS)
        timeline->shown_ns = cpu_ns;
    else
        timeline->shown_ns += rise_ns + timeline->missed_ns * step_ns / WINDOW_NS;
    timeline->shown_ns = MIN(timeline->shown_ns, cpu_ns);
    timeline->least_lag_ns = MIN(timeline->least_lag_ns, cpu_ns - timeline->shown_ns);
    return timeline->shown_ns;
}

quantity_set timeline_tick(struct timeline *timeline, uint64_t now, struct usage *usage,
                           const uint64_t *clock_ns)
{
    uint64_t step_ns = now - timeline->now;
    timeline->now = now;
    quantity_set coarse = SPAN(CPU_TIME, SYSTEM_TIME);
    if (clock_ns) {
        usage->of[CPU_TIME] = pace_cpu_time(timeline, step_ns, usage->of[CPU_TIME], *clock_ns);
        coarse &= ~ONLY(CPU_TIME);
    }

    timeline->window_ns += step_ns;
    if (timeline->window_ns < WINDOW_NS)
        return coarse;
    timeline->window_ns = 0;
    /* Half, or the lag that is being made up would be made up again, and overshoot. */
    timeline->missed_ns = timeline->least_lag_ns / 2;
    timeline->least_lag_ns = UINT64_MAX;
    return 0;
}
