/* Turns the sampler's records into the journal's. One thread at a time. */
#pragma once

#include "record/stacks/sampled.h"
#include "record/stacks/sampler.h"

struct stack_profiler {
    struct channel *channel;
    struct code_table code;
    struct sampled_tasks tasks;
    struct known_context *contexts;
    uint32_t context_count;
};

void profiler_init(struct stack_profiler *profiler, struct channel *channel,
                   struct symbols_process *symbols, enum lines_effort leaf_lines);
void profiler_take(struct stack_profiler *profiler, const struct record_batch *batch);
/* Writes the last names from perf maps, and frees all. */
void profiler_end(struct stack_profiler *profiler);
