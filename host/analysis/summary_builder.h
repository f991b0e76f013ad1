/* A summary in the making: what the steps of summary_read share. */
#pragma once

#include "analysis/tally.h"
#include "model/formula.h"

struct region_thread {
    const struct trace_location *location;
    bool has_children; /* its regions cover its child processes */
};

/* One run: the only one, a rank, or a node's. */
struct part {
    size_t run;
    ARRAY(const struct trace_location *) locations;
    const char *host;
    const char *label; /* in a job: "rank 3", or the host */
    int64_t rank;      /* -1 if it is none */
    bool is_node, recovered;
    uint64_t started, ended;
    int64_t exit_status, signal;
    double pair_ns;                             /* what a region's begin and end cost */
    ARRAY(struct region_thread) region_threads; /* those that have regions */
    struct sum energy;
    double cpu_seconds, queue_seconds;
    double footprint_bytes, peak_bytes; /* at their peaks: shared pages divided, and whole */
};

struct part_list {
    struct part **items;
    size_t count;
};

/* A metric's sum over all runs so far. */
struct running_metric {
    struct sum sum;
    bool has_series;
    enum scope width; /* the widest that was met; only such series are in the grid */
    struct grid *grid;
};

struct summary_builder {
    struct summary *summary;
    const struct summary_options *options;
    struct span span;
    struct trace *trace;
    size_t *metric_of;             /* by metric.index: which of the summary's it is */
    const char **region_names;     /* by trace_region.index; pooled */
    ARRAY(struct part) parts;      /* by trace_run.index */
    ARRAY(struct part_list) hosts; /* the parts of each, in the order of their names */
    bool is_job;
    bool has_lead, has_node; /* among the runs so far: one that is no node's, and one that is */
    const char *shortfall;   /* why every total of a job is partial, or NULL */
    const char *excess;      /* why every total of a job is invalid, or NULL */

    size_t measured;                /* how many of the summary's metrics are not derived */
    struct running_metric *running; /* one for each of those */
    ARRAY(struct formula) formulas; /* one for each of the rest */
    struct strings stored_formulas;
    size_t buckets;

    double energy_step;   /* seconds between the moves of the slowest energy counter */
    size_t energy_totals; /* how many runs have one; the peak is that of the last */
    double peak_watts, peak_seconds;
    bool roles_differ; /* a domain counts in one run of a job, and not in another */
    struct call_tree *tree;
};

/* summary_builder.c */
const char *builder_keep(struct summary_builder *builder, const char *text);
void builder_problem(struct summary_builder *builder, enum metrihost_severity severity,
                     const char *source, const char *text, const char *at);
/* Takes the share of each of the two passes that is done. */
void builder_progress(const struct summary_builder *builder, double of_totals, double of_regions);
double part_seconds(const struct summary_builder *builder, const struct part *part);

/* read_definitions.c: facts, problems and metrics, from the definitions alone. */
int read_definitions(struct summary_builder *builder, const char *path);

/* totals.c: how a job's nodes and ranks compare. */
void job_finish(struct summary_builder *builder);

/* measure.c: the pass over the records. */
int measure(struct summary_builder *builder);

/* threads.c */
int threads_finish(struct summary_builder *builder);

/* derive.c */
int derive_parse(struct summary_builder *builder);
/* An unknown figure for each metric of the summary. The caller frees them. */
struct figures *derive_blank_figures(const struct summary_builder *builder);
/* Fills in those of the derived metrics. */
void derive_figures(const struct summary_builder *builder, struct figures *figures, double seconds);
void derive_metrics(struct summary_builder *builder);

/* diagnosis/. `sums` are the part's, for each measured metric. */
void ranks_take_totals(const struct summary *summary, struct part *part, const struct sum *sums);
void ranks_finish(struct summary_builder *builder);
void diagnosis_finish(struct summary_builder *builder);

/* energy.c */
void energy_finish(struct summary_builder *builder);

/* regions/. Without `figures`, a stored tree gives only its nodes and their untraced calls. */
int stored_calls_read(struct summary_builder *builder, const struct trace_location *thread,
                      bool figures);
int regions_list(struct summary_builder *builder);
int region_costs_estimate(struct summary_builder *builder);
void region_costs_list(struct summary_builder *builder);
