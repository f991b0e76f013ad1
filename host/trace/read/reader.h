/*
 * The one OTF2 reader: an archive's definitions as a model, and its records as a stream. It serves
 * other tools' traces too. The trace owns every pointer here, and none moves until trace_close.
 * Times are nanoseconds on the trace's clock, with clock offsets applied. Strings are UTF-8 and
 * never NULL unless stated, but may hold control characters.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/facts.h"
#include "model/metric.h"
#include "model/quality.h"
#include "model/scope.h"

/* One recording. A merged archive has many; another tool's has one, with no facts. */
struct trace_run {
    size_t index;
    const char *host;        /* "" if unknown */
    uint64_t started, ended; /* the facts, or else the span of the trace */
    struct facts facts;
};

struct trace_process {
    size_t index;
    const char *name, *host;
    int64_t pid;      /* -1 if unknown */
    int64_t mpi_rank; /* in another tool's trace; else -1 */
    const struct trace_run *run;
};

/* A short thread has none in the archive. Here it has one, after all others. */
struct trace_location {
    size_t index;
    uint64_t id; /* OTF2's */
    const char *name, *host;
    bool is_thread; /* or a GPU stream: anything but a location of type METRIC */
    int64_t tid;    /* -1 if unknown */
    const struct trace_process *process; /* NULL if it lies in a run's group */
    const struct trace_run *run;
    uint64_t records;          /* as its definition says; other tools may leave it 0 */
    ARRAY(const char *) calls; /* its metrihost::call properties */
    ARRAY(const struct trace_series *) series; /* that it holds; grows as trace.series does */
};

/* One metric in one scope, held by one location. */
struct trace_series {
    size_t index;
    size_t slot; /* in location.series */
    const struct metric *metric;
    const struct trace_location *location; /* that holds it; its run is the series' run */
    enum scope scope;
    const char *host;
    const struct trace_process *process; /* NULL if the scope is wider */
    const struct trace_location *thread; /* NULL if the scope is wider */
    const char *part;                    /* a scope below a host, such as a CPU; else NULL */
    const char *source;                  /* the plugin; "" if unknown */
    enum energy_role energy;
    uint64_t update_ns; /* how often its counter advances, if the plugin says so; else 0 */
    struct quality quality;
};

/* Metrics that are read together. */
struct trace_class {
    size_t index;
    ARRAY(const struct metric *) metrics;
};

struct trace_region {
    size_t index;
    const char *name;
};

/* Several may have one name and module: each rank has its own, and lo2s one for each line. */
struct trace_function {
    size_t index;
    const char *name, *symbol;
    const char *module, *file; /* paths; "" if unknown */
    uint32_t line;             /* 0 if unknown */
};

/* A frame and its callers. */
struct trace_context {
    size_t index;
    const struct trace_context *parent; /* NULL for the outermost; it has a lower index */
    const struct trace_function *function;
    const struct trace_region *region; /* if the function is instrumented, as Score-P's can be */
    const char *file;                  /* of the sample or the call; "" if unknown */
    uint32_t line;
};

/* Our threads share locations, so they are only found as their samples are read. */
struct trace_sampled_thread {
    size_t index;
    int64_t pid, tid;           /* -1 if unknown */
    const char *name, *process; /* as of the last sample that was read */
    const struct trace_run *run;
    const struct trace_location *location; /* if it has one of its own; else NULL */
};

/* One CallingContextSample record. */
struct trace_stack {
    uint64_t time;
    uint64_t period_ns; /* the CPU time that it stands for; 0 if it was not taken by time */
    const struct trace_location *location;
    const struct trace_sampled_thread *thread;
    const struct trace_context *context;
    bool is_cut; /* its outermost frames are missing, or all of them */
};

struct trace {
    const char *path;    /* of the anchor file; of several, the one last read */
    const char *creator; /* "" if unknown */
    int format;          /* 0 in another tool's trace */
    uint64_t start, end; /* the span of all records, as the clock properties give it */
    bool has_wall_time;
    int64_t wall_offset;   /* add to a time for nanoseconds since 1970 */
    uint64_t records;      /* the sum over the locations' definitions */
    uint64_t records_read; /* of any kind, by the last reading */
    uint64_t definitions;
    uint64_t stack_period_ns;       /* the longest; 0 if no stack was sampled by time */
    ARRAY(struct trace_run *) runs; /* at least one */
    ARRAY(struct trace_process *) processes;
    ARRAY(struct trace_location *) locations;
    ARRAY(struct metric *) metrics;
    ARRAY(struct trace_class *) classes;
    ARRAY(struct trace_region *) regions;
    ARRAY(struct trace_function *) functions;
    ARRAY(struct trace_context *) contexts;
    /* Those with notes are here from the start. Any other is added at its first sample. */
    ARRAY(struct trace_series *) series;
    struct strings warnings;     /* of flaws that were read past; a reading may add more */
    struct trace_reader *reader; /* private */
};

