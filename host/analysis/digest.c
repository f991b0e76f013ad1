#include "analysis/digest.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/fail.h"

const char *digest_keep(struct digest *digest, const char *text)
{
    return texts_keep(&digest->summary->texts, text);
}

void digest_problem(struct digest *digest, const char *severity, const char *source,
                    const char *text, const char *at)
{
    struct problem added = {digest_keep(digest, severity), digest_keep(digest, source),
                            digest_keep(digest, text), at};
    if (strcmp(severity, "loss") == 0)
        digest->summary->complete = false;
    array_for_each (known, &digest->summary->problems)
        if (known->text == added.text && known->source == added.source &&
            known->severity == added.severity) {
            known->repeats += at != known->at;
            return;
        }
    *array_push(&digest->summary->problems) = added;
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

int archive_open(struct digest *digest, struct archive *archive)
{
    if (archive->trace)
        return 0;
    int error = trace_open(archive->path, &archive->trace);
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
        archive->regions[(*region)->index] = digest_keep(digest, (*region)->name);
    return 0;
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

void archive_release(struct digest *digest, struct archive *archive)
{
    if (digest->archives.count > 1)
        archive_close(archive);
}

const struct trace_location *const *part_locations(const struct digest *digest,
                                                   const struct part *part, size_t *count)
{
    const struct archive *archive = &digest->archives.items[part->archive];
    *count = archive->run_starts[part->run + 1] - archive->run_starts[part->run];
    return archive->locations + archive->run_starts[part->run];
}

double part_seconds(const struct digest *digest, const struct part *part)
{
    const struct span *span = &digest->span;
    return (double)(span_cut(span, part->ended) - span_cut(span, part->started)) / NS_PER_S;
}

void digest_progress(const struct digest *digest, enum stage stage, double done)
{
    double first = digest->has_regions ? 1.0 / 3 : 1;
    done = stage == STAGE_TOTALS ? first * done : first + (1 - first) * fmin(done, 1);
    const struct trace_progress *progress = &digest->options->progress;
    if (progress->report)
        progress->report(progress->context, done);
}

static int compare_hosts(const void *left, const void *right)
{
    const struct part *a = *(struct part *const *)left, *b = *(struct part *const *)right;
    return a->host == b->host ? (a > b) - (a < b) : strverscmp(a->host, b->host);
}

struct part **parts_by_host(const struct digest *digest)
{
    struct part **parts = xcalloc(digest->parts.count + 1, sizeof *parts);
    for (size_t i = 0; i < digest->parts.count; i++)
        parts[i] = &digest->parts.items[i];
    qsort(parts, digest->parts.count, sizeof *parts, compare_hosts);
    return parts;
}

size_t parts_on_first_host(struct part *const *parts)
{
    size_t count = 0;
    while (parts[count] && parts[count]->host == parts[0]->host)
        count++;
    return count;
}
