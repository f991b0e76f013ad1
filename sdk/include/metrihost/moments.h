/*
 * When to do periodic work. The ranks of a job wait for each other, so the job loses the time in
 * which any of them is disturbed. That is least if all are disturbed at once. So metrihost works at
 * the multiples of each period on the wall clock, and a plugin's own thread should too.
 */
#ifndef METRIHOST_MOMENTS_H
#define METRIHOST_MOMENTS_H

#include <stdint.h>
#include <time.h>

/*
 * The next such moment, from a half to one and a half periods after `after_ns`. So after a moment
 * it gives the one that follows. Both times are nanoseconds of CLOCK_MONOTONIC.
 */
static inline uint64_t metrihost_next_moment(uint64_t after_ns, uint64_t period_ns)
{
    /*
     * The coarse clocks cost less, and differ by exactly as much unless a kernel tick intervenes.
     * Under gVisor they are the fine ones, and never read the same twice.
     */
    struct timespec before, wall, after;
    int tries = 2;
    do {
        clock_gettime(CLOCK_MONOTONIC_COARSE, &before);
        clock_gettime(CLOCK_REALTIME_COARSE, &wall);
        clock_gettime(CLOCK_MONOTONIC_COARSE, &after);
    } while (before.tv_nsec != after.tv_nsec && --tries);
    int64_t wall_lead_ns =
        (int64_t)(wall.tv_sec - after.tv_sec) * 1000000000 + (wall.tv_nsec - after.tv_nsec);

    uint64_t earliest_ns = after_ns + period_ns / 2;
    return earliest_ns + period_ns - (earliest_ns + (uint64_t)wall_lead_ns) % period_ns;
}

#endif
