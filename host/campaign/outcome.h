/* What a campaign keeps of one run's trace. */
#pragma once

#include "analysis/summary.h"
#include "campaign/entry.h"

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

/* meter.c: the energy of a run that has no total, as on a machine with a power meter and no RAPL.
 */
bool meter_has_total(const struct summary *summary);

/*
 * Makes the run's one metric in joules, or else its one in watts, the summary's energy. Otherwise
 * the summary has none. Fails if there are several, since they may overlap.
 */
int meter_adopt(struct summary *summary);

/* What a unit of the metric is in joules, or of a level in watts; 0 if it is neither. */
double meter_scale(const struct metric_summary *metric);
