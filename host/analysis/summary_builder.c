#include "analysis/summary_builder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/fail.h"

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

static void sort_locations(struct archive *archive)
{
    const struct trace *trace = archive->trace;
    /* Counted two places up, so that filling leaves each run's start in its own place. */
    size_t *starts = archive->run_starts = xcalloc(trace->runs.count + 2, sizeof *starts);
    array_for_each (location, &trace->locations)
        starts[(*location)->run->index + 2]++;
    for (size_t i = 2; i < trace->runs.count + 2; i++)
        starts[i] += starts[i - 1];
    archive->locations = xcalloc(trace->locations.count, sizeof *archive->locations);
    /* Threads last: a metric that has a wider series then needs no timeline of theirs. */
    for (int threads = 0; threads <= 1; threads++)
        array_for_each (location, &trace->locations)
            if ((*location)->is_thread == threads)
                archive->locations[starts[(*location)->run->index + 1]++] = *location;
}

int archive_open(struct summary_builder *builder, struct archive *archive)
{
    if (archive->run_starts)
        return 0;
    int error = archive->trace ? 0 : trace_open(archive->path, &archive->trace);
    if (error)
        return error;
    const struct trace *trace = archive->trace;
    if (archive->metrics &&
        (trace->metrics.count != archive->metric_count || trace->runs.count != archive->run_count))
        return fail(ESTALE, "%s changed while it was being read", archive->path);
    archive->metric_count = trace->metrics.count;
    archive->run_count = trace->runs.count;
    sort_locations(archive);
    archive->regions = xcalloc(trace->regions.count, sizeof *archive->regions);
    array_for_each (region, &trace->regions)
        archive->regions[(*region)->index] = builder_keep(builder, (*region)->name);
    return 0;
}

void builder_take_trace(struct summary_builder *builder, struct trace *trace)
{
    struct archive *archive = array_push(&builder->archives);
    archive->trace = trace;
    archive_open(builder, archive);
    builder->has_regions = trace->regions.count > 0;
    metrics_collect(builder, archive);
    metrics_list(builder);
}

void archive_close(struct archive *archive)
{
    if (!archive->trace)
        return;
    trace_close(&archive->trace);
    free(archive->locations);
    free(archive->run_starts);
    free(archive->regions);
    archive->locations = NULL;
    archive->run_starts = NULL;
    archive->regions = NULL;
}

void archive_release(struct summary_builder *builder, struct archive *archive)
{
    if (builder->archives.count > 1)
        archive_close(archive);
}

const struct trace_location *const *part_locations(const struct summary_builder *builder,
                                                   const struct part *part, size_t *count)
{
    const struct archive *archive = &builder->archives.items[part->archive];
    *count = archive->run_starts[part->run + 1] - archive->run_starts[part->run];
    return archive->locations + archive->run_starts[part->run];
}

struct series_reading {
    series_callback *add;
    uint64_t shift;
    size_t slots;
    void **states; /* by trace_series.slot */
};

static int on_sample(void *context, const struct trace_sample *sample)
{
    const struct series_reading *reading = context;
    for (size_t i = 0; i < sample->count; i++) {
        size_t slot = sample->series[i]->slot;
        if (slot < reading->slots && reading->states[slot])
            reading->add(reading->states[slot], sample->time + reading->shift, sample->values[i],
                         sample->restart);
    }
    return 0;
}

int series_read(const struct series_sink *sinks, size_t count, series_callback *add)
{
    int error = 0;
    for (size_t i = 0; i < count && !error;) {
        const struct archive *archive = sinks[i].archive;
        const struct trace_location *location = sinks[i].series->location;
        AUTO_FREE void **states = xcalloc(location->series.count, sizeof *states);
        for (; i < count && sinks[i].series->location == location; i++)
            states[sinks[i].series->slot] = sinks[i].state;
        struct series_reading reading = {add, (uint64_t)archive->shift, location->series.count,
                                         states};
        error = trace_read_some(archive->trace, &location, 1,
                                &(struct trace_visitor){.context = &reading, .sample = on_sample});
    }
    return error;
}

double part_seconds(const struct summary_builder *builder, const struct part *part)
{
    const struct span *span = &builder->span;
    return (double)(span_cut(span, part->ended) - span_cut(span, part->started)) / NS_PER_S;
}

void builder_progress(const struct summary_builder *builder, double of_totals, double of_regions)
{
    double first = builder->has_regions ? 1.0 / 3 : 1;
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
