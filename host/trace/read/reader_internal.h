/* What the files of the reader share. */
#pragma once

#include <otf2/otf2.h>

#include "base/hash.h"
#include "trace/read/reader.h"
#include "trace/read/reader_files.h"

enum definition_kind {
    DEF_STRING,
    DEF_ATTRIBUTE,
    DEF_NODE,
    DEF_GROUP,
    DEF_LOCATION,
    DEF_REGION,
    DEF_SET, /* what OTF2 calls a Group */
    DEF_MEMBER,
    DEF_METRIC, /* a class or an instance */
    DEF_LINE,   /* a SourceCodeLocation */
    DEF_CONTEXT,
    DEF_GENERATOR,
    DEF_KINDS,
};

struct node_definition {
    const struct definition *parent;
    bool is_host;
};

struct group_definition {
    const struct definition *node;
    uint64_t creator;
    int64_t pid, mpi_rank;
    bool is_run;
    struct facts facts;            /* until they move to the run */
    struct trace_run *run;         /* that it is, or belongs to */
    struct trace_process *process; /* NULL for a run */
};

struct location_definition {
    struct trace_location *model;
    struct definition *group;
    ARRAY(struct definition *) notes; /* strings */
};

struct metric_definition {
    const struct trace_class *model;
    const OTF2_MetricMemberRef *members; /* owned by the class */
    bool is_instance;
    OTF2_MetricScope scope_kind;
    uint64_t scope;

    /* The series that its values belong to on the location that is being read. */
    const struct trace_location *bound_to;
    const struct trace_series **series;
};

struct region_definition {
    const struct trace_region *model; /* NULL for one of our sampled functions */
    struct trace_function *function;  /* which it owns; NULL for one of our marked regions */
    bool is_sampled;
    bool is_listed; /* in trace.functions, since a context names it */
};

/* Only as much of the union is allocated as its kind uses. */
struct definition {
    uint64_t id;
    const char *name; /* of a string: its text, which it owns */
    union {
        struct node_definition node;
        struct group_definition group;
        struct location_definition location;
        struct metric_definition metric;
        struct region_definition region;
        const struct trace_context *context;
        uint32_t line; /* its name is the file */
        uint64_t period_ns;
        const struct metric *member;
        struct parsed_note *note; /* of a string that is a note on a series, once it is parsed */
    };
};

/* The definitions of one kind, in their order. Most have their place as their id. */
struct definition_table {
    struct definition **items;
    size_t count;
    struct displaced_definition *displaced; /* the others, by id */
};

/* Notes know a series by name, scope and pid. Other tools may repeat a name: there, ids count. */
struct series_key {
    uint64_t location, metric, scope, target;
};

struct series_entry {
    struct trace_series series; /* first, so that freeing it frees the entry */
    struct series_key key;
    bool is_peak; /* by its note */
    UT_hash_handle hh;
};

struct known_thread {
    struct known_thread_key {
        const void *holder; /* our run, or another tool's location */
        int64_t pid, tid;
    } key;
    struct trace_sampled_thread thread;
    UT_hash_handle hh;
};

/* A trace has one archive, or else one for each of its runs. */
struct archive_reader {
    const char *anchor;
    char *folder; /* of the locations' files */
    struct definition_table definitions[DEF_KINDS];
    uint64_t ticks_per_second;
    uint64_t shift;        /* from its clock to the trace's */
    size_t first_location; /* what the trace adds to its locations' ids */
};

struct trace_reader {
    struct archive_reader *archives, *archive; /* all, and the one in hand */
    size_t archive_count;
    struct shared_region *regions; /* by name, if there are several archives */
    struct metric_name *metric_names;
    struct series_entry *series;
    struct known_thread *threads;
    ARRAY(struct short_location *) short_locations; /* what stands for their records */
    size_t first_short_location;                    /* in trace.locations */
    struct texts *texts;      /* copied from notes, and the names of metrics that clash */
    struct strings handlings; /* of the flaws that have a warning */
    int damage;               /* the error of reader_flaw, once it has failed */
    bool trusts_span;         /* that another tool states in its clock properties */
    OTF2_Reader *otf2;        /* NULL between readings */
    unsigned locations_met;   /* by `otf2` */
};

/* reader.c */
int reader_open_archive(struct trace *trace);
void reader_take_archive(struct trace *trace, size_t index);

static inline uint64_t reader_nanoseconds(const struct trace_reader *reader, uint64_t ticks)
{
    const uint64_t second = 1000000000;
    if (reader->archive->ticks_per_second == second)
        return ticks;
    return (uint64_t)((unsigned __int128)ticks * second / reader->archive->ticks_per_second);
}

