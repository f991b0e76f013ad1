#include "model/short_thread.h"

#include <math.h>

#include "base/stored_json.h"

void short_thread_encode(struct json_writer *json, const struct short_thread *thread,
                         const struct metric *const *metrics, size_t count)
{
    json_begin_object(json, NULL);
    json_write_integer(json, "pid", thread->pid);
    json_write_integer(json, "tid", thread->tid);
    json_write_text(json, "name", thread->name);
    json_write_integer(json, "process", thread->process);
    json_write_integer(json, "start_ns", thread->start);
    json_write_integer(json, "end_ns", thread->end);
    json_begin_array(json, "totals");
    for (size_t i = 0; i < count; i++) {
        const struct short_total *total = &thread->totals[i];
        if (!total->is_known)
            json_write_null(json, NULL);
        else if (metrics[i]->type == TYPE_DOUBLE)
            json_write_double(json, NULL, total->value.d);
        else
            json_write_integer(json, NULL, total->value.u);
    }
    json_end_array(json);
    json_end_object(json);
}

static struct short_total decode_total(struct json_object *number, enum value_type type)
{
    double real = stored_json_number(number, NULL);
    if (!isfinite(real))
        return (struct short_total){.is_known = false};
    if (type == TYPE_DOUBLE)
        return (struct short_total){.is_known = true, .value.d = real};
    return (struct short_total){.is_known = true, .value.u = stored_json_count(number, NULL)};
}

bool short_thread_decode(struct json_object *object, struct short_thread *thread,
                         const struct metric *const *metrics, size_t count)
{
    uint64_t pid = stored_json_count(object, "pid"), tid = stored_json_count(object, "tid");
    uint64_t process = stored_json_count(object, "process");
    thread->pid = (int32_t)pid;
    thread->tid = (int32_t)tid;
    thread->name = stored_json_text(object, "name");
    thread->process = (uint32_t)process;
    thread->start = stored_json_count(object, "start_ns");
    thread->end = stored_json_count(object, "end_ns");
    struct json_object *totals = stored_json_member(object, "totals");
    for (size_t i = 0; i < count; i++)
        thread->totals[i] = decode_total(stored_json_at(totals, i), metrics[i]->type);
    return thread->name && pid <= INT32_MAX && tid <= INT32_MAX && process <= UINT32_MAX &&
           thread->start <= thread->end && thread->end <= INT64_MAX &&
           stored_json_length(totals) == count;
}
