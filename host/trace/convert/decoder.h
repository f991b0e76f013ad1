/*
 * The one decoder of a journal's blocks, which conversion and the live line share. The target and
 * foreign plugins wrote some of the records, so nothing in them is trusted.
 */
#pragma once

#include "trace/convert/calls.h"

/*
 * A row for each type of record: its struct, how many strings follow that, and the function that
 * decodes it. The function is called only if all that is there, with the strings in decoder->texts.
 * It returns 0, -EBADMSG for a malformed record, or the error of decoder->keep.
 */
#define RECORD_KINDS(ROW)                                                                          \
    ROW(RECORD_FACT, struct record_header, 2, decode_fact)                                         \
    ROW(RECORD_PROBLEM, struct record_problem, 2, decode_problem)                                  \
    ROW(RECORD_METRIC, struct record_metric, 4, decode_metric)                                     \
    ROW(RECORD_NOTE, struct record_note, 1, decode_note)                                           \
    ROW(RECORD_STREAM, struct record_stream, 0, decode_stream)                                     \
    ROW(RECORD_NAME, struct record_name, 1, decode_name)                                           \
    ROW(RECORD_SAMPLE, struct record_timed, 0, decode_sample)                                      \
    ROW(RECORD_END, struct record_timed, 0, decode_end)                                            \
    ROW(RECORD_PROCESS, struct record_process, 2, decode_process)                                  \
    ROW(RECORD_THREAD, struct record_thread, 3, decode_thread)                                     \
    ROW(RECORD_CALLER, struct record_caller, 0, decode_caller)                                     \
    ROW(RECORD_CALL_PATH, struct record_call_path, 1, decode_call_path)                            \
    ROW(RECORD_CALL_COUNTER, struct record_call_counter, 1, decode_call_counter)                   \
    ROW(RECORD_ENTER, struct record_boundary, 0, decode_boundary)                                  \
    ROW(RECORD_LEAVE, struct record_boundary, 0, decode_boundary)                                  \
    ROW(RECORD_CALL_TOTALS, struct record_call_totals, 0, decode_call_totals)                      \
    ROW(RECORD_CALL_STATE, struct record_header, 0, decode_call_state)                             \
    ROW(RECORD_MODULE, struct record_header, 1, decode_module)                                     \
    ROW(RECORD_FUNCTION, struct record_function, 3, decode_function)                               \
    ROW(RECORD_FUNCTION_NAME, struct record_function_name, 1, decode_function_name)                \
    ROW(RECORD_CONTEXT, struct record_context, 1, decode_context)                                  \
    ROW(RECORD_STACK_THREAD, struct record_stack_thread, 2, decode_stack_thread)                   \
    ROW(RECORD_STACK_SAMPLE, struct record_stack_sample, 0, decode_stack_sample)                   \
    ROW(RECORD_STACKS_LOST, struct record_stacks_lost, 0, decode_stacks_lost)                      \
    ROW(RECORD_SHELL_MARK, struct record_shell_mark, 2, decode_shell_mark)

enum { RECORD_MOST_TEXTS = 4 };

/* What the ids in one producer's records stand for. */
struct producer {
    uint32_t id;
    ARRAY(struct recorded_column) metrics; /* each as a stream's column begins */
    ARRAY(struct recorded_stream *) streams;
    struct plugin_note *notes;      /* a hash table */
    struct recorded_caller *caller; /* NULL unless it marks regions */
    bool broken;                    /* after one bad record, its later ids cannot be trusted */
    UT_hash_handle hh;
};

/* Set the first three. */
struct decoder {
    struct recording *recording;
    /* Is given each sample and boundary whose time lies in the run. */
    int (*keep)(void *context, const struct recorded_stream *stream,
                const struct record_timed *record);
    void *context;

    struct producer *producers;
    uint64_t misplaced;        /* records whose time lies outside the run */
    struct producer *producer; /* of the block in hand */
    uint64_t block_time;
    const char *texts[RECORD_MOST_TEXTS]; /* of the record in hand; they need not be UTF-8 */
};

#define DECLARE_DECODER(type, layout, text_count, decode)                                          \
    int decode(struct decoder *decoder, const layout *record);
RECORD_KINDS(DECLARE_DECODER)

/* Records of an unknown type are passed over. A malformed one ends its producer's data. */
int decoder_take_block(struct decoder *decoder, const struct journal_block *block);
/* After the last block: gives each column the quality that column_quality gives, and frees the
 * rest. */
void decoder_end(struct decoder *decoder);

/* NULL if the producer has no such stream. */
struct recorded_stream *producer_stream(const struct producer *producer, uint32_t id);

/* decode_calls.c: whether a time from the target lies in the run. It counts the `misplaced`. */
bool decoder_admits_time(struct decoder *decoder, uint64_t time);
/* After the last block: completes the streams of the producers that mark regions. */
int decoder_finish_callers(struct decoder *decoder);
