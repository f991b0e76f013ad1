/* What a campaign keeps of one run's trace: the members of its entry in the log. */
#pragma once

#include "analysis/summary.h"
#include "campaign/fields.h"

/* How the reason of such a run begins. */
#define OUTCOME_INVALID_ENERGY "its energy is invalid"

/*
 * Adds the figures of the run, or of the summary's region if it has one. Fails with the reason if
 * they must not be averaged in.
 */
int outcome_add(json_object *entry, const struct summary *summary);

/* Marks an entry as not to be averaged in, unless it already is. */
void outcome_exclude(json_object *entry, const char *status, const char *reason);
