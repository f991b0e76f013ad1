#include "trace/convert/recording.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "trace/convert/calls.h"
#include "trace/convert/stacks.h"

struct recording recording_in(int folder_fd)
{
    return (struct recording){.spool = spool_in(folder_fd)};
}

void recording_free(struct recording *recording)
{
    array_for_each (fact, &recording->facts)
        free((char *)fact->value);
    array_free_each(&recording->metrics);
    array_free_each(&recording->streams);
    free(recording->facts.items);
    free(recording->problems.items);
    free(recording->processes.items);
    free(recording->threads.items);
    texts_free(&recording->texts);
    calls_free(recording);
    stacks_free(recording->stacks);
    spool_free(&recording->spool);
}

__attribute__((format(printf, 2, 0))) static const char *
keep_text(struct recording *recording, const char *format, va_list arguments)
{
    AUTO_FREE char *raw = xvasprintf(format, arguments);
    return texts_take(&recording->texts, text_as_utf8(raw));
}

const char *recording_text(struct recording *recording, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = keep_text(recording, format, arguments);
    va_end(arguments);
    return text;
}

/* A value has memory of its own, since a program may replace one millions of times. */
void recording_add_fact(struct recording *recording, const char *key, const char *value)
{
    *array_push(&recording->facts) =
        (struct fact){recording_text(recording, "%s", key), text_as_utf8(value)};
}

void recording_set_fact(struct recording *recording, const char *key, const char *value)
{
    array_for_each (fact, &recording->facts) {
        if (strcmp(fact->key, key) == 0) {
            free((char *)fact->value);
            fact->value = text_as_utf8(value);
            return;
        }
    }
    recording_add_fact(recording, key, value);
}

void recording_add_problem(struct recording *recording, enum metrihost_severity severity,
                           const char *source, const char *format, ...)
{
    /* Each of thousands of processes may have a complaint. Past this, only the worse count. */
    enum { MOST_PROBLEMS_OF_A_SEVERITY = 100 };
    size_t alike = 0;
    array_for_each (problem, &recording->problems)
        alike += problem->severity == severity;
    if (alike >= MOST_PROBLEMS_OF_A_SEVERITY)
        return;
    va_list arguments;
    va_start(arguments, format);
    const char *text = keep_text(recording, format, arguments);
    va_end(arguments);
    source = recording_text(recording, "%s", source);
    array_for_each (problem, &recording->problems)
        if (problem->severity == severity && problem->source == source && problem->text == text)
            return;
    *array_push(&recording->problems) =
        (struct problem){.severity = severity, .source = source, .text = text};
}

static bool name_is_taken(const struct recording *recording, const char *name)
{
    array_for_each (metric, &recording->metrics)
        if ((*metric)->name == name)
            return true;
    return false;
}

const struct metric *recording_add_metric(struct recording *recording, struct metric metric)
{
    metric.name = metric.stored_name = recording_text(recording, "%s", metric.stored_name);
    metric.origin.source = recording_text(recording, "%s", metric.origin.source);
    array_for_each (known, &recording->metrics)
        if ((*known)->stored_name == metric.stored_name &&
            (*known)->origin.source == metric.origin.source && metric_same_format(*known, &metric))
            return *known;

    metric.index = recording->metrics.count;
    metric.description = recording_text(recording, "%s", metric.description);
    metric.unit = recording_text(recording, "%s", metric.unit);
    if (name_is_taken(recording, metric.name))
        metric.name = recording_text(recording, "%s:%s", metric.origin.source, metric.name);
    while (name_is_taken(recording, metric.name))
        metric.name = recording_text(recording, "%s#%zu", metric.name, metric.index);
    struct metric *added = xcalloc(1, sizeof *added);
    *added = metric;
    return *array_push(&recording->metrics) = added;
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
    return *array_push(&recording->streams) = stream;
}

int recording_add_sample(struct recording *recording, struct recorded_stream *stream, uint64_t time,
                         double value)
{
    struct {
        struct record_timed timed;
        double value;
    } sample = {{.header = {.size = sizeof sample, .type = RECORD_SAMPLE}, .time = time}, value};
    stream->columns->samples++;
    return spool_add(&recording->spool, stream->lane, &sample.timed);
}

struct quality column_quality(const struct recorded_column *column)
{
    struct quality quality = *column->noted;
    quality_add(&quality, &column->quality);
    return quality;
}
