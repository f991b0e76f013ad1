/* What about a machine can change its results. */
#pragma once

#include "campaign/entry.h"

/*
 * Gives the entry what should stay the same throughout a campaign: hardware, settings, the
 * variables on an allow-list, and checksums of `programs`. What cannot be read is left out.
 * Also gives it what is expected to move: the load, and the batch job.
 */
void machine_describe(struct log_entry *entry, const struct strings *programs);
/* Adds only "program NAME" and its checksum, for each of `programs` that is a file or on PATH. */
void machine_add_programs(struct log_entry *entry, const struct strings *programs);

/* A descriptor for machine_celsius, or -1 if the processor has no thermometer. */
int machine_open_thermometer(void);
/* NaN if unknown. */
double machine_celsius(int thermometer);
