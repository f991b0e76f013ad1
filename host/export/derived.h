/* Derived metrics as series of an export: a value for each of some equal intervals. */
#pragma once

#include "analysis/summary.h"

struct derived_series {
    const struct timeline *timeline;
    const struct trace_class *metric_class;
    struct trace_location location; /* in no list of the trace, and with no records */
    struct trace_series series;     /* its index is for whoever exports it to set */
};

struct export_derived {
    struct summary *summary;
    struct derived_series *items;
    size_t count;
};

/* Of the trace's own formulas and those of `options`. Adds their metrics to the trace. */
int export_derived_read(struct export_derived *derived, struct trace *trace, const char *path,
                        struct summary_options options);
void export_derived_free(struct export_derived *derived);
