/* What a campaign comes to, from its plan and its log. Results own all that they point to. */
#pragma once

#include "campaign/folder.h"
#include "campaign/outcome.h"
#include "campaign/statistics.h"

/* Each figure is given both ways. */
enum selection { ALL_RUNS, WITHOUT_OUTLIERS, SELECTIONS };

/* Columns that come first, in this order. One that has no value at all is not `measured`. */
enum { COLUMN_ENERGY, COLUMN_SECONDS, COLUMN_POWER, COLUMN_DELAY, COLUMN_NET, FIXED_COLUMNS };

struct finding {
    struct mean mean[SELECTIONS];
    struct ratio ratio[SELECTIONS]; /* against the configuration's baseline, if it has one */
};

struct column {
    char *name, *unit;
    const char *label;
    char *mark;               /* why some run's value is less than exact, or NULL */
    enum run_quality quality; /* the kind of that mark */
    bool measured;
    double *values;           /* by configuration, then block; NaN unless the run was good */
    struct finding *findings; /* by configuration */
};

struct results {
    char *path;
    struct plan plan;
    size_t runs, excluded, outliers;
    double pair_confidence; /* of one comparison, so that all of a metric's have the plan's */
    ARRAY(struct column) columns;
    size_t headline;         /* the column of energy, or else of seconds */
    bool *is_outlier;        /* laid out like a column's values */
    struct ratio *bootstrap; /* of the headline, by configuration */
    struct mean *idle;      /* watts, by configuration; its count is 0 if it cannot be subtracted */
    size_t *cut_short;      /* by configuration: good runs that left processes behind */
    size_t *failures;       /* by configuration: runs that failed or timed out */
    json_object *machine;   /* its settings at the start; may be NULL */
    char *meter;            /* NULL without energy */
    double own_cpu_seconds; /* of the recorder, in a mean run */
    struct strings notes;
};

/* Call results_free even after a failure. */
int results_read(const char *path, struct results *results);
void results_free(struct results *results);

bool results_finished(const struct results *results);

/* NULL if the configuration is compared with none. */
const struct configuration *results_baseline(const struct results *results, size_t configuration);

/* Gives each run's entry in the order run, with the derived values and "outlier" added. */
typedef void results_visitor(void *context, json_object *entry,
                             const struct configuration *configuration);
int results_each_run(const struct results *results, results_visitor *visit, void *context);
