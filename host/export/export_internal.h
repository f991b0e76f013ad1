/* What the files of export share. */
#pragma once

#include "analysis/regions/curve.h"
#include "export/export.h"
#include "export/exporter.h"

/* derived.c. A derived metric as a series: a value for each of some equal intervals. */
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

/* call_energy.c: all that a node used while a call lasted. Zeroed, it knows no energy. */
struct call_energy {
    ARRAY(struct curve) curves; /* of each total */
    struct curve *current;      /* of the chosen host, or NULL */
};

int call_energy_read(struct call_energy *energy, struct trace *trace);
void call_energy_free(struct call_energy *energy);
void call_energy_choose(struct call_energy *energy, const char *host);
/* Interpolated between readings. NaN if unknown. */
double call_energy_between(struct call_energy *energy, uint64_t from, uint64_t to);

/* walk.c: feeds an exporter the wanted part of a trace. */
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

int export_walk(struct trace *trace, struct export_plan *plan, struct export_outcome *outcome);

/* wide.c. `wanted` is by the index of the job's metrics. */
int wide_write(FILE *stream, const struct export_request *request, const struct stored_job *job,
               const bool *wanted, struct strings *warnings);

/* profile_formats.c: those that hold the sum of the stack samples, and no timeline. */
struct profile_format {
    bool is_binary;
    bool has_detail; /* source lines and counters */
    void (*write)(FILE *out, const struct summary *summary);
};

extern const struct profile_format folded_format, pprof_format;

/* As export_trace. */
int export_profile(const struct export_request *request, const struct profile_format *format,
                   struct strings *warnings);
