/*
 * What the stack samples of a run or job come to. Seconds are CPU time, summed over threads, and
 * NaN where another tool sampled by something other than time. The texts are the summary's.
 */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "analysis/profile/breakdown.h"
#include "base/memory.h"

/* Zeroed, it takes all samples. The summary's window and region apply as well. */
struct profile_options {
    bool has_pid, has_rank;
    int64_t pid, rank;
    const char *function; /* whose callers, callees and lines are wanted, or NULL */
    bool by_line;         /* calls from different lines are different nodes */
    bool counters;        /* divide the counters among functions, and not only the energy */
    bool breakdown;       /* fill in profile.breakdown */
};

/* Parses --pid, or else --rank. */
int profile_choose(struct profile_options *options, bool is_rank, const char *text);

static inline bool profile_is_asked_for(const struct profile_options *options)
{
    return options->has_pid || options->has_rank || options->function;
}

/* What some samples stand for. `counts` has one for each of profile.counters, or is NULL. */
struct profile_cost {
    uint64_t samples;
    double seconds, joules;
    double *counts;
};

/* A library, an MPI call, a caller or a source line, with the samples that fell to it. */
struct profile_share {
    const char *name;
    uint64_t samples;
    double seconds;
};

/* An ARRAY, the largest first. */
struct profile_shares {
    struct profile_share *items;
    size_t count;
};

struct profile_function {
    size_t index; /* in profile.functions */
    const char *name, *symbol;
    const char *module, *module_path, *file; /* "" if unknown */
    uint32_t line;                           /* 0 if unknown */
    struct profile_cost self, total;         /* a recursive call is in `total` once */
    uint64_t self_in_mpi;                    /* of its own samples, those inside an MPI call */
    struct profile_shares callers;           /* they divide `total` */
};

/* A node of the call tree. */
struct profile_node {
    size_t index; /* in profile.nodes */
    struct profile_function *function;
    struct profile_node *parent; /* NULL for a root */
    const char *file;            /* with `line`, only if the options ask for lines */
    uint32_t line;
    size_t depth;
    struct profile_cost self, total;
};

/* A rank; or, where one run holds the whole launcher, a process that uses MPI. */
struct mpi_waiting {
    int64_t rank, pid; /* one of them is -1 */
    const char *label; /* "rank 3", "lmp 4711" */
    uint64_t samples;
    double seconds, mpi_seconds; /* all that was sampled, and the part of it inside MPI */
    struct profile_shares calls; /* "MPI_Allreduce" */
};

/* A thread of an OpenMP team. */
struct barrier_waiting {
    int64_t rank, pid, tid;
    const char *label;                 /* "thread 4712", "thread 4712 of rank 3" */
    uint64_t samples, barrier_samples; /* with those that sleeping stands for */
    double seconds;                    /* sampled, and asleep */
    double barrier_seconds;            /* spinning, and asleep */
    double asleep_seconds;             /* off the CPU while another thread of its team computed */
};

/* A counter that is divided among the samples. */
struct profile_counter {
    size_t metric;       /* in summary.metrics */
    double sum, squares; /* of its intervals */
};

/* What comes in a few bursts falls to whichever function was sampled nearby. */
static inline bool profile_counter_is_spread(const struct profile_counter *counter)
{
    return counter->sum * counter->sum > 10 * counter->squares;
}

struct profile {
    bool sampled; /* if not, nothing below is set */
    struct profile_options options;
    double period_seconds;
    struct profile_cost all;
    struct profile_cost in_mpi;  /* a part of `all` */
    uint64_t cut, without_stack; /* among all.samples */
    uint64_t lost;               /* in the whole of the chosen runs */
    bool user_only;              /* time in the kernel gave no samples */
    bool rebound;                /* a rank moved to CPUs that were sampled only from then on */
    bool is_narrowed;            /* to a process, rank or region; `idle` then does not apply */
    bool region_is_partial;      /* some of the region's calls are not in the timeline */
    double unsampled_seconds;    /* CPU time that no sample stands for; NaN if unknown */

    bool has_energy;          /* if not, all joules are NaN */
    double interval_seconds;  /* the mean length of the intervals whose energy was divided */
    struct profile_cost idle; /* the joules and counts of the time in which nothing was sampled */
    ARRAY(struct profile_counter) counters;

    ARRAY(struct profile_function *) functions; /* by self time, the largest first */
    ARRAY(struct profile_node *) nodes;         /* depth first */
    struct profile_shares modules;              /* by self time */
    struct profile_shares callees, lines;       /* of options.function */

    ARRAY(struct mpi_waiting) ranks;       /* in order; empty unless MPI was seen */
    ARRAY(struct barrier_waiting) threads; /* by rank, pid and tid */

    struct profile_breakdown breakdown;
};

/* Of all samples, from 0 to 1. */
static inline double profile_share(const struct profile *profile, uint64_t samples)
{
    return (double)samples / (double)profile->all.samples;
}

/* Half the width of the 95% interval of the share `part` / `whole`, by Agresti and Coull. */
static inline double profile_error(uint64_t part, uint64_t whole)
{
    const double z = 1.96, trials = (double)whole + z * z;
    double share = ((double)part + z * z / 2) / trials;
    return z * sqrt(share * (1 - share) / trials);
}

struct summary_builder;
/* The step of summary_read that fills it in, once the totals and the regions are known. */
int profile_read(struct summary_builder *summary);
void profile_free(struct profile *profile);
