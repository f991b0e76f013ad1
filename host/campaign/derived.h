/* A campaign's formulas, which see more than a run's own: parameters, captures and a server. */
#pragma once

#include "campaign/entry.h"
#include "campaign/plan.h"

/*
 * Gives the run a value for each NAME=FORMULA. One that cannot be parsed is left out, and the
 * others are still added; the result is then the first failure of formula_parse.
 */
int derived_add(struct log_entry *run, const struct plan *plan,
                const struct configuration *configuration, const struct strings *formulas);

/* Whether the plan has a formula of this name. */
bool derived_defines(const struct plan *plan, const char *name);
/* Whether that formula falls as the run's joules or seconds rise, and rises with neither. */
bool derived_falls_with_cost(const struct log_entry *run, const struct plan *plan,
                             const struct configuration *configuration, const char *name);
