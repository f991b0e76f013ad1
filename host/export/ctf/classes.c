#include "export/ctf/classes.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/clock.h"

struct ctf_member {
    const char *name;
    enum value_type type;
};

static const struct ctf_member owner_members[] = {
    [OWNER_HOST] = {"hostname", TYPE_STRING},    [OWNER_RANK] = {"rank", TYPE_INT64},
    [OWNER_PID] = {"pid", TYPE_INT64},           [OWNER_PROCESS] = {"procname", TYPE_STRING},
    [OWNER_TID] = {"tid", TYPE_INT64},           [OWNER_THREAD] = {"thread", TYPE_STRING},
    [OWNER_LOCATION] = {"location", TYPE_INT64},
};
static const struct ctf_member sample_members[] = {
    [SAMPLE_SCOPE] = {"scope", TYPE_STRING},
    [SAMPLE_QUALITY] = {"quality", TYPE_STRING},
    [SAMPLE_RESTART] = {"restart", TYPE_UINT64},
};
static const struct ctf_member series_members[] = {
    [SERIES_FIELD] = {"field", TYPE_STRING},     [SERIES_METRIC] = {"metric", TYPE_STRING},
    [SERIES_UNIT] = {"unit", TYPE_STRING},       [SERIES_SCALE] = {"scale", TYPE_DOUBLE},
    [SERIES_MODE] = {"mode", TYPE_STRING},       [SERIES_SCOPE] = {"scope", TYPE_STRING},
    [SERIES_QUALITY] = {"quality", TYPE_STRING},
};
static const struct ctf_member call_members[] = {
    [CALL_NAME] = {"name", TYPE_STRING},
    [CALL_DEPTH] = {"depth", TYPE_UINT64},
    [CALL_QUALITY] = {"quality", TYPE_STRING},
    [CALL_ATTRIBUTES] = {"attributes", TYPE_STRING},
};

static bt_field_class *new_structure(bt_trace_class *trace, const struct ctf_member *members,
                                     size_t count)
{
    static bt_field_class *(*const create[])(bt_trace_class *) = {
        [TYPE_UINT64] = bt_field_class_integer_unsigned_create,
        [TYPE_INT64] = bt_field_class_integer_signed_create,
        [TYPE_DOUBLE] = bt_field_class_real_double_precision_create,
        [TYPE_STRING] = bt_field_class_string_create,
    };
    bt_field_class *structure = must(bt_field_class_structure_create(trace));
    for (size_t i = 0; i < count; i++) {
        bt_field_class *field = must(create[members[i].type](trace));
        must_set(bt_field_class_structure_append_member(structure, members[i].name, field));
        bt_field_class_put_ref(field);
    }
    return structure;
}

static bt_event_class *add_event(struct classes *classes, const char *name,
                                 const struct ctf_member *members, size_t count)
{
    bt_event_class *event = must(bt_event_class_create(classes->stream));
    bt_field_class *payload = new_structure(bt_trace_borrow_class(classes->trace), members, count);
    must_set(bt_event_class_set_name(event, name));
    must_set(bt_event_class_set_payload_field_class(event, payload));
    bt_field_class_put_ref(payload);
    bt_event_class_put_ref(event);
    return event;
}

/* As LTTng has it: CLOCK_MONOTONIC, with an offset to the wall time. */
static void add_clock(bt_stream_class *stream, bt_self_component *source, const struct trace *trace)
{
    bt_clock_class *clock = must(bt_clock_class_create(source));
    must_set(bt_clock_class_set_name(clock, "monotonic"));
    bt_clock_class_set_frequency(clock, NS_PER_S);
    bt_clock_class_set_origin_is_unix_epoch(clock, trace->has_wall_time);
    if (trace->has_wall_time) {
        lldiv_t offset = lldiv(trace->wall_offset, NS_PER_S);
        bool borrow = offset.rem < 0;
        bt_clock_class_set_offset(clock, offset.quot - borrow, offset.rem + borrow * NS_PER_S);
    }
    must_set(bt_stream_class_set_default_clock_class(stream, clock));
    bt_clock_class_put_ref(clock);
}

