#include "export/exporter.h"

#include <math.h>
#include <stdarg.h>

#include "base/text.h"

static char *put_shifted(char *at, enum value_type type, union value value, int exponent)
{
    if (type == TYPE_DOUBLE)
        return decimal_double_times(at, value.d, exponent);
    bool negative = type == TYPE_INT64 && value.i < 0;
    return decimal_integer_times(at, negative, negative ? -value.u : value.u, exponent);
}

char *decimal_stored(char *at, enum value_type type, union value value)
{
    return put_shifted(at, type, value, 0);
}

char *decimal_scaled(char *at, const struct metric *metric, union value value)
{
    enum { MOST_SHIFT = 1000 };
    int64_t exponent = metric->exponent;
    if (exponent == 0 || (metric->base == 10 && exponent > -MOST_SHIFT && exponent < MOST_SHIFT))
        return put_shifted(at, metric->type, value, (int)exponent);
    if (metric->type != TYPE_DOUBLE && exponent > 0 && exponent < 63 &&
        value.u >> (63 - exponent) == 0)
        return decimal_unsigned(at, value.u << exponent);
    return decimal_double(at, metric_scale(metric, value_as_double(metric->type, value)));
}

static const char *scale_of(const struct metric *metric, struct texts **texts)
{
    if (metric->base == 10 && metric->exponent != 0)
        return texts_format(texts, "1e%lld", (long long)metric->exponent);
    char text[DECIMAL_SIZE];
    *decimal_double(text, metric_scale(metric, 1)) = '\0';
    return texts_keep(texts, text);
}

static void add_mark(struct export_series *series, const char *mark, const char *reason,
                     struct texts **texts)
{
    if (!reason)
        return;
    bool is_first = !*series->quality;
    series->quality = texts_format(texts, "%s%s%s", series->quality, is_first ? "" : " ", mark);
    series->reasons =
        texts_format(texts, "%s%s%s: %s", series->reasons, is_first ? "" : "; ", mark, reason);
}

/* As it is stored. JSON has no NaN and no infinity, so those are texts. */
static void write_value(struct json_writer *json, const char *key, enum value_type type,
                        union value value)
{
    if (type == TYPE_STRING) {
        json_write_text(json, key, value.s);
        return;
    }
    char text[DECIMAL_SIZE];
    char *end = decimal_stored(text, type, value);
    *end = '\0';
    if (type == TYPE_DOUBLE && !isfinite(value.d))
        json_write_text(json, key, text);
    else
        json_write_digits(json, key, text, end);
}

void exporter_write_attributes(struct json_writer *json, const char *key,
                               const struct export_call *call)
{
    json_begin_object(json, key);
    for (size_t i = 0; i < call->attribute_count; i++) {
        const struct trace_attribute *attribute = &call->attributes[i];
        write_value(json, attribute->name, attribute->type, attribute->value);
    }
    json_end_object(json);
}

char *exporter_attributes(const struct export_call *call)
{
    if (call->attribute_count == 0)
        return xstrdup("{}");
    char *text = NULL;
    struct json_writer json = {.stream = xopen_memstream(&text, NULL)};
    exporter_write_attributes(&json, NULL, call);
    fclose(json.stream);
    return text;
}

static struct export_owner owner_of(const struct trace_run *run, const char *host,
                                    const struct trace_process *process,
                                    const struct trace_location *thread)
{
    int64_t rank = facts_number(&run->facts, FACT_JOB_RANK, process ? process->mpi_rank : -1);
    return (struct export_owner){.host = host,
                                 .process = process ? process->name : "",
                                 .thread = thread ? thread->name : "",
                                 .rank = rank,
                                 .pid = process ? process->pid : -1,
                                 .tid = thread ? thread->tid : -1,
                                 .location = thread ? thread->id : 0};
}

static struct export_owner series_owner(const struct trace_series *series)
{
    struct export_owner owner =
        owner_of(series->location->run, series->host, series->process, series->thread);
    if (!series->thread)
        owner.location = series->location->id;
    if (series->part)
        owner.thread = series->part;
    if (series->scope > SCOPE_RUN)
        owner.rank = -1;
    return owner;
}

struct export_series exporter_describe(const struct trace_series *series, struct texts **texts)
{
    static const char *const timings[] = {[TIMING_START] = "start",
                                          [TIMING_POINT] = "point",
                                          [TIMING_LAST] = "last",
                                          [TIMING_NEXT] = "next"};
    const struct metric *metric = series->metric;
    struct export_series described = {
        .stored = series,
        .owner = series_owner(series),
        .scale = scale_of(metric, texts),
        .mode =
            texts_format(texts, "%s_%s", metric_mode_name(metric->mode), timings[metric->timing]),
        .quality = "",
        .reasons = "",
    };
    add_mark(&described, "invalid", series->quality.invalid, texts);
    add_mark(&described, "partial", series->quality.partial, texts);
    add_mark(&described, "estimate", series->quality.estimate, texts);
    return described;
}

struct export_owner exporter_thread_owner(const struct trace_location *thread)
{
    return owner_of(thread->run, thread->host, thread->process, thread);
}

void exporter_write_owner(struct json_writer *json, struct export_owner owner)
{
    json_write_nonempty(json, "host", owner.host);
    json_write_known(json, "rank", owner.rank);
    json_write_known(json, "pid", owner.pid);
    json_write_nonempty(json, "process", owner.process);
    json_write_known(json, "tid", owner.tid);
    json_write_nonempty(json, "thread", owner.thread);
    if (owner.location == UINT64_MAX)
        json_write_null(json, "location");
    else
        json_write_integer(json, "location", owner.location);
}

void exporter_put(FILE *stream, ...)
{
    va_list texts;
    va_start(texts, stream);
    for (const char *text; (text = va_arg(texts, const char *));)
        fputs_unlocked(text, stream);
    va_end(texts);
}
