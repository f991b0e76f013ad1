/* One JSON object, streamed with a line for each sample. docs/export.md explains the keys. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "output/decimal.h"
#include "output/exporter.h"
#include "output/json_values.h"

enum { EXPORT_FORMAT = 1 };

struct known_series {
    const struct trace_series *series;
    char *opening; /* of each of its samples */
};

struct json_export {
    const struct export_job *job;
    const char *separator; /* before the next item of the open array */
    bool in_regions;
    ARRAY(struct known_series) series; /* by index */
    struct strings regions;            /* their names, quoted */
    char *thread;                      /* the members that say whose the current calls are */
};

/* Takes over `value`. The caller frees the text. */
static char *text_of(struct json_object *value)
{
    char *text = xstrdup(must((void *)json_object_to_json_string_ext(
        value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)));
    json_object_put(value);
    return text;
}

static void open_array(struct json_export *out, const char *before, const char *key)
{
    fprintf(out->job->stream, "%s,\n\"%s\":[", before, key);
    out->separator = "\n";
}

static const char *next_item(struct json_export *out)
{
    const char *separator = out->separator;
    out->separator = ",\n";
    return separator;
}

static void write_item(struct json_export *out, struct json_object *item)
{
    AUTO_FREE char *text = text_of(item);
    exporter_put(out->job->stream, next_item(out), text, NULL);
}

static struct json_object *text_or_null(const char *text)
{
    return json_text(*text ? text : NULL);
}

static struct json_object *with_owner(struct json_object *object, struct export_owner owner)
{
    json_set(object, "host", text_or_null(owner.host));
    json_set(object, "rank", json_known(owner.rank));
    json_set(object, "pid", json_known(owner.pid));
    json_set(object, "process", text_or_null(owner.process));
    json_set(object, "tid", json_known(owner.tid));
    json_set(object, "thread", text_or_null(owner.thread));
    return object;
}

static struct json_object *describe_run(const struct trace_run *run)
{
    struct json_object *object = must(json_object_new_object());
    json_set(object, "host", text_or_null(run->host));
    json_set(object, "rank", json_known(trace_fact_number(run, "job.rank", -1)));
    struct json_object *command = json_set(object, "command", must(json_object_new_array()));
    array_for_each (fact, &run->facts)
        if (strcmp(fact->key, "argument") == 0)
            json_append(command, json_text(fact->value));
    json_set(object, "exit_status", json_known(trace_fact_number(run, "exit_status", -1)));
    json_set(object, "started_ns", json_whole(run->started));
    json_set(object, "ended_ns", json_whole(run->ended));
    json_set(object, "complete", must(json_object_new_boolean(exporter_run_is_complete(run))));
    return object;
}

static struct json_object *describe_series(const struct trace_series *series)
{
    static const char *const types[] = {
        [TRACE_UINT64] = "uint64", [TRACE_INT64] = "int64", [TRACE_DOUBLE] = "double"};
    const struct trace_metric *metric = series->metric;
    AUTO_FREE char *mode = exporter_mode(metric);
    struct json_object *object = must(json_object_new_object());
    json_set(object, "id", json_whole(series->index));
    json_set(object, "metric", json_text(metric->name));
    json_set(object, "unit", json_text(metric->unit));
    json_set(object, "description", text_or_null(metric->description));
    json_set(object, "source", text_or_null(series->source));
    json_set(object, "mode", json_text(mode));
    json_set(object, "type", json_text(types[metric->type]));
    json_set(object, "base", json_whole(metric->base));
    json_set(object, "exponent", json_whole(metric->exponent));
    json_set(object, "scope", json_text(trace_scope_name(series->scope)));
    with_owner(object, exporter_series_owner(series));
    json_set(object, "missed", json_whole(series->marks.missed));
    json_set(object, "coverage", json_number(series->marks.coverage));
    AUTO_FREE char *reasons = exporter_reasons(&series->marks);
    json_set(object, "quality", text_or_null(reasons));
    return object;
}

static int begin(const struct export_job *job, void **state)
{
    struct json_export *out = *state = xcalloc(1, sizeof *out);
    const struct trace *trace = job->trace;
    out->job = job;
    array_for_each (region, &trace->regions) {
        AUTO_FREE char *name = text_of(json_text((*region)->name));
        strings_add(&out->regions, name);
    }
    AUTO_FREE char *offset = text_of(trace->has_wall_time ? json_whole(trace->wall_offset) : NULL);
    fprintf(job->stream, "{\"format\":%d,\"origin_ns\":%llu,\"wall_offset_ns\":%s", EXPORT_FORMAT,
            (unsigned long long)job->origin, offset);
    open_array(out, "", "runs");
    array_for_each (run, &trace->runs)
        write_item(out, describe_run(*run));
    open_array(out, "]", "samples");
    return 0;
}

