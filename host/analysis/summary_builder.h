/* A summary in the making: what the steps of summary_read share. */
#pragma once

#include "analysis/tally.h"
#include "model/formula.h"

struct archive {
    const char *path;
    struct trace *trace; /* NULL while it is closed */
    int64_t shift;       /* puts its times on the summary's clock */
    size_t metric_count, run_count;
    size_t *metrics;      /* by metric.index: which of the summary's it is */
    const char **regions; /* by trace_region.index: its name, pooled; while it is open */
    /* The locations sorted by run, and where each run's begin; while it is open. */
    const struct trace_location **locations;
    size_t *run_starts;
};

struct region_thread {
    size_t location;
    bool has_children; /* its regions cover its child processes */
};

/* One run: the only one, a rank, or a node's. */
struct part {
    size_t archive, run;
    const char *host;
    const char *label, *job; /* in a job: "rank 3" or the host, and the job's id */
    int64_t rank;            /* -1 if it is none */
    bool is_node, needs_node, recovered;
    uint64_t started, ended;
    int64_t exit_status, signal;
    double pair_ns;                             /* what a region's begin and end cost */
    ARRAY(struct region_thread) region_threads; /* those that have regions */
    struct figures energy;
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
    ARRAY(struct archive) archives;
    ARRAY(struct part) parts;
    bool is_job, has_regions;
    bool has_lead, has_node; /* among the runs so far: one that is no node's, and one that is */
    const char *shortfall;   /* why every total of a job is partial, or NULL */
    const char *excess;      /* why every total of a job is invalid, or NULL */

    ARRAY(struct metric *) defined; /* by any archive; from metrics_collect */
    size_t measured;                /* how many of the summary's metrics are not derived */
    struct running_metric *running; /* one for each of those */
    ARRAY(struct formula) formulas; /* one for each of the rest */
    struct strings stored_formulas;
    size_t buckets;

    double energy_step;   /* seconds between the moves of the slowest energy counter */
    size_t energy_totals; /* how many runs have one; the peak is that of the last */
    double peak_watts, peak_seconds;
    struct call_tree *tree;
};

/* texts.c: a pool that keeps each text once, so that equal ones have one address. NULL stays NULL.
 */
const char *texts_keep(struct texts **pool, const char *text);
const char *texts_format(struct texts **pool, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void texts_free(struct texts **pool);

/* summary_builder.c */
const char *builder_keep(struct summary_builder *builder, const char *text);
void builder_problem(struct summary_builder *builder, enum metrihost_severity severity,
                     const char *source, const char *text, const char *at);
/* Takes the share of each of the two passes that is done. */
void builder_progress(const struct summary_builder *builder, double of_totals, double of_regions);
/* The builder closes it. Lists its metrics. */
void builder_take_trace(struct summary_builder *builder, struct trace *trace);
/* Opens an archive, unless it is open. */
int archive_open(struct summary_builder *builder, struct archive *archive);
/* The only archive of a summary stays open. */
void archive_release(struct summary_builder *builder, struct archive *archive);
void archive_close(struct archive *archive);
/* The locations of a part whose archive is open. */
const struct trace_location *const *part_locations(const struct summary_builder *builder,
                                                   const struct part *part, size_t *count);
/* Where the values of one series of an open archive go. */
struct series_sink {
    const struct archive *archive;
    const struct trace_series *series;
    void *state;
};
typedef void series_callback(void *state, uint64_t time, union value value, bool restart);
/* Gives times on the summary's clock. Neighbours on one location are read in one pass. */
int series_read(const struct series_sink *sinks, size_t count, series_callback *add);
double part_seconds(const struct summary_builder *builder, const struct part *part);
/* Sorted by host, and ended by NULL. The caller frees the array. */
struct part **parts_by_host(const struct summary_builder *builder);
size_t parts_on_first_host(struct part *const *parts);

/* read_definitions.c: facts, problems and metrics, from the definitions alone. */
int read_definitions(struct summary_builder *builder, const char *path);

/* metrics.c. Names are known only once all archives have been seen; so is archive.metrics. */
void metrics_collect(struct summary_builder *builder, struct archive *archive);
void metrics_list(struct summary_builder *builder);

/* job.c */
void job_check(struct summary_builder *builder);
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

/* energy.c */
void energy_finish(struct summary_builder *builder);

/* regions/. Without `figures`, a stored tree gives only its nodes and how many calls are untraced.
 */
int stored_calls_read(struct summary_builder *builder, const struct trace_location *thread,
                      bool figures);
int regions_list(struct summary_builder *builder);
int region_costs_estimate(struct summary_builder *builder);
void region_costs_list(struct summary_builder *builder);
