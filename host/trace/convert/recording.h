/* What a journal holds: its definitions in memory, and its timed records in a spool. */
#pragma once

#include "model/facts.h"
#include "model/metric.h"
#include "model/problem.h"
#include "model/quality.h"
#include "model/scope.h"
#include "model/task.h"
#include "trace/convert/spool.h"

/* The source of the problems that conversion finds. */
#define JOURNAL_SOURCE "journal"

/* One metric in one stream. */
struct recorded_column {
    const struct metric *metric;
    uint64_t samples;
    uint64_t head_start;         /* see METRIHOST_VALUE_HEAD_START */
    struct quality quality;      /* until decoder_end, only what the samples show */
    const struct quality *noted; /* what its plugin has said so far; gone after decoder_end */
    bool is_shadowed;            /* another stream has this metric for the same thread and time */
    bool is_dead;                /* an energy domain that the total goes without */
};

struct recorded_stream {
    enum scope scope;
    pid_t pid;
    pid_t tid;
    const char *name;
    uint64_t begin;
    uint64_t end; /* 0 if it never ended */
    bool thread_gone;
    bool is_of_guest; /* its producer runs inside the target */
    size_t index;
    struct lane *lane;
    struct recorded_caller *caller; /* if its lane holds the boundaries of regions */
    bool has_stacks;                /* its lane holds struct spooled_stack */
    size_t column_count;
    struct recorded_column columns[];
};

struct recording {
    struct journal_header header;
    uint64_t latest;  /* no record is later */
    bool is_snapshot; /* the run is still going, so its streams have no end yet */
    struct facts facts;
    ARRAY(struct problem) problems;
    ARRAY(struct metric *) metrics;
    ARRAY(struct recorded_stream *) streams;
    ARRAY(struct task_process) processes; /* their times count from the start, as do the next */
    ARRAY(struct task_thread) threads;
    struct spool spool;
    struct texts *texts;
    /* Hash tables: see calls.h. */
    struct recorded_region *regions;
    struct recorded_caller *callers;
    ARRAY(struct shell_mark) shell_marks;
    struct recorded_stacks *stacks; /* NULL if it has none */
};

/* The folder takes the spool's scratch file. */
struct recording recording_in(int folder_fd);
void recording_free(struct recording *recording);

/* Valid UTF-8 that lasts as long as the recording. Equal texts have one address. */
const char *recording_text(struct recording *recording, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* These copy their texts, as valid UTF-8. */
void recording_add_fact(struct recording *recording, const char *key, const char *value);
/* Replaces the value, if the key has one. */
void recording_set_fact(struct recording *recording, const char *key, const char *value);
/* A problem that is there already is not added again. */
void recording_add_problem(struct recording *recording, enum metrihost_severity severity,
                           const char *source, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* Finds the same metric, or adds it with an index and a unique name. */
const struct metric *recording_add_metric(struct recording *recording, struct metric metric);
/* The caller fills the columns. */
struct recorded_stream *recording_add_stream(struct recording *recording, enum scope scope,
                                             size_t column_count);
/* Adds a value to a stream whose one column is of doubles. */
int recording_add_sample(struct recording *recording, struct recorded_stream *stream, uint64_t time,
                         double value);

/* While it is decoded. The plugin's own reasons say more than those inferred from samples. */
struct quality column_quality(const struct recorded_column *column);

/* The parts of a RECORD_SAMPLE. */
static inline const union value *sample_values(const struct record_timed *sample)
{
    return (const union value *)(sample + 1);
}

static inline uint8_t sample_flags(const struct record_timed *sample, size_t column_count,
                                   size_t column)
{
    if (!(sample->header.flags & SAMPLE_HAS_FLAGS))
        return 0;
    return ((const uint8_t *)(sample_values(sample) + column_count))[column];
}

/* The steps from a journal to an archive, in their order. Each has a file of its own. */

/* Damage is no error: what precedes it is kept, and a problem says so. */
int journal_read(int fd, struct recording *recording);
/* Turns shell marks into callers, as if each shell had used the region library. */
int shell_marks_add_callers(struct recording *recording);
/* Adds the metric `energy`, the sum of the domains that count towards the total, if any do. */
int energy_total_add(struct recording *recording);
/* On failure, nothing of the archive is left. */
int archive_write(int folder_fd, struct recording *recording);

/*
 * energy_parts.c, for energy_total_add: sets the metrics' roles by the ranks' claims, --energy-from
 * and stand-ins. `quality` gets the marks that the total has whatever its parts show.
 */
int energy_parts_settle(struct recording *recording, struct quality *quality);
