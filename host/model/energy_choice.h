/* What the user has chosen `energy` to be. */
#pragma once

#include <stdbool.h>

/* The names given to --energy-from, with commas between. */
#define FACT_ENERGY_FROM "energy.from"
/* After a plugin's name: its domain of the whole machine, the total if there is no other. */
#define FACT_SUFFIX_STAND_IN ".stand_in"

/* Whether a name or pattern of that list means this metric. `wall` also means `wall/energy`. */
bool energy_choice_names(const char *name, const char *metric);
