#include "trace/convert/recording.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "trace/convert/calls.h"

struct recording recording_in(int folder_fd)
{
    return (struct recording){.spool = spool_in(folder_fd)};
}

static void free_metric(struct recorded_metric *metric)
{
    free(metric->name);
    free(metric->given);
    free(metric->source);
    free(metric->description);
    free(metric->unit);
    free(metric);
}

static void free_stream(struct recorded_stream *stream)
{
    for (size_t i = 0; i < stream->column_count; i++)
        for (size_t kind = 0; kind < MARK_COUNT; kind++)
            free(stream->columns[i].marks[kind]);
    free(stream->name);
    free(stream);
}

void recording_free(struct recording *recording)
{
    array_for_each (fact, &recording->facts) {
        free(fact->key);
        free(fact->value);
    }
    array_for_each (problem, &recording->problems) {
        free(problem->source);
        free(problem->text);
    }
    array_for_each (metric, &recording->metrics)
        free_metric(*metric);
    array_for_each (stream, &recording->streams)
        free_stream(*stream);
    free(recording->facts.items);
    free(recording->problems.items);
    free(recording->metrics.items);
    free(recording->streams.items);
    calls_free(recording);
    spool_free(&recording->spool);
}

const char *recording_fact(const struct recording *recording, const char *key)
{
    array_for_each (fact, &recording->facts)
        if (strcmp(fact->key, key) == 0)
            return fact->value;
    return NULL;
}

void recording_add_fact(struct recording *recording, const char *key, const char *value)
{
    *array_push(&recording->facts) = (struct recorded_fact){text_as_utf8(key), text_as_utf8(value)};
}

void recording_set_fact(struct recording *recording, const char *key, const char *value)
{
    array_for_each (fact, &recording->facts) {
        if (strcmp(fact->key, key) == 0) {
            free(fact->value);
            fact->value = text_as_utf8(value);
            return;
        }
    }
    recording_add_fact(recording, key, value);
}

void recording_add_problem(struct recording *recording, enum metrihost_severity severity,
                           const char *source, const char *text)
{
    /* Each of thousands of processes may have a complaint. Past this, only the worse count. */
    enum { MOST_PROBLEMS_OF_A_SEVERITY = 100 };
    struct recorded_problem added = {severity, text_as_utf8(source), text_as_utf8(text)};
    size_t alike = 0;
    bool repeated = false;
    array_for_each (problem, &recording->problems) {
        alike += problem->severity == severity;
        repeated |= problem->severity == severity && strcmp(problem->text, added.text) == 0 &&
                    strcmp(problem->source, added.source) == 0;
    }
    if (!repeated && alike < MOST_PROBLEMS_OF_A_SEVERITY) {
        *array_push(&recording->problems) = added;
        return;
    }
    free(added.source);
    free(added.text);
}

static bool same_metric(const struct recorded_metric *a, const struct recorded_metric *b)
{
    return strcmp(a->given, b->given) == 0 && strcmp(a->source, b->source) == 0 &&
           a->mode == b->mode && a->value_type == b->value_type && a->base == b->base &&
           a->exponent == b->exponent;
}

static bool name_is_taken(const struct recording *recording, const char *name)
{
    array_for_each (metric, &recording->metrics)
        if (strcmp((*metric)->name, name) == 0)
            return true;
    return false;
}

static char *unique_name(const struct recording *recording, const struct recorded_metric *metric)
{
    char *name = xstrdup(metric->given);
    if (!name_is_taken(recording, name))
        return name;
    free(name);
    name = xasprintf("%s:%s", metric->source, metric->given);
    while (name_is_taken(recording, name)) {
        AUTO_FREE char *taken = name;
        name = xasprintf("%s#%zu", taken, recording->metrics.count);
    }
    return name;
}

const struct recorded_metric *recording_add_metric(struct recording *recording,
                                                   const struct recorded_metric *model)
{
    struct recorded_metric *metric = xcalloc(1, sizeof *metric);
    *metric = *model;
    metric->name = NULL;
    metric->given = text_as_utf8(model->given);
    metric->source = text_as_utf8(model->source);
    metric->description = text_as_utf8(model->description);
    metric->unit = text_as_utf8(model->unit);
    array_for_each (known, &recording->metrics) {
        if (same_metric(*known, metric)) {
            free_metric(metric);
            return *known;
        }
    }
    metric->index = (uint32_t)recording->metrics.count;
    metric->name = unique_name(recording, metric);
    *array_push(&recording->metrics) = metric;
    return metric;
}

struct recorded_stream *recording_add_stream(struct recording *recording, enum scope scope,
                                             size_t column_count)
{
    struct recorded_stream *stream =
        xcalloc(1, sizeof *stream + column_count * sizeof *stream->columns);
    stream->scope = scope;
    stream->index = recording->streams.count;
    stream->lane = spool_new_lane(&recording->spool, stream);
    stream->column_count = column_count;
    for (size_t i = 0; i < column_count; i++)
        stream->columns[i].coverage = -1;
    *array_push(&recording->streams) = stream;
    return stream;
}

void recording_mark(struct recorded_column *column, enum note_kind kind, const char *reason)
{
    if (!column->marks[kind])
        column->marks[kind] = text_as_utf8(reason);
}

bool record_texts(const struct record_header *record, size_t fixed_size, char **texts, size_t count)
{
    char *at = (char *)record + fixed_size;
    const char *end = (const char *)record + record->size;
    for (size_t i = 0; i < count; i++) {
        char *nul = at < end ? memchr(at, '\0', (size_t)(end - at)) : NULL;
        if (!nul)
            return false;
        texts[i] = at;
        at = nul + 1;
    }
    return true;
}

bool sample_is_whole(const struct record_timed *sample, size_t column_count)
{
    size_t value_size = sizeof(uint64_t) + !!(sample->header.flags & SAMPLE_HAS_FLAGS);
    return sample->header.size >= sizeof *sample + column_count * value_size;
}

const uint64_t *sample_values(const struct record_timed *sample)
{
    return (const uint64_t *)(sample + 1);
}

uint8_t sample_flags(const struct record_timed *sample, size_t column_count, size_t column)
{
    if (!(sample->header.flags & SAMPLE_HAS_FLAGS))
        return 0;
    return ((const uint8_t *)(sample_values(sample) + column_count))[column];
}
