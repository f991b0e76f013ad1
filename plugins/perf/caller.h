/* The plain contract: each thread counts itself, and its counters go when it does. */
#pragma once

#include <stdint.h>

#include "event.h"

/* Starts event `id`, with the rest of its group. Any thread. Returns 0, or -1 and explains. */
int caller_add(const struct events *events, int32_t id);
/* Reads what this thread added. Safe in a signal handler. */
bool caller_read(int32_t id, uint64_t *value);
/* Closes the counters of every thread. */
void caller_close_all(void);
