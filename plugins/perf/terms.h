/* Events in a PMU's own terms, as its format and events folders in sysfs define them. */
#pragma once

#include "event.h"

/* Fills in `event` for PMU/TERMS/. A `name` term renames it. */
enum lookup terms_lookup(struct event *event, const char *pmu_name, const char *terms);
/* The same for the bare name of an event that the CPU's cores list, such as topdown-retiring. */
enum lookup terms_lookup_alias(struct event *event, const char *name);
/* Whether a file of an events folder is an event, and not its scale or unit. */
bool terms_is_alias(const char *file);
