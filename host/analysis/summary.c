#include "analysis/summary.h"

#include <errno.h>

#include "analysis/regions/call_tree.h"
#include "analysis/summary_builder.h"
#include "base/quantity.h"
#include "common/clock.h"
#include "common/fail.h"

enum {
    FORMULA_BUCKETS = 240, /* for the extremes of derived metrics, if no timelines were asked for */
    BUCKETS_A_TICK = 100,
};

int window_parse(const char *from, const char *to, struct window *window)
{
    *window = (struct window){0};
    int error = from ? parse_duration(from, &window->from) : 0;
    if (error)
        return fail_context(error, "--from");
    error = to ? parse_duration(to, &window->to) : 0;
    if (error)
        return fail_context(error, "--to");
    if (to && window->to <= window->from)
        return fail(EINVAL, "--to %s must be later than --from %s", to, from ? from : "0");
    return 0;
}

static int set_span(struct summary_builder *builder)
{
    struct summary *summary = builder->summary;
    const struct window *window = &builder->options->window;
    uint64_t length = summary->ended - summary->started;
    if (window->from && window->from >= length)
        return fail(ERANGE, "--from is after the end of the run, which took %.6g s",
                    (double)length / NS_PER_S);
    struct span *span = &builder->span;
    span->cut_from = window->from > 0;
    span->cut_to = window->to > 0 && window->to < length;
    summary->from = span->from = summary->started + window->from;
    summary->to = span->to = span->cut_to ? summary->started + window->to : summary->ended;
    summary->windowed = span->cut_from || span->cut_to;
    summary->seconds = (double)(span->to - span->from) / NS_PER_S;
    return 0;
}

/* Buckets far finer than the readings show nothing, and a short run would pay for them. */
static size_t count_buckets(const struct summary_builder *builder)
{
    const struct summary *summary = builder->summary;
    size_t buckets = builder->options->buckets;
    if (buckets == 0 && builder->formulas.count)
        buckets = FORMULA_BUCKETS;
    if (summary->windowed || summary->interval_ns <= 0)
        return buckets;
    double useful = 1 + BUCKETS_A_TICK * summary->seconds * NS_PER_S / (double)summary->interval_ns;
    return useful < (double)buckets ? (size_t)useful : buckets;
}

static int build(struct summary_builder *builder)
{
    int error = read_definitions(builder, builder->summary->path);
    if (!error)
        error = set_span(builder);
    if (error)
        return error;
    builder->measured = builder->summary->metrics.count;
    builder->running = xcalloc(builder->measured, sizeof *builder->running);
    error = derive_parse(builder);
    if (error)
        return error;
    builder->buckets = count_buckets(builder);

    error = measure(builder);
    if (!error)
        error = threads_finish(builder);
    if (error)
        return error;
    tasks_read(builder);
    if (builder->is_job)
        job_finish(builder);
    energy_finish(builder);
    derive_metrics(builder);

    if ((error = regions_list(builder)) || (error = region_costs_estimate(builder)))
        return error;
    region_costs_list(builder);
    return profile_read(builder);
}

static void builder_free(struct summary_builder *builder)
{
    array_for_each (host, &builder->hosts)
        free(host->items);
    array_for_each (part, &builder->parts) {
        free(part->locations.items);
        free(part->region_threads.items);
    }
    array_for_each (formula, &builder->formulas)
        formula_free(formula);
    for (size_t i = 0; i < builder->measured; i++)
        free(builder->running[i].grid);
    trace_close(&builder->trace);
    free(builder->hosts.items);
    free(builder->metric_of);
    free(builder->region_names);
    free(builder->parts.items);
    free(builder->formulas.items);
    free(builder->running);
    strings_free(&builder->stored_formulas);
    call_tree_free(builder->tree);
}

int summary_read(const char *path, const struct summary_options *options, struct summary **read)
{
    static const struct summary_options defaults;
    struct summary *summary = xcalloc(1, sizeof *summary);
    *summary = (struct summary){
        .complete = true,
        .exit_status = -1,
        .signal = -1,
        .interval_ns = -1,
        .longest_interval_ns = -1,
        .ticks = -1,
        .missed_ticks = -1,
        .own_cpu_ns = -1,
        .job.imbalance = NAN,
    };
    summary->path = texts_keep(&summary->texts, path);
    if (!options)
        options = &defaults;
    struct call_tree tree = {.focus = options->region};
    struct summary_builder builder = {.summary = summary, .options = options, .tree = &tree};
    int error = build(&builder);
    if (!error)
        diagnosis_finish(&builder);
    builder_free(&builder);
    if (error)
        summary_free(&summary);
    *read = summary;
    return error;
}

static void free_threads(struct thread_list *list)
{
    array_for_each (thread, list) {
        array_for_each (metric, &thread->metrics)
            timeline_free(&metric->timeline);
        free(thread->metrics.items);
    }
    free(list->items);
}

void summary_free(struct summary **address)
{
    struct summary *summary = *address;
    if (!summary)
        return;
    array_for_each (metric, &summary->metrics)
        timeline_free(&metric->timeline);
    array_for_each (region, &summary->regions) {
        free((*region)->metrics.items);
        free(*region);
    }
    profile_free(&summary->profile);
    free_threads(&summary->threads);
    free_threads(&summary->processes);
    tasks_free(&summary->tasks);
    strings_free(&summary->command);
    free(summary->facts.items);
    free(summary->problems.items);
    free(summary->metrics.items);
    free(summary->energy.domains.items);
    free(summary->regions.items);
    free(summary->job.nodes.items);
    diagnosis_free(&summary->diagnosis);
    texts_free(&summary->texts);
    free(summary);
    *address = NULL;
}

const struct metric_summary *summary_metric(const struct summary *summary, const char *name)
{
    array_for_each (metric, &summary->metrics)
        if (strcmp(metric->definition.name, name) == 0)
            return metric;
    return NULL;
}
