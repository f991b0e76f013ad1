/* Which regions to record, as the environment says: for the library and `metrihost mark`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REGION_DEPTH_VARIABLE "METRIHOST_REGION_DEPTH"
/* Shell patterns, with commas between. */
#define REGION_INCLUDE_VARIABLE "METRIHOST_REGION_INCLUDE"
#define REGION_EXCLUDE_VARIABLE "METRIHOST_REGION_EXCLUDE"
/* Set if all the agent's per-thread plugins are to be read at boundaries. */
#define REGION_COUNTERS_VARIABLE "METRIHOST_REGION_COUNTERS"

/* Once a process, before the rest. False if a variable makes no sense, and is ignored. */
bool region_filter_load(void);

uint32_t region_filter_deepest(void);
bool region_filter_wants(const char *name);
bool region_filter_wants_counters(void);
