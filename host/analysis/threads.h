/* The threads and processes of a summary. */
#pragma once

#include "analysis/digest.h"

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
struct roster {
    struct digest *digest;
    struct roster_entry **threads, **processes; /* by their indexes in the trace */
    ARRAY(struct roster_entry *) waiting;
};

void roster_start(struct roster *roster, struct digest *digest, const struct trace *trace);
void roster_add_thread(struct roster *roster, const struct trace_location *thread, uint64_t first,
                       uint64_t last);
void roster_add_series(struct roster *roster, const struct trace_series *series, size_t metric,
                       const struct sum *sum);
/* Moves those of a run into the summary. */
void roster_end_run(struct roster *roster, const struct part *part);
void roster_free(struct roster *roster);
