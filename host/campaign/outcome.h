/* What a campaign keeps of one run's trace: the members of its entry in the log. */
#pragma once

#include "analysis/summary.h"
#include "campaign/fields.h"

enum run_quality {
    RUN_QUALITY_EXACT,
    RUN_QUALITY_ESTIMATE,
    RUN_QUALITY_UNKNOWN,
    RUN_QUALITY_PARTIAL
};

/* The log stores a mark as "KIND: reason". NULL is exact. */
enum run_quality outcome_quality(const char *mark);

/*
 * Adds the figures of the run, or of the summary's region if it has one. Fails with the reason if
 * they must not be averaged in. A summary without energy keeps its joules only if `was_chosen`.
 */
int outcome_add(json_object *entry, const struct summary *summary, bool was_chosen);

/* Whether the run was left out for its energy. */
bool outcome_has_invalid_energy(json_object *entry);

/* Marks an entry as not to be averaged in, unless it already is. */
void outcome_exclude(json_object *entry, const char *status, const char *reason);
