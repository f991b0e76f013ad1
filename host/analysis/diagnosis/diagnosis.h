/* Where a run's time went, how its ranks compare, and what slowed it. Unknown is NaN. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "analysis/tasks.h"

/* Seconds, summed over threads. */
struct time_split {
    double computing, kernel, queued, blocked, asleep;
};

struct rank_summary {
    int64_t rank;
    const char *label, *host;
    double seconds, cpu_seconds, queue_seconds, mpi_seconds, peak_bytes;
    int64_t exit_status, signal; /* -1 if unknown */
    bool is_outlier;             /* it computes or holds far more or less than the median rank */
};

enum finding_kind {
    FINDING_CPU_STARVED,
    FINDING_SHARED_CPU,
    FINDING_OVERSUBSCRIBED,
    FINDING_IO_WAIT,
    FINDING_PAGING,
    FINDING_SERIAL,
    FINDING_IMBALANCE,
    FINDING_BUSY_MACHINE,
    FINDING_OUTLIVED,
};

struct run_finding {
    enum finding_kind kind;
    const char *text;
    double seconds; /* of the run's elapsed time that is at stake */
};

enum { MOST_FINDINGS = 3 };

enum bound_kind { BOUND_UNKNOWN, BOUND_BY_MEMORY, BOUND_BY_BOTH, BOUND_BY_COMPUTING };

/* What holds up a program while it runs on a CPU. */
struct bound {
    enum bound_kind kind; /* if unknown, nothing else is set */
    const char *text;
    double least_share, most_share; /* of its cycles, those that waited for memory */
};

/* Of a window, only the ranks. */
struct diagnosis {
    bool has_times;
    struct time_split times;
    struct bound bound;
    ARRAY(struct rank_summary) ranks;   /* of a job, in order */
    ARRAY(struct run_finding) findings; /* the costliest first */
    double own_joules;                  /* the energy times the target's share of busy CPU time */
    double own_cpu_seconds, other_cpu_seconds; /* the target's, and that of all else but us */
};

/* "cpu-starved" */
const char *finding_kind_name(enum finding_kind kind);

/* "memory", "both" or "computing"; NULL if unknown. */
const char *bound_kind_name(enum bound_kind kind);

/* Whether others' CPU time is worth a warning. `seconds` is the run's, summed over its nodes. */
bool neighbours_matter(double own, double others, double seconds);

struct time_split thread_time_split(const struct task_thread *thread);
double time_split_sum(const struct time_split *split);
/* Whether it ran or wanted to for a fifth of a run of `seconds`. */
bool thread_is_busy(const struct task_thread *thread, double seconds);

void diagnosis_free(struct diagnosis *diagnosis);