static char *identifier_of(const char *text)
{
    char *name = xasprintf("%s%s", isalpha((unsigned char)*text) ? "" : "m", text);
    for (char *at = name; *at; at++)
        if (*at & 0x80 || !isalnum((unsigned char)*at))
            *at = '_';
    return name;
}

/* "a-b" and "a.b" become a_b and a_b_2. */
static void name_fields(struct strings *fields, const struct trace *trace)
{
    array_for_each (metric, &trace->metrics) {
        AUTO_FREE char *stem = identifier_of((*metric)->name);
        AUTO_FREE char *name = xstrdup(stem);
        for (int number = 2; strings_contain(fields, name); number++) {
            free(name);
            name = xasprintf("%s_%d", stem, number);
        }
        strings_add(fields, name);
    }
}

void classes_init(struct classes *classes, bt_self_component *source, const struct trace *trace)
{
    bt_trace_class *root = must(bt_trace_class_create(source));
    classes->trace = must(bt_trace_create(root));
    must_set(bt_trace_set_environment_entry_string(classes->trace, "tracer_name", "metrihost"));
    must_set(bt_trace_set_environment_entry_integer(classes->trace, "metrihost_format", 1));

    classes->stream = must(bt_stream_class_create(root));
    add_clock(classes->stream, source, trace);
    bt_stream_class_set_supports_packets(classes->stream, BT_TRUE, BT_TRUE, BT_TRUE);
    bt_field_class *owner = new_structure(root, owner_members, COUNT_OF(owner_members));
    must_set(bt_stream_class_set_event_common_context_field_class(classes->stream, owner));
    bt_field_class_put_ref(owner);
    bt_stream_class_put_ref(classes->stream);
    bt_trace_class_put_ref(root);

    classes->series =
        add_event(classes, "metrihost:series", series_members, COUNT_OF(series_members));
    classes->enter =
        add_event(classes, "metrihost:region_begin", call_members, COUNT_OF(call_members));
    classes->leave = add_event(classes, "metrihost:region_end", call_members, CALL_DEPTH + 1);
    classes->class_count = trace->classes.count;
    classes->samples = xcalloc(trace->classes.count + 1, sizeof *classes->samples);
    name_fields(&classes->fields, trace);
}

static bool is_of(const struct trace_sample *sample, const struct sample_class *known)
{
    for (size_t i = 0; i < sample->count; i++)
        if (sample->series[i]->metric != known->metrics[i])
            return false;
    return true;
}

bt_event_class *classes_of_sample(struct classes *classes, const struct trace_sample *sample)
{
    size_t index = sample->metric_class->index;
    array_for_each (known, &classes->samples[index])
        if (is_of(sample, known))
            return known->event;

    size_t number = index + classes->samples[index].count * classes->class_count;
    struct sample_class *added = array_push(&classes->samples[index]);
    added->metrics = xcalloc(sample->count, sizeof *added->metrics);
    CLEANUP(strings_free) struct strings names = {0};
    AUTO_FREE struct ctf_member *members = xcalloc(sample->count, sizeof *members);
    for (size_t i = 0; i < sample->count; i++) {
        const struct metric *metric = added->metrics[i] = sample->series[i]->metric;
        const char *field = classes->fields.items[metric->index];
        /* Another tool's class may have one metric twice. */
        AUTO_FREE char *again = xasprintf("_%zu_%s", i, field);
        strings_add(&names, strings_contain(&names, field) ? again : field);
        members[i] = (struct ctf_member){names.items[i], metric->type};
    }
    AUTO_FREE char *name = xasprintf("metrihost:sample_%zu", number);
    bt_event_class *event = add_event(classes, name, members, sample->count);
    bt_field_class *context = new_structure(bt_trace_borrow_class(classes->trace), sample_members,
                                            COUNT_OF(sample_members));
    must_set(bt_event_class_set_specific_context_field_class(event, context));
    bt_field_class_put_ref(context);
    return added->event = event;
}

void classes_free(struct classes *classes)
{
    bt_trace_put_ref(classes->trace);
    for (size_t i = 0; i < classes->class_count; i++) {
        array_for_each (known, &classes->samples[i])
            free(known->metrics);
        free(classes->samples[i].items);
    }
    free(classes->samples);
    strings_free(&classes->fields);
    *classes = (struct classes){0};
}
