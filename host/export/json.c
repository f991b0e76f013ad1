/* One JSON object, streamed with a line for each sample. docs/export.md explains the keys. */
#include <stdlib.h>
#include <string.h>

#include "export/exporter.h"

enum { EXPORT_FORMAT = 1 };

/* Samples are most of the output, so all that stays the same in a series is written only once. */
struct json_series {
    char *row; /* the start of a sample's object, and room for the numbers that follow */
    size_t start_size;
};

struct json_export {
    const struct export_job *job;
    struct json_writer json;
    bool in_regions;
    ARRAY(struct json_series) series; /* as job.series */
};

static void write_run(struct json_writer *json, const struct trace_run *run)
{
    json_begin_object(json, NULL);
    json_write_nonempty(json, "host", run->host);
    json_write_known(json, "rank", facts_number(&run->facts, FACT_JOB_RANK, -1));
    json_begin_array(json, "command");
    array_for_each (fact, &run->facts)
        if (strcmp(fact->key, FACT_ARGUMENT) == 0)
            json_write_text(json, NULL, fact->value);
    json_end_array(json);
    json_write_known(json, "exit_status", facts_number(&run->facts, FACT_EXIT_STATUS, -1));
    json_write_integer(json, "started_ns", run->started);
    json_write_integer(json, "ended_ns", run->ended);
    json_write_bool(json, "complete", run_is_complete(run));
    json_end_object(json);
}

static void write_series(struct json_writer *json, const struct export_series *described)
{
    static const char *const types[] = {
        [TYPE_UINT64] = "uint64", [TYPE_INT64] = "int64", [TYPE_DOUBLE] = "double"};
    const struct trace_series *series = described->stored;
    const struct metric *metric = series->metric;
    json_begin_object(json, NULL);
    json_write_integer(json, "id", series->index);
    json_write_text(json, "metric", metric->name);
    json_write_text(json, "unit", metric->unit);
    json_write_nonempty(json, "description", metric->description);
    json_write_nonempty(json, "source", series->source);
    json_write_text(json, "mode", described->mode);
    json_write_bool(json, "peak", metric->is_peak);
    json_write_text(json, "type", types[metric->type]);
    json_write_integer(json, "base", metric->base);
    json_write_integer(json, "exponent", metric->exponent);
    json_write_text(json, "scope", scope_name(series->scope));
    exporter_write_owner(json, described->owner);
    json_write_integer(json, "missed", series->quality.missed);
    json_write_double(json, "coverage", series->quality.coverage);
    json_write_nonempty(json, "quality", described->reasons);
    json_end_object(json);
}

static int begin(const struct export_job *job, void **state)
{
    struct json_export *out = *state = xcalloc(1, sizeof *out);
    const struct trace *trace = job->trace;
    out->job = job;
    out->json = (struct json_writer){.stream = job->stream, .line_depth = 2};
    struct json_writer *json = &out->json;
    json_begin_object(json, NULL);
    json_write_integer(json, "format", EXPORT_FORMAT);
    json_write_integer(json, "origin_ns", job->origin);
    if (trace->has_wall_time)
        json_write_integer(json, "wall_offset_ns", trace->wall_offset);
    else
        json_write_null(json, "wall_offset_ns");
    json_begin_array(json, "runs");
    array_for_each (run, &trace->runs)
        write_run(json, *run);
    json_end_array(json);
    json_begin_array(json, "samples");
    return 0;
}

static int add_series(void *state, const struct export_series *series, uint64_t time)
{
    struct json_export *out = state;
    struct json_series *added = array_at(&out->series, series->stored->index);
    struct json_writer json = {.stream = xopen_memstream(&added->row, &added->start_size)};
    json_begin_object(&json, NULL);
    json_write_integer(&json, "series", series->stored->index);
    json_write_text(&json, "metric", series->stored->metric->name);
    fclose(json.stream);
    added->row = xreallocarray(added->row, added->start_size + 6 * DECIMAL_SIZE, 1);
    return 0;
}

/* JSON has no NaN and no infinity: `value` is then null, and `stored` a text. */
static char *put_values(char *at, const struct metric *metric, union value value)
{
    char *scaled = stpcpy(at, ",\"value\":");
    char *end = decimal_scaled(scaled, metric, value);
    bool is_finite = end[-1] <= '9';
    at = stpcpy(is_finite ? end : stpcpy(scaled, "null"), ",\"stored\":");
    if (is_finite && metric->exponent == 0)
        return mempcpy(at, scaled, (size_t)(end - scaled));
    if (metric->type != TYPE_DOUBLE || isfinite(value.d))
        return decimal_stored(at, metric->type, value);
    return stpcpy(decimal_stored(stpcpy(at, "\""), metric->type, value), "\"");
}

static int write_sample(void *state, const struct trace_sample *sample)
{
    struct json_export *out = state;
    char times[3 * DECIMAL_SIZE];
    char *end = decimal_seconds(stpcpy(times, ",\"time_s\":"), out->job->origin, sample->time);
    end = decimal_unsigned(stpcpy(end, ",\"time_ns\":"), sample->time);
    for (size_t i = 0; i < sample->count; i++) {
        const struct json_series *series = &out->series.items[sample->series[i]->index];
        char *at = mempcpy(series->row + series->start_size, times, (size_t)(end - times));
        at = put_values(at, sample->series[i]->metric, sample->values[i]);
        at = stpcpy(at, sample->restart ? ",\"restart\":true}" : "}");
        json_write_digits(&out->json, NULL, series->row, at);
    }
    return 0;
}

/* Other tools' series are known only once their samples have come. */
static void begin_regions(struct json_export *out)
{
    if (out->in_regions)
        return;
    out->in_regions = true;
    json_end_array(&out->json);
    json_begin_array(&out->json, "series");
    array_for_each (series, &out->job->series)
        if (series->stored)
            write_series(&out->json, series);
    json_end_array(&out->json);
    json_begin_array(&out->json, "regions");
}

static int leave(void *state, const struct export_call *call, uint64_t time)
{
    struct json_export *out = state;
    struct json_writer *json = &out->json;
    begin_regions(out);
    json_begin_object(json, NULL);
    json_write_text(json, "name", call->region->name);
    char seconds[DECIMAL_SIZE];
    json_write_digits(json, "time_s", seconds,
                      decimal_seconds(seconds, out->job->origin, call->entered));
    json_write_integer(json, "time_ns", call->entered);
    if (call->ending != NEVER_ENDED)
        json_write_integer(json, "duration_ns", time - call->entered);
    else
        json_write_null(json, "duration_ns");
    if (!isnan(call->joules))
        json_write_rounded(json, "joules", call->joules);
    json_write_integer(json, "depth", call->depth);
    if (call->partial)
        json_write_bool(json, "partial", true);
    if (call->ending != ENDED_BY_LEAVE)
        json_write_bool(json, "open", true);
    exporter_write_attributes(json, "attributes", call);
    exporter_write_owner(json, *call->owner);
    json_end_object(json);
    return 0;
}

static int finish(void *state)
{
    struct json_export *out = state;
    begin_regions(out);
    json_end_array(&out->json);
    json_end_object(&out->json);
    return 0;
}

static void free_json(void *state)
{
    struct json_export *out = state;
    array_for_each (series, &out->series)
        free(series->row);
    free(out->series.items);
    free(out);
}

const struct exporter json_exporter = {
    .samples_first = true,
    .begin = begin,
    .series = add_series,
    .sample = write_sample,
    .leave = leave,
    .finish = finish,
    .free = free_json,
};
