/* The counters that tell whether a program is bound by memory: those of the set `stalls`. */
#pragma once

#include "record/bundled_plugin.h"

/*
 * Adds them to a default run's events where they cost those nothing, and states their roles if the
 * run has them. Call it when all other events are resolved.
 */
void stalls_prepare(struct resolution *resolution);
