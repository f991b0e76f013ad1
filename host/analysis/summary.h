/*
 * What a run or a job comes to, from one pass over its trace: the input of every report.
 * An unknown double is NaN and an unknown integer is -1. The summary owns all that it points to.
 */
#pragma once

#include "analysis/diagnosis/diagnosis.h"
#include "analysis/profile/profile.h"
#include "analysis/tasks.h"
#include "base/text.h"
#include "base/timeline.h"
#include "model/problem.h"
#include "trace/read/reader.h"

/* Nanoseconds after the run started. Zeroed, it is the whole run; a `to` of 0 is its end. */
struct window {
    uint64_t from, to;
};

/* Zeroed, it asks for totals alone. */
struct summary_options {
    struct window window;
    size_t buckets;        /* in each metric's timeline */
    size_t thread_buckets; /* in the timelines of the busiest threads */
    size_t busy_threads;   /* how many threads get them */
    struct strings derive; /* NAME=FORMULA, besides those in the trace */
    /* As for summary_region, or NULL. It then shares energy and counters with no other region. */
    const char *region;
    struct profile_options profile;
    struct trace_progress progress;
};

/* Scaled to the metric's unit. With quality.invalid all are unknown, but for the min, mean and max
 * of a counter that fell. */
struct figures {
    uint64_t samples;
    double total;  /* of a counter; of a derived metric, its formula over the totals */
    bool is_whole; /* then `whole` is the total, exactly */
    __int128 whole;
    double seconds; /* of a counter: the time that its rate is over */
    double rate;    /* per second, of a counter or of a formula that sums counters */
    /* Of a gauge's values, or a derived metric's over intervals. A peak has `max` alone. */
    double min, mean, max;
    struct quality quality;
};

/* A figure over ranks, nodes or threads. */
struct spread {
    size_t count; /* 0 if it does not apply */
    double min, mean, max, deviation;
    const char *min_at, *max_at; /* "rank 3", "node7", "thread 4711" */
};

enum metric_kind { METRIC_COUNTER, METRIC_GAUGE, METRIC_DERIVED };

struct metric_summary {
    struct metric definition; /* of a derived metric, the texts alone */
    const char *plugin;       /* "" if unknown */
    enum metric_kind kind;
    const char *formula; /* NULL unless derived */
    enum scope scope;    /* of the series that make the figures */
    enum energy_role energy;
    struct figures figures;
    struct timeline timeline;
    struct spread spread; /* in a job: of figures_value */
};

struct thread_metric {
    size_t metric; /* in summary.metrics */
    struct figures figures;
    struct timeline timeline;
};

struct thread_summary {
    int64_t pid, tid, rank;
    const char *name, *process, *host;
    uint64_t first, last; /* trace times of its records */
    ARRAY(struct thread_metric) metrics;
    const struct listed_process *listed; /* of a process, if summary.tasks has it */
    size_t location;                     /* private */
};

struct thread_list {
    struct thread_summary *items;
    size_t count;
};

struct energy_domain {
    const char *name;
    double joules, mean_watts;
    bool in_total;
    struct quality quality;
};

struct energy_summary {
    bool measured;     /* if not, nothing below is set */
    bool valid;        /* if not, quality.invalid says why and the figures are NaN */
    const char *route; /* by which RAPL was read, or NULL */
    double joules, mean_watts, peak_watts;
    double peak_seconds;  /* over which the peak is averaged */
    double delay_product; /* joules times seconds */
    struct quality quality;
    ARRAY(struct energy_domain) domains;
};

struct region_metric {
    size_t metric;        /* in summary.metrics */
    double value;         /* inclusive */
    const char *estimate; /* NULL if it was read at the boundaries */
};

