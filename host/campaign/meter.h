/* The energy of a run that has no total, as on a machine with a power meter and no RAPL. */
#pragma once

#include "analysis/summary.h"

bool meter_has_total(const struct summary *summary);

/*
 * Makes the run's one metric in joules, or else its one in watts, the summary's energy. Otherwise
 * the summary has none. Fails if there are several, since they may overlap.
 */
int meter_adopt(struct summary *summary);

/* What a unit of the metric is in joules, or of a level in watts; 0 if it is neither. */
double meter_scale(const struct metric_summary *metric);
