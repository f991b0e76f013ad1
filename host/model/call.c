#include "model/call.h"

#include "base/json_writer.h"
#include "base/stored_json.h"

void stored_call_encode(struct json_writer *json, const struct stored_call *call,
                        const struct stored_counter *counters, size_t counter_count)
{
    json_write_integer(json, "id", call->id);
    if (call->parent)
        json_write_integer(json, "parent", call->parent);
    json_write_text(json, "name", call->name);
    json_write_text(json, "kind", call->kind);
    json_write_integer(json, "calls", call->calls);
    json_write_integer(json, "ns", call->ns);
    json_write_integer(json, "min_ns", call->min_ns);
    json_write_integer(json, "max_ns", call->max_ns);
    if (call->untraced)
        json_write_integer(json, "untraced", call->untraced);
    if (call->is_open)
        json_write_bool(json, "open", true);
    if (call->has_children)
        json_write_bool(json, "children", true);
    if (call->continues)
        json_write_bool(json, "continues", true);
    if (!counter_count)
        return;
    json_begin_object(json, "counters");
    for (size_t i = 0; i < counter_count; i++)
        json_write_double(json, counters[i].metric, counters[i].total);
    json_end_object(json);
}

struct stored_call stored_call_decode(struct json_object *object)
{
    return (struct stored_call){
        .id = stored_json_count(object, "id"),
        .parent = stored_json_count(object, "parent"),
        .name = stored_json_text(object, "name"),
        .kind = stored_json_text(object, "kind"),
        .calls = stored_json_count(object, "calls"),
        .ns = stored_json_count(object, "ns"),
        .min_ns = stored_json_count(object, "min_ns"),
        .max_ns = stored_json_count(object, "max_ns"),
        .untraced = stored_json_count(object, "untraced"),
        .is_open = stored_json_count(object, "open"),
        .has_children = stored_json_count(object, "children"),
        .continues = stored_json_count(object, "continues"),
    };
}

double stored_call_counter(struct json_object *object, const char *metric)
{
    return stored_json_number(stored_json_member(object, "counters"), metric);
}
