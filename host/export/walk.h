/* Feeds an exporter the wanted part of a trace. */
#pragma once

#include "analysis/summary.h"
#include "export/exporter.h"

/* A derived metric as a series: a value for each of some equal intervals. */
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

struct export_plan {
    const struct exporter *exporter;
    struct export_job job;
    const bool *metrics; /* by index: whether it is wanted */
    bool regions, stacks;
    struct export_derived derived;
    struct trace_progress progress;
};

struct export_outcome {
    uint64_t records;
    bool invalid, calls_left_out;
    bool write_failed; /* the error is the output's, not the trace's */
};

int export_walk(struct trace *trace, const struct export_plan *plan,
                struct export_outcome *outcome);
