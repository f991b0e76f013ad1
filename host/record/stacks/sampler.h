/* The perf events that sample stacks, with a ring on each CPU. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/memory.h"
#include "record/stacks/perf_records.h"
#include "record/stacks/process_tree.h"

struct sampler_ring {
    int cpu;
    int fd;
    struct perf_event_mmap_page *page;
    uint32_t sample_count;
};

/* Set the first four, `fd` to -1, and zero the rest. */
struct stack_sampler {
    uint64_t period_ns;
    uint32_t stride; /* one in this many samples is taken; it may be changed at any time */
    bool begins_at_exec;
    bool shares_node; /* other ranks need locked memory too */

    int fd; /* readable when a ring may be nearly full */
    ARRAY(int) events;
    ARRAY(struct sampler_ring) rings;
    int64_t clock_offset; /* of our time namespace, which perf_event ignores */
    bool is_user_only;
    bool lacks_cpus; /* only those that the threads were bound to have rings */
};

struct batch_record {
    uint64_t time;      /* on the run's clock */
    uint32_t period_ns; /* that a sample stands for */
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

/* Samples the tree's threads with all that they start. A thread -1 is the whole machine. */
int sampler_open(struct stack_sampler *sampler, const struct process_tree *tree);
/* For events that do not begin at exec. */
void sampler_enable(struct stack_sampler *sampler);
/* Samples the threads on the CPUs that they have moved to. Returns how many those are, or fails. */
int sampler_follow(struct stack_sampler *sampler, const struct process_tree *tree);
/* Whether `fd` has become readable since the last call. */
bool sampler_has_woken(struct stack_sampler *sampler);
/* Moves all records until `time` to the end of `batch`, in the order of their times. */
void sampler_take(struct stack_sampler *sampler, uint64_t time, struct record_batch *batch);
void sampler_close(struct stack_sampler *sampler);

/* Has the tree's processes looked up in /proc, before they are gone. */
void record_batch_add_unseen(struct record_batch *batch, const struct process_tree *tree);
void record_batch_free(struct record_batch *batch);
