/* How two stored runs, jobs or campaigns differ. A diff owns all that it points to. */
#pragma once

#include "campaign/gate.h"

enum diff_side { BEFORE, AFTER, SIDES };
enum diff_section { DIFF_METRICS, DIFF_REGIONS, DIFF_PROGRAMS, DIFF_FUNCTIONS, DIFF_SECTIONS };

/* One figure. Its mean is NaN on a side that lacks it. */
struct diff_row {
    const char *key; /* as a rule of --fail-if names it */
    enum diff_section section;
    const char *name, *unit;
    struct quality quality;
    struct mean means[SIDES];
    struct ratio ratio;
};

/* Two runs, or a configuration of each campaign. */
struct diff_pair {
    const char *names[SIDES];
    size_t runs[SIDES];
    ARRAY(struct diff_row) rows; /* by section; below the metrics, the greatest change first */
};

/* A text is NULL on a side that does not say. */
struct diff_fact {
    const char *key, *values[SIDES];
};

struct diff {
    const char *paths[SIDES], *kinds[SIDES];
    ARRAY(struct diff_pair) pairs;
    ARRAY(struct diff_fact) changes; /* of the machine, the command and the environment */
    struct strings notes;
    bool has_bad_runs; /* that failed or are invalid, or have not been made */
    struct texts *texts;
};

/* Call diff_free even after a failure. */
int diff_read(const char *before, const char *after, struct diff *diff);
void diff_free(struct diff *diff);

void diff_judge(const struct diff *diff, struct gate *gate);

/* diff_table.c: gathers the figures of the runs on both sides of a pair. Set `texts` and `runs`. */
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

/* print_diff.c */
void diff_write_text(FILE *out, const struct diff *diff, bool in_full);
void diff_write_json(FILE *out, const struct diff *diff, const struct gate *gate);
