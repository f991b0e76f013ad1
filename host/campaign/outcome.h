/* What a campaign keeps of one run's trace. */
#pragma once

#include "analysis/summary.h"
#include "campaign/entry.h"
#include "campaign/plan.h"

struct outcome_rules {
    bool keeps_domains;  /* even if there is no energy, because the user chose the metrics */
    bool always_partial; /* the total lacks a domain on this machine, which is fair to all runs */
};

/*
 * Adds the figures of the run, or of the summary's region if it has one, and excludes the run if
 * they must not be averaged in.
 */
void outcome_add(struct log_entry *entry, const struct summary *summary,
                 struct outcome_rules rules);

/* Adds the counters of the run's server, whose work is then no longer another process's. */
void outcome_add_server(struct log_entry *entry, const struct summary *summary);

/* meter.c: the energy of a run that has no total, as with a power meter and no RAPL. */

/*
 * Makes the run's one metric in joules, or else its one in watts, the summary's energy. Otherwise
 * the summary has none. Fails if there are several, since they may overlap.
 */
int meter_adopt(struct summary *summary);

/* What a unit of the metric is in joules, or of a level in watts; 0 if it is neither. */
double meter_scale(const struct metric_summary *metric);

/* derived.c: formulas see more than a run's own do: parameters, captures and a server. */
/*
 * Gives the run a value for each NAME=FORMULA. One that cannot be parsed is left out, and the
 * others are still added; the result is then the first failure of formula_parse.
 */
int derived_add(struct log_entry *run, const struct plan *plan,
                const struct configuration *configuration, const struct strings *formulas);

/* Whether that formula falls as the run's joules or seconds rise, and rises with neither. */
bool derived_falls_with_cost(const struct log_entry *run, const struct plan *plan,
                             const struct configuration *configuration, const char *name);