static int add_series(void *state, const struct trace_series *series, uint64_t time)
{
    struct json_export *out = state;
    while (out->series.count <= series->index)
        (void)array_push(&out->series);
    AUTO_FREE char *name = text_of(json_text(series->metric->name));
    out->series.items[series->index] = (struct known_series){
        series, xasprintf("{\"series\":%zu,\"metric\":%s", series->index, name)};
    return 0;
}

static char *put_times(char *at, const struct json_export *out, uint64_t time)
{
    at = decimal_seconds(stpcpy(at, ",\"time_s\":"), out->job->origin, time);
    return decimal_unsigned(stpcpy(at, ",\"time_ns\":"), time);
}

/* JSON has no NaN and no infinity: `value` is null for those, and `stored` a string. */
static char *put_values(char *at, const struct trace_metric *metric, union trace_value value)
{
    char *scaled = stpcpy(at, ",\"value\":");
    at = decimal_scaled(scaled, metric, value);
    if (at[-1] > '9')
        at = stpcpy(scaled, "null");
    at = stpcpy(at, ",\"stored\":");
    if (metric->type != TRACE_DOUBLE || isfinite(value.d))
        return decimal_stored(at, metric->type, value);
    return stpcpy(decimal_double(stpcpy(at, "\""), value.d), "\"");
}

static int write_sample(void *state, const struct trace_sample *sample)
{
    struct json_export *out = state;
    char numbers[6 * DECIMAL_SIZE];
    char *after_times = put_times(numbers, out, sample->time);
    for (size_t i = 0; i < sample->count; i++) {
        char *at = put_values(after_times, sample->series[i]->metric, sample->values[i]);
        strcpy(at, sample->restart ? ",\"restart\":true}" : "}");
        exporter_put(out->job->stream, next_item(out),
                     out->series.items[sample->series[i]->index].opening, numbers, NULL);
    }
    return 0;
}

/* Other tools' series are known only once their samples have come. */
static void begin_regions(struct json_export *out)
{
    if (out->in_regions)
        return;
    out->in_regions = true;
    open_array(out, "]", "series");
    array_for_each (known, &out->series)
        if (known->series)
            write_item(out, describe_series(known->series));
    open_array(out, "]", "regions");
}

/* `left` is NULL if it is unknown. */
static int write_call(struct json_export *out, const struct export_call *call, const uint64_t *left)
{
    begin_regions(out);
    if (!out->thread)
        out->thread = text_of(
            with_owner(must(json_object_new_object()), exporter_thread_owner(call->location)));
    char numbers[5 * DECIMAL_SIZE];
    char *at = stpcpy(put_times(numbers, out, call->entered), ",\"duration_ns\":");
    at = left ? decimal_unsigned(at, *left - call->entered) : stpcpy(at, "null");
    *decimal_unsigned(stpcpy(at, ",\"depth\":"), call->depth) = '\0';
    AUTO_FREE char *attributes = exporter_attributes(call);
    exporter_put(out->job->stream, next_item(out),
                 "{\"name\":", out->regions.items[call->region->index], numbers,
                 call->partial ? ",\"partial\":true" : "", ",\"attributes\":", attributes, ",",
                 out->thread + strlen("{"), NULL);
    return 0;
}

static int leave(void *state, const struct export_call *call, uint64_t time)
{
    return write_call(state, call, &time);
}

static int never_left(void *state, const struct export_call *call)
{
    return write_call(state, call, NULL);
}

static int end_location(void *state)
{
    struct json_export *out = state;
    free(out->thread);
    out->thread = NULL;
    return 0;
}

static int finish(void *state)
{
    struct json_export *out = state;
    begin_regions(out);
    fputs("]}\n", out->job->stream);
    return 0;
}

static void free_json(void *state)
{
    struct json_export *out = state;
    array_for_each (known, &out->series)
        free(known->opening);
    free(out->series.items);
    strings_free(&out->regions);
    free(out->thread);
    free(out);
}

const struct exporter json_exporter = {
    .samples_first = true,
    .begin = begin,
    .series = add_series,
    .sample = write_sample,
    .leave = leave,
    .never_left = never_left,
    .end_location = end_location,
    .finish = finish,
    .free = free_json,
};
