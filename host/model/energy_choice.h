/* What the user has chosen `energy` to be. */
#pragma once

#include <stdbool.h>

/* The names given to --energy-from, with commas between. */
#define FACT_ENERGY_FROM "energy.from"
/* After a plugin's name: its domain for the whole machine, which is the total if nothing else is.
 */
#define FACT_SUFFIX_STAND_IN ".stand_in"

/* Whether a name of that list, which may hold wildcards, means this metric: `wall` means
 * `wall/energy` too. */
bool energy_choice_names(const char *name, const char *metric);
