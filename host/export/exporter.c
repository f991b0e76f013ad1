#include "export/exporter.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

char *exporter_scale(const struct metric *metric)
{
    if (metric->base == 10 && metric->exponent != 0)
        return xasprintf("1e%lld", (long long)metric->exponent);
    char text[DECIMAL_SIZE];
    return xstrndup(text, decimal_double(text, metric_scale(metric, 1)) - text);
}

char *exporter_mode(const struct metric *metric)
{
    static const char *const timings[] = {[TIMING_START] = "start",
                                          [TIMING_POINT] = "point",
                                          [TIMING_LAST] = "last",
                                          [TIMING_NEXT] = "next"};
    return xasprintf("%s_%s", metric_mode_name(metric->mode), timings[metric->timing]);
}

static char *list_marks(const struct quality *quality, bool with_reasons)
{
    const struct {
        const char *name, *reason;
    } all[] = {{"invalid", quality->invalid},
               {"partial", quality->partial},
               {"estimate", quality->estimate}};
    CLEANUP(strings_free) struct strings list = {0};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (!all[i].reason)
            continue;
        AUTO_FREE char *explained = xasprintf("%s: %s", all[i].name, all[i].reason);
        strings_add(&list, with_reasons ? explained : all[i].name);
    }
    return strings_join(&list, with_reasons ? "; " : " ");
}

char *exporter_quality(const struct quality *quality)
{
    return list_marks(quality, false);
}

char *exporter_reasons(const struct quality *quality)
{
    return list_marks(quality, true);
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
    size_t size;
    struct json_writer json = {.stream = xopen_memstream(&text, &size)};
    exporter_write_attributes(&json, NULL, call);
    if (fclose(json.stream) != 0)
        out_of_memory();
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

struct export_owner exporter_series_owner(const struct trace_series *series)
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
