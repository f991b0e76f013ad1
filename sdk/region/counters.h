/* Counters with exact totals for each path: the agent's, read at boundaries, and the program's. */
#pragma once

#include "caller.h"

/* Asks the agent, if there is one, what it reads on this thread. */
void counters_start(struct caller *caller);

/* Gives a metric a place in the table, which may move, or CHANNEL_NO_ID. The agent's have no id. */
uint32_t counters_define(struct caller *caller, uint32_t metric, const char *name);

/* For the innermost call, if caller->read_count is not 0. A traced boundary gets a sample too. */
void counters_begin(struct caller *caller);
void counters_end(struct caller *caller, uint64_t now);

/* Zeroes all totals, and reads anew for the open calls. */
void counters_reset(struct caller *caller);
