/*
 * The journal's layout, version 1. Journals outlive releases: add record types, change none.
 *
 * A record is one of the structs below, then its tail, padded with zeros to 8 bytes. Metrics and
 * streams are numbered from 0 in the order in which their producer defines them.
 */
#pragma once

#include <stdint.h>

#define JOURNAL_MAGIC "MHJOURNL"

enum {
    JOURNAL_VERSION = 1,
    RECORD_ALIGNMENT = 8,
    RECORD_MAX_SIZE = 136 * 1024, /* holds the longest argument that exec takes */
    STREAM_MAX_METRICS = 255,     /* OTF2's limit for a class */
};

struct journal_header {
    char magic[8];
    uint32_t version;
    int32_t write_errno; /* set in place if the recorder could not append all it had */
    uint64_t time;       /* of creation; no record is earlier */
    uint64_t wall_time;  /* CLOCK_REALTIME at `time` */
};

/* Then `size` bytes, at most RECORD_MAX_SIZE, of whole records. */
struct journal_block {
    uint64_t checksum; /* of all that follows it in the block */
    uint32_t producer;
    uint32_t size;
    uint64_t time; /* of writing; no record in it is later */
};

enum record_type {
    RECORD_FACT = 1,
    RECORD_PROBLEM = 2,
    RECORD_METRIC = 3,
    RECORD_NOTE = 4,
    RECORD_STREAM = 5,
    RECORD_NAME = 6,
    RECORD_SAMPLE = 7,
    RECORD_END = 8,
};

/* RECORD_FACT is this alone. Tail: key, value. Strings in a tail each end in NUL. */
struct record_header {
    uint32_t size; /* of the whole record */
    uint16_t type;
    uint16_t flags;
};

/* Tail: source, text. */
struct record_problem {
    struct record_header header;
    uint32_t severity; /* enum metrihost_severity */
    uint32_t unused;
};

/* Tail: source, name, description, unit. */
struct record_metric {
    struct record_header header;
    int64_t exponent;
    int32_t key;     /* the plugin's id for it, by which notes name it */
    uint8_t traits;  /* METRIHOST_TRAIT_* */
    uint8_t mode;    /* this and the next two in Score-P's numbers */
    uint8_t value_type;
    uint8_t base;
};

/* The first three are those of enum metrihost_mark. */
enum note_kind { NOTE_ESTIMATE, NOTE_PARTIAL, NOTE_INVALID, NOTE_COVERAGE };

/* Holds for the metric in each of the producer's streams. Tail: reason. */
struct record_note {
    struct record_header header;
    int32_t key;
    uint32_t kind;
    double coverage;
};

enum stream_scope { SCOPE_THREAD, SCOPE_PROCESS, SCOPE_HOST, SCOPE_ONCE, SCOPE_RUN };

/* Records that share a scope and a list of metrics. Tail: a uint32_t id for each metric. */
struct record_stream {
    struct record_header header;
    uint64_t time;
    int32_t pid; /* for SCOPE_THREAD and SCOPE_PROCESS */
    int32_t tid; /* for SCOPE_THREAD */
    uint32_t scope;
    uint32_t metric_count;
};

/* Names a stream's thread or process; the last name holds. Tail: name. */
struct record_name {
    struct record_header header;
    uint32_t stream;
    uint32_t unused;
};

enum {
    SAMPLE_FIRST = 1,     /* the reading before the target ran */
    SAMPLE_LAST = 2,      /* the reading after it */
    SAMPLE_HAS_FLAGS = 4, /* after the values, one byte of METRIHOST_VALUE_* each */
    END_THREAD_GONE = 1,  /* RECORD_END: a later thread with this id is another one */
};

/* A value's flag beside MISSING: left out by choice, so not a missed reading. */
enum { VALUE_DECLINED = 0x80 };

/*
 * RECORD_SAMPLE. Tail: a uint64_t for each metric of the stream.
 * RECORD_END, with no tail: the stream is whole. Without it, its totals are partial.
 */
struct record_timed {
    struct record_header header;
    uint32_t stream;
    uint32_t missed; /* readings that failed or found no room since the record before */
    uint64_t time;
};
