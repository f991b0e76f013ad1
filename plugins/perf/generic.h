/* The events that the kernel defines for every CPU, under perf's names, and raw codes. */
#pragma once

#include <stdint.h>

#include "event.h"

/* Fills in `event` for a name such as cycles, LLC-load-misses or r01c2. */
enum lookup generic_lookup(struct event *event, const char *name);
/* Adds a hardware event's encoding for each kind of core, or for the one that `config` names. */
enum lookup generic_add_for_cores(struct event *event, uint32_t type, uint64_t config);
/* The same for cpu_atom/cycles/: sets the type and config of an encoding for a core PMU. */
bool generic_encode(struct encoding *encoding, const char *name);
/* Gives a software event under another name, such as software/config=1/, its unit and traits. */
void generic_classify(struct event *event);
/* Calls `visit` with the main name of each: first the usual ones, then those of the caches. */
void generic_each(void (*visit)(const char *name, bool is_cache, void *context), void *context);
