/* What about a machine can change its results. */
#pragma once

#include "campaign/fields.h"

/*
 * An object of strings that should stay the same throughout a campaign: hardware, settings, the
 * variables on an allow-list, and checksums of `programs`. What cannot be read is left out.
 */
json_object *machine_settings(const struct strings *programs);

/* Adds "program NAME" and its checksum for each of `programs` that is a file or is on PATH. */
void machine_add_programs(json_object *into, const struct strings *programs);

/* Adds what is expected to move: the load, and the batch job. */
void machine_add_conditions(json_object *into);

/* A descriptor for machine_celsius, or -1 if the processor has no thermometer. */
int machine_open_thermometer(void);
/* NaN if unknown. */
double machine_celsius(int thermometer);
