/* Reading the active channels one after another, on the caller's thread. */
#ifndef METER_SWEEP_H
#define METER_SWEEP_H

#include "channel.h"

/* Reads those that `is_due` picks, or all if it is NULL. The others count as not read. */
void sweep_tick(bool (*is_due)(const struct channel *channel));
/* Reads only what one counter needs. */
void sweep_counter(int32_t id);

/* Totals rest on these two: they retry, and tell the host, so they belong on its thread. */
void sweep_first(void);
void sweep_last(void);

#endif