/* One METRIC record: a stored value, not yet scaled, for each metric of its class. */
struct trace_sample {
    uint64_t time;
    const struct trace_location *location;
    const struct trace_class *metric_class;
    size_t count;
    const struct trace_series *const *series;
    const union value *values; /* each of its metric's type */
    bool restart;              /* the step from the sample before is no count */
};

struct trace_attribute {
    const char *name;
    enum value_type type;
    union value value;
};

enum trace_ending {
    ENDED_BY_LEAVE,
    ENDED_BY_OUTER, /* the trace has only the Leave of a call around it */
    NEVER_ENDED,    /* it was open at its location's last record, whose time it is given */
};

/* An Enter or a Leave. They always balance: a Leave that the trace lacks is made up. */
struct trace_boundary {
    uint64_t time;
    const struct trace_location *location;
    const struct trace_region *region;
    size_t attribute_count;
    const struct trace_attribute *attributes;
    enum trace_ending ending; /* of a Leave */
};

/* Called now and then with the share done, 0 to 1. Does nothing if zeroed. */
struct trace_progress {
    void (*report)(void *context, double done);
    void *context;
};

/* Any callback may be NULL. One that returns a negative errno ends the reading with that error. */
struct trace_visitor {
    void *context;
    int (*begin_location)(void *context, const struct trace_location *location);
    int (*sample)(void *context, const struct trace_sample *sample);
    int (*enter)(void *context, const struct trace_boundary *boundary);
    int (*leave)(void *context, const struct trace_boundary *boundary);
    int (*stack)(void *context, const struct trace_stack *stack);
    int (*end_location)(void *context, const struct trace_location *location);
    /* Whether to read a location at all. */
    bool (*wants)(void *context, const struct trace_location *location);
    bool wants_attributes; /* of boundaries */
    struct trace_progress progress;
};

/*
 * The archives that `path` stands for: itself, or those in a job's folder that is not merged, nodes
 * first and then ranks in order. Returns whether it is such a folder.
 */
bool trace_list(const char *path, struct strings *archives);

/* `path` is a run's folder or an anchor file. Refuses an unfinished run and a newer format. */
int trace_open(const char *path, struct trace **trace);

struct trace_source {
    const char *path;
    uint64_t shift; /* from its clock to the trace's */
};

/*
 * Reads archives of ours, of one run each, as the trace that merging them in this order would give.
 * `start`, `end` and `wall_offset` are left for the caller to set. job/stored_job.h does all that.
 */
int trace_open_joined(const struct trace_source *sources, size_t count, struct trace **trace);

/* For CLEANUP; takes NULL. */
void trace_close(struct trace **trace);
/* Gives back the descriptor and the buffer that a trace holds from its opening until it is read. */
void trace_rest(struct trace *trace);

/*
 * Streams the records, one location after another, each in time order. May be called again.
 * Fails if a location is damaged.
 */
int trace_read(struct trace *trace, const struct trace_visitor *visitor);
/* The same for some locations only, in time that does not depend on how many others there are. */
int trace_read_some(struct trace *trace, const struct trace_location *const *locations,
                    size_t count, const struct trace_visitor *visitor);
/* Where the values of one series go. */
struct series_sink {
    const struct trace_series *series;
    void *state;
};

typedef void series_callback(void *state, uint64_t time, union value value, bool restart);
/* The same for some series only. Neighbours on one location are read in one pass. */
int series_read(struct trace *trace, const struct series_sink *sinks, size_t count,
                series_callback *add);

/* Defines a metric that has no records, in a class of its own. Its texts stay the caller's. */
const struct trace_class *trace_add_class(struct trace *trace, const struct metric *metric);

/* Whether metrihost wrote it. */
static inline bool trace_is_ours(const struct trace *trace)
{
    return trace->format > 0;
}

static inline bool trace_run_is_merged(const struct trace_run *run)
{
    return facts_text(&run->facts, FACT_JOB_CLOCK_OFFSET_NS);
}
