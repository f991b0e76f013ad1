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
