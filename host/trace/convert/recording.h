/* What a journal holds: its definitions in memory, and its timed records in a spool. */
#pragma once

#include <metrihost/extension.h>

#include "model/scope.h"
#include "trace/convert/spool.h"

enum { MARK_COUNT = NOTE_INVALID + 1 };

struct recorded_metric {
    uint32_t index;
    char *name;  /* unique in the run */
    char *given; /* as its plugin named it */
    char *source;
    char *description;
    char *unit;
    SCOREP_MetricMode mode;
    SCOREP_MetricValueType value_type;
    SCOREP_MetricBase base;
    int64_t exponent;
    uint32_t traits;
    bool is_energy_total;
};

/* One metric in one stream. */
struct recorded_column {
    const struct recorded_metric *metric;
    int32_t key;
    uint64_t samples;
    uint64_t missed;
    uint64_t head_start;     /* see METRIHOST_VALUE_HEAD_START */
    char *marks[MARK_COUNT]; /* reasons, by enum note_kind; NULL where it does not apply */
    double coverage;         /* negative if unknown */
    bool is_shadowed;        /* another stream has this metric for the same thread and time */
    bool is_dead;            /* an energy domain that the total goes without */
};

struct recorded_stream {
    enum scope scope;
    pid_t pid;
    pid_t tid;
    char *name;
    uint64_t begin;
    uint64_t end; /* 0 if it never ended */
    bool thread_gone;
    size_t index;
    struct lane *lane;
    struct recorded_caller *caller; /* if its lane holds the boundaries of regions */
    size_t column_count;
    struct recorded_column columns[];
};

struct recorded_fact {
    char *key;
    char *value;
};

struct recorded_problem {
    enum metrihost_severity severity;
    char *source;
    char *text;
};

struct recording {
    struct journal_header header;
    uint64_t latest; /* no record is later */
    ARRAY(struct recorded_fact) facts;
    ARRAY(struct recorded_problem) problems;
    ARRAY(struct recorded_metric *) metrics;
    ARRAY(struct recorded_stream *) streams;
    struct spool spool;
    /* See calls.h. The first two are hash tables. */
    struct recorded_region *regions;
    struct recorded_caller *callers;
    ARRAY(struct recorded_mark) marks;
};

/* The folder takes the spool's scratch file. */
struct recording recording_in(int folder_fd);
void recording_free(struct recording *recording);

/* The value of the first fact with this key, or NULL. */
const char *recording_fact(const struct recording *recording, const char *key);

/* These copy their texts, as valid UTF-8. */
void recording_add_fact(struct recording *recording, const char *key, const char *value);
/* Replaces the value, if the key has one. */
void recording_set_fact(struct recording *recording, const char *key, const char *value);
/* A problem that is there already is not added again. */
void recording_add_problem(struct recording *recording, enum metrihost_severity severity,
                           const char *source, const char *text);
/* Finds a metric like `model`, or adds one. Its index and name are not read. */
const struct recorded_metric *recording_add_metric(struct recording *recording,
                                                   const struct recorded_metric *model);
/* The caller sets each column's metric. */
struct recorded_stream *recording_add_stream(struct recording *recording, enum scope scope,
                                             size_t column_count);
/* The first reason for a kind of mark holds. */
void recording_mark(struct recorded_column *column, enum note_kind kind, const char *reason);

/* Finds the `count` strings that follow `fixed_size` bytes. False if they are not all there. */
bool record_texts(const struct record_header *record, size_t fixed_size, char **texts,
                  size_t count);

/* The parts of a RECORD_SAMPLE. */
bool sample_is_whole(const struct record_timed *sample, size_t column_count);
const uint64_t *sample_values(const struct record_timed *sample);
uint8_t sample_flags(const struct record_timed *sample, size_t column_count, size_t column);
