/*
 * A thread for each chip or GPU, so that one which is slow or stuck delays only its own channels.
 * The functions are for the host's thread.
 */
#ifndef METER_DEVICE_H
#define METER_DEVICE_H

#include "channel.h"

/* Opens these channels side by side. One that is slow to answer passes for readable. */
void devices_probe(bool (*is_meant)(const struct channel *channel, const void *context),
                   const void *context);

/*
 * Reads each active channel now, and from then on at its own period. `take` gets the readings on
 * the devices' threads, one call at a time. Returns once the first are in, or overdue.
 */
void devices_begin(uint64_t interval_ns,
                   void (*take)(struct channel *channel, const struct reading *reading));
/* Likewise the last readings. After it, `take` is not called again. */
void devices_end(void);

/* Ends the threads without waiting. False if one is still in a call to its hardware. */
bool devices_dismiss(void);

#endif
