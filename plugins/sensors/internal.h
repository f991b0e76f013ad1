/* How sensors are read and judged. For this folder only. */
#pragma once

#include "sensors.h"

/*
 * A thread for each chip or GPU, so that one which is slow or stuck delays only its own sensors.
 * The functions are for the host's thread.
 */

/* Opens these sensors side by side. One that is slow to answer passes for readable. */
void devices_probe(bool (*is_meant)(const struct sensor *sensor, const void *context),
                   const void *context);

/*
 * Reads each active sensor now, and from then on at its own period. `take` gets the readings on
 * the devices' threads, one call at a time. Returns once the first are in, or overdue.
 */
void devices_begin(uint64_t interval_ns,
                   void (*take)(struct sensor *sensor, const struct sensor_reading *reading));
/* Waits for the last readings. After it, `take` is not called again. */
void devices_end(void);

/* Ends the threads without waiting. False if one is still in a call to its hardware. */
bool devices_dismiss(void);

/* Marks the active sensors for what their readings have shown. Call on the host's thread. */

/* After the first readings of a sweep. */
void mark_after_first_readings(void);
/* After the last. Each sensor covers up to `overhang_ns` more than the run. */
void mark_after_last_readings(uint64_t overhang_ns);