/* reader_flaws.c. `handling` says what is done about all such flaws. */
/* Fails in a trace of ours. In another tool's it adds a warning, and returns 0. */
int reader_flaw(struct trace *trace, const char *handling, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void reader_warn(struct trace *trace, const char *handling, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Makes the span of another tool's trace hold its records, if there is cause for doubt. */
int reader_mend_span(struct trace *trace);
/* Warns if a record lies well beyond a span that was not mended. */
void reader_check_span(struct trace *trace, uint64_t time);

/* reader_definitions.c */
int definitions_read(struct trace *trace);

/* reader_table.c */
struct definition *definition_add(struct trace_reader *reader, enum definition_kind kind,
                                  uint64_t id);
struct definition *definition_find(const struct trace_reader *reader, enum definition_kind kind,
                                   uint64_t id);
void definitions_free(struct archive_reader *archive);

/* reader_model.c */
const struct metric *model_add_metric(struct trace *trace, const struct metric *metric);
/* Several archives share their equal classes and regions, as in a merged one. */
const struct trace_class *model_add_class(struct trace *trace, const struct metric *const *metrics,
                                          size_t count);
const struct trace_region *model_add_region(struct trace *trace, const char *name);
/* The first with this stored name, or NULL. */
const struct metric *model_find_metric(const struct trace *trace, const char *name);
bool model_same_meaning(const struct metric *a, const struct metric *b);
/* Whether several members have this name, and differ in unit, mode or the like. */
bool model_name_is_ambiguous(const struct trace *trace, const char *name);
/* The metric that `member` stands for where it has this origin. */
struct metric *model_metric_from(struct trace *trace, const struct metric *member,
                                 struct metric_origin origin);
/* The host that a node of the system tree is or lies in, or NULL. */
const struct definition *model_host_node(const struct definition *node);
/* Makes the runs and processes, once all definitions of an archive are read. */
void model_link(struct trace *trace);
void model_free(struct trace *trace);

/* reader_stacks.c. `context` has its parent, file and line. */
const struct trace_context *stacks_add_context(struct trace *trace,
                                               struct region_definition *region,
                                               struct trace_context context);
/* Of an InterruptGenerator; 0 if it does not go by time. */
uint64_t stacks_period_ns(const char *generator, OTF2_InterruptGeneratorMode mode, OTF2_Base base,
                          int64_t exponent, uint64_t period);
/* Sets `thread` and `is_cut`. `stack` is as the location's last sample left it. */
void stacks_take_attributes(struct trace *trace, struct trace_stack *stack,
                            const struct trace_attribute *attributes, size_t count);

/* short_threads.c. Read them once the series of all other locations have their metrics. */
int short_threads_read(struct trace *trace);
bool short_threads_have(const struct trace *trace, const struct trace_location *location);
int short_threads_replay(struct trace *trace, const struct trace_location *location,
                         const struct trace_visitor *visitor);
void short_threads_free(struct trace *trace);

/* reader_quirks.c: what a trace's writer knew, and did not store. */
bool quirks_is_peak(const struct trace *trace, const struct metric *metric, const char *source);
bool quirks_counts_from_zero(const struct trace *trace, OTF2_MetricType type);
bool quirks_counts_nanoseconds(const char *generator);
uint64_t quirks_update_ns(const char *source);
/* Whether one name means the same from both plugins. */
bool quirks_sources_agree(const char *a, const char *b);

/* metric_names.c. An unknown origin agrees with any. */
bool metric_origins_agree(const struct metric_origin *a, const struct metric_origin *b);
/*
 * Sets each `name`. Of those with one stored name, one keeps it and the others become SOURCE:NAME,
 * as within a run. The result does not depend on their order.
 */
void metric_names_assign(struct trace *trace);

/* reader_series.c */
int series_read_notes(struct trace *trace);
/* Once the notes of all archives are read. */
int series_find_metrics(struct trace *trace);
int series_bind(struct trace *trace, struct metric_definition *metric,
                const struct trace_location *location);

/*
 * pairing.c: the one rule by which a location's Enter and Leave records become nested calls. Set
 * `trace` and `visitor`, and free `open` after the last location.
 */
struct pairing {
    struct trace *trace;
    const struct trace_visitor *visitor;
    const struct trace_region **open; /* outermost first */
    size_t depth, room;
};

/* These pass balanced boundaries on to the visitor, and return what that does. */
int pairing_enter(struct pairing *pairing, const struct trace_boundary *enter);
/* It ends the calls inside its own as well. One that has no Enter is passed over. */
int pairing_leave(struct pairing *pairing, const struct trace_boundary *leave);
/* Ends the calls that are open at `time`, that of the location's last record. */
int pairing_end(struct pairing *pairing, const struct trace_location *location, uint64_t time);
