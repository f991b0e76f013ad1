/* Takes an asynchronous plugin's samples, and keeps those that belong to the run. */
#pragma once

#include "common/clock.h"
#include "common/counters.h"

#define COLLECT_EARLY_SPACING_NS (200 * NS_PER_MS)

/* Whether the plugin is ASYNC_EVENT, and may be asked during the run. */
bool collect_is_at_events(const struct counters *counters);

/* One get_all_values for each counter. Sorting is left to the spool. */
void collect_samples(struct counters *counters);

/* Says how many were left out, and why. */
void collect_report(struct counters *counters);
