/* Derived metrics as series of an export. */
#include <stdlib.h>
#include <sys/param.h>

#include "export/export_internal.h"

enum { MOST_INTERVALS = 4096 };

/* None is shorter than the sampling interval. */
static size_t count_intervals(const struct trace_run *run, struct window window)
{
    uint64_t length = run->ended - run->started;
    uint64_t to = window.to ? MIN(window.to, length) : length;
    int64_t interval = MAX(facts_number(&run->facts, FACT_INTERVAL_NS, 1), 1);
    uint64_t count = to > window.from ? (to - window.from) / (uint64_t)interval : 0;
    return MAX(MIN(count, MOST_INTERVALS), 1);
}

static void add_series(struct export_derived *derived, struct trace *trace,
                       const struct metric_summary *metric)
{
    const struct trace_run *run = trace->runs.items[0];
    bool is_job = trace->runs.count > 1;
    struct derived_series *added = &derived->items[derived->count];
    added->timeline = &metric->timeline;
    added->metric_class = trace_add_class(trace, &(struct metric){
                                                     .name = metric->definition.name,
                                                     .stored_name = metric->definition.name,
                                                     .description = metric->formula,
                                                     .unit = metric->definition.unit,
                                                     .mode = MODE_ABSOLUTE,
                                                     .timing = TIMING_NEXT,
                                                     .type = TYPE_DOUBLE,
                                                     .base = 10,
                                                 });
    added->location = (struct trace_location){
        .index = trace->locations.count + derived->count++, .id = UINT64_MAX, .run = run};
    added->series = (struct trace_series){
        .metric = added->metric_class->metrics.items[0],
        .location = &added->location,
        .scope = is_job ? SCOPE_ONCE : SCOPE_RUN,
        .host = is_job ? "" : run->host,
        .source = "derive",
        .quality = metric->figures.quality,
    };
    if (!added->series.quality.estimate)
        added->series.quality.estimate = "the edges of its intervals lie between readings";
}

int export_derived_read(struct export_derived *derived, struct trace *trace, const char *path,
                        struct summary_options options)
{
    bool has_formulas = options.derive.count > 0;
    array_for_each (run, &trace->runs)
        has_formulas |= facts_text(&(*run)->facts, FACT_FORMULA) != NULL;
    if (!has_formulas)
        return 0;
    /* In a job the last run is a rank. */
    options.buckets = count_intervals(*array_last(&trace->runs), options.window);
    int error = summary_read(path, &options, &derived->summary);
    if (error)
        return error;
    derived->items = xcalloc(derived->summary->metrics.count, sizeof *derived->items);
    array_for_each (metric, &derived->summary->metrics)
        if (metric->kind == METRIC_DERIVED)
            add_series(derived, trace, metric);
    return 0;
}

void export_derived_free(struct export_derived *derived)
{
    summary_free(&derived->summary);
    free(derived->items);
}
