#include "fast_clock.h"

#include <metrihost/helpers.h>
#include <string.h>

#include "common/clock.h"

#define WINDOW_NS (250 * NS_PER_US)
#define RATE_SPAN_NS (2 * NS_PER_MS)
/* A reading of the clock that took longer was interrupted, and fixes no moment. */
enum { SHARP_TICKS = 1000 };

bool fast_clock_kernel_uses_tsc(void)
{
    char name[32];
    return metrihost_read_text(name, sizeof name, "/sys/devices/system/clocksource/%s",
                               "clocksource0/current_clocksource") >= 0 &&
           strcmp(name, "tsc") == 0;
}

/* A rate is trusted once the one before agrees, which rules out a suspend or a migration. */
static void measure_rate(struct fast_clock *clock, uint64_t ticks, uint64_t ns)
{
    double ns_a_tick = (double)(ns - clock->anchor_ns) / (double)(ticks - clock->anchor_ticks);
    uint64_t rate = ns_a_tick < 1000 ? (uint64_t)(ns_a_tick * 0x1p32) : 0;
    uint64_t change = rate > clock->rate ? rate - clock->rate : clock->rate - rate;
    clock->window = change < rate / 1024 ? (WINDOW_NS << 32) / rate : 0;
    clock->rate = rate;
    clock->anchor_ticks = ticks;
    clock->anchor_ns = ns;
}

uint64_t fast_clock_rebase(struct fast_clock *clock)
{
    if (!clock->has_tsc)
        return clock_now();
    uint64_t before = fast_clock_ticks();
    uint64_t ns = clock_now();
    uint64_t took = fast_clock_ticks() - before;
    if (took > SHARP_TICKS)
        return ns;
    clock->base_ticks = before + took / 2;
    clock->base_ns = ns;
    if (ns - clock->anchor_ns >= RATE_SPAN_NS)
        measure_rate(clock, clock->base_ticks, ns);
    return ns;
}
