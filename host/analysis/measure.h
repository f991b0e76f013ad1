/* What the pass over the records, in measure.c, hands each series to. */
#pragma once

#include "analysis/summary_builder.h"

/* totals.c. `sums` are those of one run, one for each measured metric. */
void totals_add_run(struct summary_builder *builder, struct part *part, struct sum *sums);
void totals_finish(struct summary_builder *builder);

/* energy.c: gathers the domains of one run. Zeroed, it has seen no series. */
struct run_energy {
    ARRAY(struct power) domains;
    struct power total;
    double coarsest; /* the longest step, in seconds, that shows in the total */
    double joules;   /* in the span; NaN unless all are known */
    const char *estimate;
};

void run_energy_add(struct run_energy *run, const struct tally *tally, const struct sum *sum);
/* In a window, makes the total among `sums` that of the domains. Leaves `run` zeroed. */
void run_energy_finish(struct run_energy *run, struct summary_builder *builder, struct sum *sums);
/* Marks joules that a plugin inside the target stopped reading while the node's ranks went on. */
void energy_mark_early_ends(const struct summary_builder *builder, const struct part *part,
                            struct sum *sums);

/* threads.c: gathers the threads and processes of each run. */
struct thread_totals {
    struct summary_builder *builder;
    struct thread_entry **threads, **processes; /* by their indexes in the trace */
    ARRAY(struct thread_entry *) waiting;
};

void thread_totals_start(struct thread_totals *totals, struct summary_builder *builder);
void thread_totals_add_thread(struct thread_totals *totals, const struct trace_location *thread,
                              uint64_t first, uint64_t last);
void thread_totals_add_series(struct thread_totals *totals, const struct trace_series *series,
                              size_t metric, const struct sum *sum);
/* Moves those of a run into the summary. */
void thread_totals_end_run(struct thread_totals *totals, const struct part *part);
void thread_totals_free(struct thread_totals *totals);
