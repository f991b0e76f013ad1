/* The threads and processes of a summary. */
#pragma once

#include "analysis/summary_builder.h"

/*
 * The sum of the widest series that were met: a metric's total is that of the run if it has one, or
 * else that of its processes, or else of its threads. Zeroed, it has met none.
 */
struct widest {
    int tier;
    struct sum sum;
};

/* From 1 up. */
int series_tier(const struct trace_series *series);
void widest_add(struct widest *widest, int tier, const struct sum *sum);

/* Gathers the threads and processes of one archive. */
struct thread_totals {
    struct summary_builder *builder;
    struct thread_totals_entry **threads, **processes; /* by their indexes in the trace */
    ARRAY(struct thread_totals_entry *) waiting;
};

void thread_totals_start(struct thread_totals *thread_totals, struct summary_builder *builder,
                         const struct trace *trace);
void thread_totals_add_thread(struct thread_totals *thread_totals,
                              const struct trace_location *thread, uint64_t first, uint64_t last);
void thread_totals_add_series(struct thread_totals *thread_totals,
                              const struct trace_series *series, size_t metric,
                              const struct sum *sum);
/* Moves those of a run into the summary. */
void thread_totals_end_run(struct thread_totals *thread_totals, const struct part *part);
void thread_totals_free(struct thread_totals *thread_totals);
