/*
 * What a campaign comes to, from its plan and its log: a table with a row for each configuration
 * and a column for each metric. Results own all that they point to.
 */
#pragma once

#include "campaign/folder.h"
#include "campaign/statistics.h"
#include "model/metric.h"

/* revision.c: another analysis than the plan asked for. The folder is never changed. */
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

/* Each figure is given both ways. */
enum run_subset { ALL_RUNS, WITHOUT_OUTLIERS, RUN_SUBSETS };

/* Columns that come first, in this order. The last three follow from the first two. */
enum { COLUMN_ENERGY, COLUMN_SECONDS, COLUMN_POWER, COLUMN_DELAY, COLUMN_NET, FIXED_COLUMNS };

struct result_cell {
    struct mean mean[RUN_SUBSETS];
    struct ratio ratio[RUN_SUBSETS]; /* against the configuration's baseline, if it has one */
};

struct column {
    struct metric metric;      /* the log keeps its name and unit */
    const char *label, *verb;  /* as in "uses less energy" */
    struct quality quality;    /* of all its values together */
    bool measured;             /* some run has a value */
    double *values;            /* by configuration, then block; NaN unless the run was good */
    struct result_cell *cells; /* by configuration */
};

struct result_row {
    size_t failures;        /* runs that failed or timed out */
    size_t cut_short;       /* good runs that left processes behind */
    struct mean idle;       /* watts; its count is 0 if it cannot be subtracted */
    struct ratio bootstrap; /* of the headline */
    struct ratio to_first;  /* of the headline, against the first of the ranking */
    bool is_tied;           /* it is not shown to be worse than that one */
    bool is_on_front;       /* no other takes less energy without more time, or the reverse */
};

/* What one start of the campaign did. The log calls it a session. */
struct sitting {
    const char *started; /* NULL if unknown */
    uint64_t first_run, last_run, first_block, last_block;
};

struct results {
    const char *path;
    struct plan plan;              /* as revised */
    struct revision revision;      /* its texts are the caller's */
    bool shows_medians, shows_all; /* for the caller to set, before printing */
    size_t runs, excluded, outliers;
    size_t energy_lost;     /* good runs that lack their energy */
    double pair_confidence; /* of one comparison, so that all of a metric's have the plan's */
    struct result_row *rows;
    ARRAY(struct column) columns;
    ARRAY(const struct column *) measured; /* the columns that every format shows */
    const struct column *headline;         /* of energy, or else of seconds */
    ARRAY(size_t) ranking; /* the configurations that have a headline, the best first */
    bool ranks_most_first;
    ARRAY(struct sitting) sittings; /* those that made runs */
    bool *is_outlier;               /* laid out like a column's values */
    struct facts machine;           /* its settings at the start */
    const char *meter;              /* NULL without energy */
    double own_cpu_seconds;         /* of the recorder, in a mean run */
    struct strings notes;
    struct texts *texts;
};

/* `revision` may be NULL. Call results_free even after a failure. */
int results_read(const char *path, const struct revision *revision, struct results *results);
void results_free(struct results *results);

/* Adds the names of the columns that runs like this one give. */
void results_name_columns(const struct log_entry *run, struct strings *names);

/* NULL if the configuration is compared with none. */
const struct configuration *results_baseline(const struct results *results, size_t configuration);
/* Every good run has a time, so this cell's counts are those of the configuration. */
const struct result_cell *results_time(const struct results *results, size_t configuration);

/* A value for each block. */
struct sample results_sample(const struct results *results, const struct column *column,
                             size_t configuration);
/* Against the configuration's baseline. */
struct rank_test results_rank_test(const struct results *results, const struct column *column,
                                   size_t configuration);

/* ranking.c: the last step of reading. */
void results_rank(struct results *results);

/* Reads the log again, and gives each run in the order run, with the derived values added. */
typedef void results_visitor(void *context, const struct log_entry *run,
                             const struct configuration *configuration, bool is_outlier);
int results_each_run(const struct results *results, results_visitor *visit, void *context);
