/*
 * The layout of a CTF trace: its clock, and the fields of its events. All of this becomes metadata,
 * whose escapes readers disagree on, so users' text gets here only as plain identifiers.
 */
#pragma once

#include <babeltrace2/babeltrace.h>

#include "base/text.h"
#include "trace/read/reader.h"

/* Babeltrace's setters fail only for want of memory. */
static inline void must_set(int status)
{
    if (status != 0)
        out_of_memory();
}

/* The members of each structure, in order. */
enum { OWNER_HOST, OWNER_RANK, OWNER_PID, OWNER_PROCESS, OWNER_TID, OWNER_THREAD, OWNER_LOCATION };
enum { SAMPLE_SCOPE, SAMPLE_QUALITY, SAMPLE_RESTART };
enum {
    SERIES_FIELD,
    SERIES_METRIC,
    SERIES_UNIT,
    SERIES_SCALE,
    SERIES_MODE,
    SERIES_SCOPE,
    SERIES_QUALITY
};
enum { CALL_NAME, CALL_DEPTH, CALL_QUALITY, CALL_ATTRIBUTES };

/* The runs of a merged archive can share a metric class, and mean different metrics by it. */
struct sample_class {
    const struct metric **metrics;
    bt_event_class *event;
};

/* Everything but `trace` is borrowed from it. Zeroed, it can be freed. */
struct classes {
    bt_trace *trace;
    bt_stream_class *stream;
    bt_event_class *series, *enter, *leave;
    ARRAY(struct sample_class) * samples; /* by metric class; made at first use */
    size_t class_count;
    struct strings fields; /* by metric: the name of its field */
};

void classes_init(struct classes *classes, bt_self_component *source, const struct trace *trace);
/* The payload has a field for each value of `sample`. */
bt_event_class *classes_of_sample(struct classes *classes, const struct trace_sample *sample);
void classes_free(struct classes *classes);
