/* Another analysis of a stored campaign than its plan asked for. The folder is never changed. */
#pragma once

#include "campaign/entry.h"
#include "campaign/plan.h"

enum best_end { BEST_BY_METRIC, BEST_LEAST, BEST_MOST };

/* Zeroed, it changes nothing. */
struct revision {
    const char *baseline; /* a configuration, a command's name, or PARAMETER=VALUE */
    const char *region;
    const char *headline;   /* the metric to rank by and to draw */
    enum best_end best;     /* which end of the headline the ranking begins with */
    struct strings derive;  /* NAME=FORMULA, besides the plan's */
    struct strings columns; /* NAME or NAME=LABEL; empty for all */
};

/* Gives the plan the baseline, the region and the formulas. */
int revision_change_plan(const struct revision *revision, struct plan *plan);

/* Replaces a run's values with those of the plan's region, from its trace in `folder`. */
int revision_take_region(const char *folder, const struct plan *plan, struct log_entry *run);

/*
 * The configuration's name without one parameter, which may be NULL for all of them: what is left
 * then is its command's name. The caller frees it.
 */
char *revision_name_without(const struct configuration *configuration, const char *parameter);
