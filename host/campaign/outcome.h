/* What a campaign keeps of one run's trace: the members of its entry in the log. */
#pragma once

#include "analysis/summary.h"
#include "campaign/fields.h"

/*
 * Adds the figures of the run, or of its `region` unless that is NULL. Fails with the reason if
 * they must not be averaged in.
 */
int outcome_add(json_object *entry, const struct summary *summary, const char *region);

/* Marks an entry as not to be averaged in, unless it already is. */
void outcome_exclude(json_object *entry, const char *status, const char *reason);
