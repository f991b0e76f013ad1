/* Feeds an exporter the wanted part of a trace. */
#pragma once

#include "export/derived.h"
#include "export/exporter.h"

struct export_plan {
    const struct exporter *exporter;
    struct export_job job;
    const bool *metrics; /* by index: whether it is wanted; NULL for none */
    bool regions;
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