/* A node of the call tree, summed over threads and ranks. */
struct region_summary {
    const char *name, *kind;
    const struct region_summary *parent;
    size_t depth; /* 0 for a root */
    uint64_t calls, untraced;
    bool open;
    double seconds, exclusive_seconds;
    double min_seconds, mean_seconds, max_seconds; /* of one call */
    double elapsed_seconds;                        /* the most that any one thread spent in it */
    double percent;                                /* elapsed_seconds, of the run */
    double overhead_seconds;
    double joules; /* NaN if unknown or invalid */
    /* How far off that can be, for want of readings at its boundaries; NaN if unknown. */
    double joules_bound;
    struct quality energy_quality;
    ARRAY(struct region_metric) metrics;
    const char *unknown;          /* why `metrics` lacks some counters that were sampled, or NULL */
    struct spread threads, ranks; /* of the seconds */
};

struct node_summary {
    const char *host;
    size_t ranks;
    double joules, mean_watts;
    struct quality quality; /* of the energy */
    double peak_bytes;      /* the sum of its ranks' footprints, each at its peak */
};

/* The rank that failed first. A launcher then ends the others, so theirs are not the cause. */
struct job_failure {
    const char *label, *host; /* NULL if none failed */
    int64_t rank;
    double seconds; /* after the job started */
};

struct job_summary {
    const char *id, *launcher; /* NULL if unknown */
    int64_t ranks;             /* that the job had; 0 if this is no job */
    size_t ranks_found;
    struct job_failure failure;
    ARRAY(struct node_summary) nodes;
    struct spread seconds; /* over ranks */
    double imbalance;      /* how far the hungriest node is above the mean: 0.1 is 10% */
    struct spread joules;  /* over nodes */
};

struct summary {
    const char *path;
    const char *creator;
    bool foreign; /* another tool wrote it */
    struct strings command;
    int64_t exit_status, signal; /* in a job, of job.failure */
    bool complete, recovered;
    uint64_t started, ended; /* trace times of the run */
    uint64_t from, to;       /* trace times of the window, within those */
    bool windowed;
    double seconds; /* from `from` to `to` */
    bool has_wall_time;
    int64_t wall_offset; /* add to a trace time for nanoseconds since 1970 */
    int64_t interval_ns, longest_interval_ns, ticks, missed_ticks, own_cpu_ns;
    uint64_t records; /* of any kind, that were read */

    /* In a job, those of its first rank and node. None that can repeat. */
    struct facts facts;
    ARRAY(struct problem) problems;
    ARRAY(struct metric_summary) metrics;
    struct thread_list threads, processes; /* the busiest first; processes have no tid */
    ptrdiff_t busy_metric;                 /* in `metrics`: what they are ranked by */
    struct task_summary tasks;
    struct energy_summary energy;
    ARRAY(struct region_summary *) regions; /* depth first */
    const char *region;                     /* of the options */
    double region_seconds;                  /* the most that one thread spent in it, by any path */
    struct job_summary job;
    struct profile profile;
    struct diagnosis diagnosis;

    struct texts *texts; /* private */
};

/* `path` is a run's folder, an anchor file, or a job's folder. `options` may be NULL. */
int summary_read(const char *path, const struct summary_options *options, struct summary **summary);
/* For CLEANUP; takes NULL. */
void summary_free(struct summary **summary);

/* These give NULL if there is none. */
const struct metric_summary *summary_metric(const struct summary *summary, const char *name);
/* The metric `energy`, or NULL. */
struct metric_summary *energy_total(const struct summary *summary);
/* The one that a ROLE_* fact names. */
const struct metric_summary *summary_role(const struct summary *summary, const char *role);
const struct thread_metric *summary_thread_metric(const struct thread_summary *thread,
                                                  size_t metric);

/*
 * Sums the regions that `name` stands for: a path from a root, "main/solve", or else every
 * outermost region of that name. The caller frees sum->metrics.items. Fails if there is none.
 * The elapsed time of several paths is known only for the region of the options.
 */
int summary_region(const struct summary *summary, const char *name, struct region_summary *sum);

/* Parses --from and --to, either of which may be NULL. */
int window_parse(const char *from, const char *to, struct window *window);
