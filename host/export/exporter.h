/* What a format implements. export/walk.c walks the trace, filters it, and calls these. */
#pragma once

#include <stdio.h>

#include "base/decimal.h"
#include "base/json_writer.h"
#include "job/stored_job.h"

/* Whose a sample or a call is. Unknown numbers are -1, and unknown texts are empty. */
struct export_owner {
    const char *host, *process, *thread; /* `thread` may also be a part of a host */
    int64_t rank, pid, tid;
    /* OTF2's id, or UINT64_MAX. Other tools may give two threads the same names, and no tid. */
    uint64_t location;
};

/* A series, with what the formats say of it alike. */
struct export_series {
    const struct trace_series *stored; /* NULL until its first sample */
    struct export_owner owner;
    const char *scale;   /* what to multiply a stored value by: "1", "1e-9", "1024" */
    const char *mode;    /* as OTF2 names it: "accumulated_start", "absolute_point" */
    const char *quality; /* those of "invalid", "partial" and "estimate" that apply, with spaces */
    const char *reasons; /* the same as "estimate: multiplexed; partial: ..." */
};

/* It outlives the exporter's state. */
struct export_job {
    const struct trace *trace;
    uint64_t origin;   /* the trace time at which the run, or a job's first, started */
    uint64_t from, to; /* trace times. A call that overlaps them is passed on whole */
    FILE *stream;      /* unless the format writes a folder */
    const char *folder;
    ARRAY(struct export_series) series; /* by trace_series.index; it grows */
};

/* One call of a region. */
struct export_call {
    const struct trace_location *location;
    const struct export_owner *owner; /* of that location */
    const struct trace_region *region;
    uint64_t entered;
    size_t depth;             /* 0 for the outermost */
    bool partial;             /* the thread made calls of this region that the trace leaves out */
    enum trace_ending ending; /* known once it ends */
    double joules;            /* all of its node's meanwhile, once it ends; NaN if unknown */
    size_t attribute_count;
    const struct trace_attribute *attributes;
};

/*
 * Locations come one after another, each in time order, and calls are nested. A method that is not
 * marked as needed may be NULL. Write errors of the stream are the caller's to find.
 */
struct exporter {
    const char *version; /* METRIHOST_VERSION: a module must be of the program's build */
    bool writes_folder, is_binary;
    bool samples_first; /* all samples come before any call, at the price of a second pass */

    /* Needed. Sets `state` even if it fails. */
    int (*begin)(const struct export_job *job, void **state);
    /* Comes before the first sample of a series, with its time. */
    int (*series)(void *state, const struct export_series *series, uint64_t time);
    /* Needed. The sample has only the metrics that were asked for. */
    int (*sample)(void *state, const struct trace_sample *sample);
    int (*enter)(void *state, const struct export_call *call);
    /* Needed for calls. For one that is NEVER_ENDED, `time` is its thread's last record's. */
    int (*leave)(void *state, const struct export_call *call, uint64_t time);
    int (*stack)(void *state, const struct trace_stack *stack);
    int (*end_location)(void *state);
    int (*finish)(void *state);
    /* Needed. */
    void (*free)(void *state);
    /* A module has its own copy of common/fail.c: this is its fail_message. */
    const char *(*explain)(void);
};

/* The one symbol of a module. */
extern const struct exporter metrihost_exporter __attribute__((visibility("default")));

/* In the manner of base/decimal.h. */
char *decimal_stored(char *at, enum value_type type, union value value);
/* In the metric's unit. Exact, but for powers of 2 that make a fraction or pass 64 bits. */
char *decimal_scaled(char *at, const struct metric *metric, union value value);

/* Its texts go into the pool. */
struct export_series exporter_describe(const struct trace_series *series, struct texts **texts);
/* The attributes as a JSON object. The caller frees the text. */
void exporter_write_attributes(struct json_writer *json, const char *key,
                               const struct export_call *call);
char *exporter_attributes(const struct export_call *call);

struct export_owner exporter_thread_owner(const struct trace_location *thread);

/* As members of the open object. */
void exporter_write_owner(struct json_writer *json, struct export_owner owner);

/* Writes each text up to a NULL, at a fraction of the cost of fprintf. */
void exporter_put(FILE *stream, ...) __attribute__((sentinel));
