/* Gathers the figures of the runs on both sides of one pair of a diff. */
#pragma once

#include "campaign/diff.h"

/* Set `texts` and `runs`. */
struct diff_table {
    struct texts **texts;
    size_t runs[SIDES];
    struct diff_series *series;
    ARRAY(struct diff_coverage) coverage;
};

void diff_table_add_metric(struct diff_table *table, enum diff_side side, size_t run,
                           const struct run_value *value);
/* The run's regions, programs and functions. */
void diff_table_add_details(struct diff_table *table, enum diff_side side, size_t run,
                            const struct summary *summary);

/* Gives the pair its rows, and leaves the table empty. `error_rate` is that of one metric. */
void diff_table_finish(struct diff_table *table, double error_rate, struct diff_pair *pair);
