#include "analysis/summary_builder.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"

const char *builder_keep(struct summary_builder *builder, const char *text)
{
    return texts_keep(&builder->summary->texts, text);
}

void builder_problem(struct summary_builder *builder, enum metrihost_severity severity,
                     const char *source, const char *text, const char *at)
{
    struct problem added = {severity, builder_keep(builder, source), builder_keep(builder, text),
                            at};
    if (severity == METRIHOST_LOSS)
        builder->summary->complete = false;
    array_for_each (known, &builder->summary->problems)
        if (known->text == added.text && known->source == added.source &&
            known->severity == added.severity) {
            known->repeats += at != known->at;
            return;
        }
    *array_push(&builder->summary->problems) = added;
}

/* Metrics that share a name add up, though their scales may differ. */
static size_t list_metric(struct summary_builder *builder, const struct metric *metric)
{
    struct summary *summary = builder->summary;
    const char *name = builder_keep(builder, metric->name);
    array_for_each (known, &summary->metrics)
        if (known->definition.name == name) {
            known->definition.is_peak |= metric->is_peak;
            return known->definition.index;
        }
    struct metric definition = *metric;
    definition.index = summary->metrics.count;
    definition.name = name;
    definition.stored_name = builder_keep(builder, metric->stored_name);
    definition.description = builder_keep(builder, metric->description);
    definition.unit = builder_keep(builder, metric->unit);
    definition.origin.source = builder_keep(builder, metric->origin.source);
    *array_push(&summary->metrics) = (struct metric_summary){
        .definition = definition,
        .plugin = "",
        .kind = metric->mode == MODE_ABSOLUTE ? METRIC_GAUGE : METRIC_COUNTER,
        .figures = figures_unknown(),
    };
    return definition.index;
}

void builder_take_trace(struct summary_builder *builder, struct trace *trace)
{
    builder->trace = trace;
    builder->metric_of = xcalloc(trace->metrics.count, sizeof *builder->metric_of);
    array_for_each (metric, &trace->metrics)
        builder->metric_of[(*metric)->index] = list_metric(builder, *metric);
    builder->region_names = xcalloc(trace->regions.count, sizeof *builder->region_names);
    array_for_each (region, &trace->regions)
        builder->region_names[(*region)->index] = builder_keep(builder, (*region)->name);
    builder->locations = xcalloc(trace->runs.count, sizeof *builder->locations);
    /* Threads last: a metric that has a wider series then needs no timeline of theirs. */
    for (int threads = 0; threads <= 1; threads++)
        array_for_each (location, &trace->locations)
            if ((*location)->is_thread == threads)
                *array_push(&builder->locations[(*location)->run->index]) = *location;
}

double part_seconds(const struct summary_builder *builder, const struct part *part)
{
    const struct span *span = &builder->span;
    return (double)(span_cut(span, part->ended) - span_cut(span, part->started)) / NS_PER_S;
}

void builder_progress(const struct summary_builder *builder, double of_totals, double of_regions)
{
    double first = builder->trace->regions.count ? 1.0 / 3 : 1;
    const struct trace_progress *progress = &builder->options->progress;
    if (progress->report)
        progress->report(progress->context, first * of_totals + (1 - first) * fmin(of_regions, 1));
}

static int compare_hosts(const void *left, const void *right)
{
    const struct part *a = *(struct part *const *)left, *b = *(struct part *const *)right;
    return a->host == b->host ? (a > b) - (a < b) : strverscmp(a->host, b->host);
}

struct part **parts_by_host(const struct summary_builder *builder)
{
    struct part **parts = xcalloc(builder->parts.count + 1, sizeof *parts);
    for (size_t i = 0; i < builder->parts.count; i++)
        parts[i] = &builder->parts.items[i];
    qsort(parts, builder->parts.count, sizeof *parts, compare_hosts);
    return parts;
}

size_t parts_on_first_host(struct part *const *parts)
{
    size_t count = 0;
    while (parts[count] && parts[count]->host == parts[0]->host)
        count++;
    return count;
}
