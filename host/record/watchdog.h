/* Measures how long a plugin on another thread, or in another process, has been in one callback. */
#pragma once

#include <stdbool.h>

#include "common/activity.h"

struct watchdog {
    uint32_t calls_seen;
    uint64_t looked_at;
    uint64_t stuck_ns;
};

/*
 * Updates stuck_ns, and returns whether it has reached `timeout_ns`, which is 0 for no limit.
 * With `is_awaited`, time between two callbacks counts as well. Call it several times a second.
 */
bool watchdog_look(struct watchdog *watchdog, const struct activity *activity, bool is_awaited,
                   uint64_t timeout_ns);

/* For the user: "hung for 10 s (--plugin-timeout)". The caller frees it. */
char *watchdog_describe_hang(uint64_t timeout_ns);
