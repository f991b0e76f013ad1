/*
 * CLOCK_MONOTONIC for one thread, at half the price. Where the kernel itself counts on the TSC,
 * this reads the clock a few thousand times a second and bridges the gaps with the TSC.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct fast_clock {
    uint64_t window; /* ticks for which the base holds; 0 while the TSC is not trusted */
    uint64_t base_ticks;
    uint64_t base_ns;
    uint64_t rate; /* nanoseconds a tick, times 2^32 */
    uint64_t last;
    uint64_t anchor_ticks; /* where the measurement of the next rate began */
    uint64_t anchor_ns;
    bool has_tsc;
};

bool fast_clock_kernel_uses_tsc(void);
uint64_t fast_clock_rebase(struct fast_clock *clock);

static inline uint64_t fast_clock_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Never goes back. */
static inline uint64_t fast_clock_now(struct fast_clock *clock)
{
    uint64_t ticks = clock->window ? fast_clock_ticks() - clock->base_ticks : 0;
    uint64_t now = __builtin_expect(ticks < clock->window, true)
                       ? clock->base_ns + (ticks * clock->rate >> 32)
                       : fast_clock_rebase(clock);
    return clock->last = now > clock->last ? now : clock->last;
}
