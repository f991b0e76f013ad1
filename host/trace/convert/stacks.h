/*
 * The call stacks of a recording. OTF2 needs two files for each location, so threads share a few
 * streams: each keeps to one, and takes it over from a thread that has fallen silent.
 */
#pragma once

#include "base/hash.h"
#include "trace/convert/recording.h"

struct recorded_function {
    struct function_key {
        const char *name, *symbol, *module, *file;
        uint32_t line;
        uint32_t unnamed_id; /* keeps those apart that may yet get different names */
    } key;
    const char *later_name; /* or NULL */
    uint32_t index;
    UT_hash_handle hh;
};

struct recorded_context {
    struct context_key {
        const struct recorded_context *parent; /* NULL for the outermost */
        const struct recorded_function *function;
        const char *file; /* NULL without a line */
        uint64_t line;
    } key;
    uint32_t index, depth;
    UT_hash_handle hh;
};

struct recorded_thread {
    uint64_t key; /* its pid and tid */
    struct recorded_stream *stream;
    const char *name, *process; /* NULL once a sample has them */
    UT_hash_handle hh;
};

/* What a stream's lane holds for each sample. It begins as a record_timed does. */
struct spooled_stack {
    struct record_header header;
    int32_t pid, tid;
    uint64_t time;
    const struct recorded_context *context;
    uint32_t period_ns;
    uint32_t names; /* from 1 in recorded_stacks.names, if the thread has new ones */
};

struct thread_names {
    const char *thread, *process;
};

struct recorded_stacks {
    uint32_t producer;
    /* By the producer's ids, less one. */
    ARRAY(const char *) module_ids;
    ARRAY(struct recorded_function *) function_ids;
    ARRAY(const struct recorded_context *) context_ids;
    /* Hash tables, in the order of their indexes. */
    struct recorded_function *functions;
    struct recorded_context *contexts;
    struct recorded_thread *threads;
    ARRAY(struct thread_names) names;
    ARRAY(struct recorded_stream *) streams;
    const struct recorded_function *kernel; /* NULL until a sample falls there */
    uint64_t lost;
};

/* Takes NULL. */
void stacks_free(struct recorded_stacks *stacks);
