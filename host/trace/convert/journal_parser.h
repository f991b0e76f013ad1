/* What journal_read.c shares with journal_calls.c, which takes the records of regions. */
#pragma once

#include "trace/convert/calls.h"

struct metric_id {
    const struct recorded_metric *metric;
    int32_t key;
};

struct note {
    struct record_note record;
    char *reason;
};

/* What the ids in one producer's records stand for. */
struct producer {
    uint32_t id;
    ARRAY(struct metric_id) metrics;
    ARRAY(struct recorded_stream *) streams;
    ARRAY(struct note) notes;
    struct recorded_caller *caller; /* NULL unless it marks regions */
    bool broken;                    /* after one bad record, its later ids cannot be trusted */
    UT_hash_handle hh;
};

struct parser {
    struct recording *recording;
    struct producer *producers;
    struct producer *producer; /* of the block in hand */
    uint64_t block_time;
    uint64_t misplaced;
};

struct recorded_stream *parser_stream(const struct producer *producer, uint32_t id);

/* Returns 0, -EBADMSG for a malformed record, or an error of the spool. */
typedef int record_taker(struct parser *parser, const struct record_header *header);

record_taker take_caller, take_call_path, take_call_counter, take_boundary, take_call_totals,
    take_call_state, take_mark;

/* After the last block: completes the streams of a producer that marks regions. */
int parser_finish_caller(struct parser *parser, const struct producer *producer);
