/* The perf events that sample stacks, with a ring on each CPU. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/memory.h"
#include "record/stacks/perf_records.h"

struct sampler_plan {
    uint64_t period_ns;
    ARRAY(pid_t) threads; /* each with all that it starts; -1 for the whole machine */
    bool begins_at_exec;
    bool shares_node; /* other ranks need locked memory too */
};

struct sampler_ring {
    int cpu;
    int fd;
    struct perf_event_mmap_page *page;
};

struct stack_sampler {
    int fd; /* readable when a ring is nearly full */
    ARRAY(int) events;
    ARRAY(struct sampler_ring) rings;
    size_t ring_size;
    int64_t clock_offset; /* of our time namespace, which perf_event ignores */
    bool is_user_only;
};

struct batch_record {
    uint64_t time; /* on the run's clock */
    struct perf_event_header *header;
};

/* Copies of records. A sample keeps only the part of the stack that the kernel filled. */
struct record_batch {
    struct batch_record *items;
    size_t count;
    size_t bytes;
    size_t sample_count;
    uint64_t dropped; /* samples that there was no room for */
};

int sampler_open(struct stack_sampler *sampler, const struct sampler_plan *plan);
/* For events that do not begin at exec. */
void sampler_enable(struct stack_sampler *sampler);
/* Moves all records until `time` to the end of `batch`, in the order of their times. */
void sampler_take(struct stack_sampler *sampler, uint64_t time, struct record_batch *batch);
void sampler_close(struct stack_sampler *sampler);

void record_batch_free(struct record_batch *batch);
