#include "record/watchdog.h"

#include <sys/param.h>

#include "base/memory.h"
#include "common/clock.h"

/* A longer time between two looks counts as this, so that a suspended job does not seem to hang. */
#define LONGEST_LOOK_NS (NS_PER_S / 2)

bool watchdog_look(struct watchdog *watchdog, const struct activity *activity, bool is_awaited,
                   uint64_t timeout_ns)
{
    uint64_t now = clock_now();
    uint32_t calls = activity->calls;
    bool is_busy = is_awaited || activity->callback != CALLBACK_NONE;
    if (is_busy && calls == watchdog->calls_seen && watchdog->looked_at)
        watchdog->stuck_ns += MIN(now - watchdog->looked_at, LONGEST_LOOK_NS);
    else
        watchdog->stuck_ns = 0;
    watchdog->calls_seen = calls;
    watchdog->looked_at = now;
    return timeout_ns && watchdog->stuck_ns >= timeout_ns;
}

char *watchdog_describe_hang(uint64_t timeout_ns)
{
    return xasprintf("hung for %g s (--plugin-timeout)", (double)timeout_ns / NS_PER_S);
}
