#include "plugin.h"

#include <sys/param.h>

/* About ten of /proc's steps; a little less, so that every tick of 100 ms passes. */
#define WINDOW_NS UINT64_C(95000000)

/*
 * The task clock is exact to the nanosecond, but misses exits and set-user-ID programs, and runs on
 * while a hypervisor has the CPU. So it gives the shape, and /proc the amount: we never show more
 * than /proc does, and a lag that lasts for a whole window is made up evenly during the next.
 */
static uint64_t pace_cpu_time(struct tick_shaper *shaper, uint64_t step_ns, uint64_t cpu_ns,
                              uint64_t clock_ns)
{
    uint64_t rise_ns = MAX(clock_ns, shaper->clock_ns) - shaper->clock_ns;
    shaper->clock_ns += rise_ns;
    shaper->shown_ns += rise_ns + shaper->missed_ns * step_ns / WINDOW_NS;
    shaper->shown_ns = MIN(shaper->shown_ns, cpu_ns);
    shaper->least_lag_ns = MIN(shaper->least_lag_ns, cpu_ns - shaper->shown_ns);
    return shaper->shown_ns;
}

quantity_set shape_tick(struct tick_shaper *shaper, uint64_t now, struct usage *usage,
                        const struct tree *tree)
{
    uint64_t step_ns = now - shaper->now, clock_ns;
    shaper->now = now;
    quantity_set coarse = SPAN(CPU_TIME, SYSTEM_TIME) | ONLY(TIME_OF_A_CPU);
    /* Reading the clock interrupts each running thread, and a long step can do without. */
    if (step_ns >= WINDOW_NS) {
        shaper->shown_ns = usage->of[CPU_TIME];
        shaper->least_lag_ns = 0;
    } else if (tree && tree_read_clock(tree, &clock_ns)) {
        usage->of[CPU_TIME] = pace_cpu_time(shaper, step_ns, usage->of[CPU_TIME], clock_ns);
        coarse &= ~ONLY(CPU_TIME);
    }

    shaper->window_ns += step_ns;
    if (shaper->window_ns < WINDOW_NS)
        return coarse;
    shaper->window_ns = 0;
    /* Half, or the lag that is being made up would be made up again, and overshoot. */
    shaper->missed_ns = shaper->least_lag_ns / 2;
    shaper->least_lag_ns = UINT64_MAX;
    return 0;
}
