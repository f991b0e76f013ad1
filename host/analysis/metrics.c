/* Makes the metrics of all archives into those of the summary. */
#include "analysis/summary_builder.h"

#include "trace/read/metric_names.h"

/* The ranks of a job mostly have the same metrics in the same order: `hint` is where to look. */
static size_t collect(struct summary_builder *builder, const struct metric *metric, size_t hint)
{
    size_t count = builder->defined.count, index = count;
    for (size_t i = 0; i < count && index == count; i++)
        if (metrics_are_one(builder->defined.items[(hint + i) % count], metric))
            index = (hint + i) % count;
    if (index == count) {
        struct metric *added = *array_push(&builder->defined) = xcalloc(1, sizeof *added);
        added->stored_name = builder_keep(builder, metric->stored_name);
        added->description = builder_keep(builder, metric->description);
        added->unit = builder_keep(builder, metric->unit);
        added->mode = metric->mode;
    }
    struct metric *known = builder->defined.items[index];
    known->is_peak |= metric->is_peak;
    if (!known->origin.source) {
        known->origin = metric->origin;
        known->origin.source = builder_keep(builder, metric->origin.source);
    }
    return index;
}

void metrics_collect(struct summary_builder *builder, struct archive *archive)
{
    const struct trace *trace = archive->trace;
    archive->metrics = xcalloc(trace->metrics.count, sizeof *archive->metrics);
    size_t hint = 0;
    array_for_each (metric, &trace->metrics) {
        archive->metrics[(*metric)->index] = collect(builder, *metric, hint);
        hint = archive->metrics[(*metric)->index] + 1;
    }
}

static size_t list(struct summary_builder *builder, const struct metric *metric)
{
    struct summary *summary = builder->summary;
    const char *name = builder_keep(builder, metric->name);
    const struct metric_summary *known = summary_metric(summary, name);
    if (known)
        return known->definition.index;
    struct metric definition = *metric;
    definition.name = name;
    definition.index = summary->metrics.count;
    *array_push(&summary->metrics) = (struct metric_summary){
        .definition = definition,
        .name = name,                       /* OLD */
        .unit = metric->unit,               /* OLD */
        .description = metric->description, /* OLD */
        .source = "",                       /* OLD */
        .plugin = "",
        .kind = metric->mode == MODE_ABSOLUTE ? METRIC_GAUGE : METRIC_COUNTER,
        .is_peak = metric->is_peak, /* OLD */
        .figures = figures_unknown(),
    };
    return summary->metrics.count - 1;
}

void metrics_list(struct summary_builder *builder)
{
    CLEANUP(strings_free) struct strings names = {0};
    metric_names_assign(builder->defined.items, builder->defined.count, &names);
    array_for_each (metric, &builder->defined)
        (*metric)->index = list(builder, *metric);
    array_for_each (archive, &builder->archives)
        for (size_t i = 0; i < archive->metric_count; i++)
            archive->metrics[i] = builder->defined.items[archive->metrics[i]]->index;
}
