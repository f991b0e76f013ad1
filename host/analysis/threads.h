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
struct census {
    struct digest *digest;
    struct census_entry **threads, **processes; /* by their indexes in the trace */
    ARRAY(struct census_entry *) waiting;
};

void census_start(struct census *census, struct digest *digest, const struct trace *trace);
void census_add_thread(struct census *census, const struct trace_location *thread, uint64_t first,
                       uint64_t last);
void census_add_series(struct census *census, const struct trace_series *series, size_t metric,
                       const struct sum *sum);
/* Moves those of a run into the summary. */
void census_end_run(struct census *census, const struct part *part);
void census_free(struct census *census);
