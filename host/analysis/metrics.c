/* Makes the metrics of all archives into those of the summary. */
#include "analysis/digest.h"

#include "trace/read/metric_names.h"

/* The ranks of a job mostly have the same metrics in the same order: `hint` is where to look. */
static size_t collect(struct digest *digest, const struct trace_metric *metric, size_t hint)
{
    size_t count = digest->defined.count, index = count;
    for (size_t i = 0; i < count && index == count; i++)
        if (metrics_are_one(digest->defined.items[(hint + i) % count], metric))
            index = (hint + i) % count;
    if (index == count) {
        struct trace_metric *added = *array_push(&digest->defined) = xcalloc(1, sizeof *added);
        added->stored_name = digest_keep(digest, metric->stored_name);
        added->description = digest_keep(digest, metric->description);
        added->unit = digest_keep(digest, metric->unit);
        added->mode = metric->mode;
    }
    struct trace_metric *known = digest->defined.items[index];
    known->is_peak |= metric->is_peak;
    if (!known->origin.source) {
        known->origin = metric->origin;
        known->origin.source = digest_keep(digest, metric->origin.source);
    }
    return index;
}

void metrics_collect(struct digest *digest, struct archive *archive)
{
    const struct trace *trace = archive->trace;
    archive->metrics = xcalloc(trace->metrics.count, sizeof *archive->metrics);
    size_t hint = 0;
    array_for_each (metric, &trace->metrics) {
        archive->metrics[(*metric)->index] = collect(digest, *metric, hint);
        hint = archive->metrics[(*metric)->index] + 1;
    }
}

static size_t list(struct digest *digest, const struct trace_metric *metric)
{
    struct summary *summary = digest->summary;
    const char *name = digest_keep(digest, metric->name);
    for (size_t i = 0; i < summary->metrics.count; i++)
        if (summary->metrics.items[i].name == name)
            return i;
    *array_push(&summary->metrics) = (struct metric_summary){
        .name = name,
        .unit = metric->unit,
        .description = metric->description,
        .source = "",
        .kind = metric->mode == TRACE_ABSOLUTE ? METRIC_GAUGE : METRIC_COUNTER,
        .is_peak = metric->is_peak,
        .figures = figures_unknown(),
    };
    return summary->metrics.count - 1;
}

void metrics_list(struct digest *digest)
{
    CLEANUP(strings_free) struct strings names = {0};
    metric_names_assign(digest->defined.items, digest->defined.count, &names);
    array_for_each (metric, &digest->defined)
        (*metric)->index = list(digest, *metric);
    array_for_each (archive, &digest->archives)
        for (size_t i = 0; i < archive->metric_count; i++)
            archive->metrics[i] = digest->defined.items[archive->metrics[i]]->index;
}
