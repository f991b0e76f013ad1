/* A stream for each location, with an event for each sample and each boundary of a region. */
#include <errno.h>
#include <stdlib.h>

#include "common/fail.h"
#include "export/ctf/classes.h"
#include "export/ctf/sink.h"
#include "export/exporter.h"

/* Readers seek by packet, and the writer keeps a whole one mapped. */
enum { EVENTS_IN_PACKET = 4096 };

/* A stream is a file. So a short thread goes on in one that has ended before it began. */
enum { MOST_SHARED_STREAMS = 64 };

struct ctf_stream {
    bt_stream *stream; /* NULL until it has an event */
    bt_packet *packet;
    size_t events; /* in the packet */
    uint64_t time; /* of the last one */
    bool is_shared;
};

struct ctf {
    const struct export_job *job;
    struct sink sink;
    struct classes classes;
    bool has_streams;

    struct ctf_stream out; /* of the current location */
    struct ctf_stream shared[MOST_SHARED_STREAMS];
    size_t shared_count;
};

static bt_field *member(bt_field *structure, size_t index)
{
    return bt_field_structure_borrow_member_field_by_index(structure, index);
}

static void set_text(bt_field *structure, size_t index, const char *text)
{
    must_set(bt_field_string_set_value(member(structure, index), text));
}

static void set_number(bt_field *structure, size_t index, enum value_type type, union value value)
{
    if (type == TYPE_DOUBLE)
        bt_field_real_double_precision_set_value(member(structure, index), value.d);
    else if (type == TYPE_INT64)
        bt_field_integer_signed_set_value(member(structure, index), value.i);
    else
        bt_field_integer_unsigned_set_value(member(structure, index), value.u);
}

static int begin_stream(struct ctf *ctf, size_t number)
{
    AUTO_FREE char *name = xasprintf("location-%zu", number);
    ctf->out.stream = must(bt_stream_create(ctf->classes.stream, ctf->classes.trace));
    ctf->has_streams = true;
    must_set(bt_stream_set_name(ctf->out.stream, name));
    return sink_put(&ctf->sink,
                    bt_message_stream_beginning_create(ctf->sink.iterator, ctf->out.stream));
}

static int end_packet(struct ctf *ctf)
{
    if (!ctf->out.packet)
        return 0;
    bt_message *end = bt_message_packet_end_create_with_default_clock_snapshot(
        ctf->sink.iterator, ctf->out.packet, ctf->out.time);
    BT_PACKET_PUT_REF_AND_RESET(ctf->out.packet);
    return sink_put(&ctf->sink, end);
}

static int end_stream(struct ctf *ctf)
{
    int error = end_packet(ctf);
    if (!error && ctf->out.stream)
        error =
            sink_put(&ctf->sink, bt_message_stream_end_create(ctf->sink.iterator, ctf->out.stream));
    BT_STREAM_PUT_REF_AND_RESET(ctf->out.stream);
    ctf->out.is_shared = false;
    return error;
}

static int choose_stream(struct ctf *ctf, const struct trace_location *location, uint64_t time)
{
    ctf->out.is_shared = location->process && location->is_thread && location->records <= 2;
    for (size_t i = 0; ctf->out.is_shared && i < ctf->shared_count; i++) {
        if (ctf->shared[i].time <= time) {
            ctf->out = ctf->shared[i];
            ctf->shared[i] = ctf->shared[--ctf->shared_count];
            return 0;
        }
    }
    return begin_stream(ctf, location->index);
}

static int end_location(void *state)
{
    struct ctf *ctf = state;
    if (!ctf->out.is_shared || ctf->shared_count == MOST_SHARED_STREAMS)
        return end_stream(ctf);
    ctf->shared[ctf->shared_count++] = ctf->out;
    ctf->out = (struct ctf_stream){0};
    return 0;
}

/* Gets a stream and a packet ready for one more event. */
static int make_room(struct ctf *ctf, const struct trace_location *location, uint64_t time)
{
    int64_t wall;
    if (time >= INT64_MAX || __builtin_add_overflow(time, ctf->job->trace->wall_offset, &wall))
        return fail(ERANGE, "the trace has a time beyond what CTF can hold");
    int error = ctf->out.stream ? 0 : choose_stream(ctf, location, time);
    if (!error && ctf->out.events == EVENTS_IN_PACKET)
        error = end_packet(ctf);
    if (!error && !ctf->out.packet) {
        ctf->out.packet = must(bt_packet_create(ctf->out.stream));
        ctf->out.events = 0;
        error = sink_put(&ctf->sink, bt_message_packet_beginning_create_with_default_clock_snapshot(
                                         ctf->sink.iterator, ctf->out.packet, time));
    }
    ctf->out.events++;
    ctf->out.time = time;
    return error;
}

/* Follows make_room. */
static bt_message *new_event(struct ctf *ctf, const struct export_owner *owner,
                             const bt_event_class *kind, bt_field **payload)
{
    bt_message *message = must(bt_message_event_create_with_packet_and_default_clock_snapshot(
        ctf->sink.iterator, kind, ctf->out.packet, ctf->out.time));
    bt_event *event = bt_message_event_borrow_event(message);
    bt_field *context = bt_event_borrow_common_context_field(event);
    set_text(context, OWNER_HOST, owner->host);
    bt_field_integer_signed_set_value(member(context, OWNER_RANK), owner->rank);
    bt_field_integer_signed_set_value(member(context, OWNER_PID), owner->pid);
    set_text(context, OWNER_PROCESS, owner->process);
    bt_field_integer_signed_set_value(member(context, OWNER_TID), owner->tid);
    set_text(context, OWNER_THREAD, owner->thread);
    bt_field_integer_signed_set_value(member(context, OWNER_LOCATION), (int64_t)owner->location);
    *payload = bt_event_borrow_payload_field(event);
    return message;
}

static int describe_series(void *state, const struct export_series *described, uint64_t time)
{
    struct ctf *ctf = state;
    const struct trace_series *series = described->stored;
    int error = make_room(ctf, series->location, time);
    if (error)
        return error;
    const struct metric *metric = series->metric;
    bt_field *payload;
    bt_message *message = new_event(ctf, &described->owner, ctf->classes.series, &payload);
    set_text(payload, SERIES_FIELD, ctf->classes.fields.items[metric->index]);
    set_text(payload, SERIES_METRIC, metric->name);
    set_text(payload, SERIES_UNIT, metric->unit);
    bt_field_real_double_precision_set_value(member(payload, SERIES_SCALE),
                                             metric_scale(metric, 1));
    set_text(payload, SERIES_MODE, described->mode);
    set_text(payload, SERIES_SCOPE, scope_name(series->scope));
    set_text(payload, SERIES_QUALITY, described->reasons);
    return sink_put(&ctf->sink, message);
}

/* Each event warns of its worst value, since a reader may begin in the middle. */
static const char *worst_quality(const struct trace_sample *sample)
{
    bool partial = false, estimate = false;
    for (size_t i = 0; i < sample->count; i++) {
        const struct quality *quality = &sample->series[i]->quality;
        if (quality->invalid)
            return "invalid";
        estimate |= quality->estimate != NULL;
        partial |= quality->partial != NULL;
    }
    return partial ? "partial" : estimate ? "estimate" : "";
}

static int write_sample(void *state, const struct trace_sample *sample)
{
    struct ctf *ctf = state;
    int error = make_room(ctf, sample->location, sample->time);
    if (error)
        return error;
    bt_field *payload;
    bt_message *message = new_event(ctf, &ctf->job->series.items[sample->series[0]->index].owner,
                                    classes_of_sample(&ctf->classes, sample), &payload);
    for (size_t i = 0; i < sample->count; i++)
        set_number(payload, i, sample->series[i]->metric->type, sample->values[i]);
    bt_field *context =
        bt_event_borrow_specific_context_field(bt_message_event_borrow_event(message));
    set_text(context, SAMPLE_SCOPE, scope_name(sample->series[0]->scope));
    set_text(context, SAMPLE_QUALITY, worst_quality(sample));
    bt_field_integer_unsigned_set_value(member(context, SAMPLE_RESTART), sample->restart);
    return sink_put(&ctf->sink, message);
}

static int write_boundary(struct ctf *ctf, const struct export_call *call,
                          const bt_event_class *kind, uint64_t time)
{
    int error = make_room(ctf, call->location, time);
    if (error)
        return error;
    bt_field *payload;
    bt_message *message = new_event(ctf, call->owner, kind, &payload);
    set_text(payload, CALL_NAME, call->region->name);
    bt_field_integer_unsigned_set_value(member(payload, CALL_DEPTH), call->depth);
    if (kind == ctf->classes.enter) {
        AUTO_FREE char *attributes = exporter_attributes(call);
        set_text(payload, CALL_QUALITY, call->partial ? "partial" : "");
        set_text(payload, CALL_ATTRIBUTES, attributes);
    }
    return sink_put(&ctf->sink, message);
}

static int enter(void *state, const struct export_call *call)
{
    struct ctf *ctf = state;
    return write_boundary(ctf, call, ctf->classes.enter, call->entered);
}

static int leave(void *state, const struct export_call *call, uint64_t time)
{
    struct ctf *ctf = state;
    return call->ending == NEVER_ENDED ? 0 : write_boundary(ctf, call, ctf->classes.leave, time);
}

static int begin(const struct export_job *job, void **state)
{
    struct ctf *ctf = *state = xcalloc(1, sizeof *ctf);
    ctf->job = job;
    int error = sink_open(&ctf->sink, job->folder);
    if (!error)
        classes_init(&ctf->classes, ctf->sink.source, job->trace);
    return error;
}

static int finish(void *state)
{
    struct ctf *ctf = state;
    /* The writer learns of a trace from its first stream. */
    int error = ctf->has_streams ? 0 : begin_stream(ctf, 0);
    if (!error)
        error = end_stream(ctf);
    while (!error && ctf->shared_count > 0) {
        ctf->out = ctf->shared[--ctf->shared_count];
        error = end_stream(ctf);
    }
    if (!error)
        error = sink_drain(&ctf->sink);
    if (error)
        return error;
    classes_free(&ctf->classes);
    return sink_finish(&ctf->sink);
}

static struct ctf *volatile abandoned __attribute__((used)); /* no leak, to a checker */

/* A writer that has failed, or whose streams have not ended, frees things twice. */
static void free_ctf(void *state)
{
    struct ctf *ctf = state;
    if (ctf->sink.graph) {
        abandoned = ctf;
        return;
    }
    sink_free(&ctf->sink);
    free(ctf);
}

const struct exporter metrihost_exporter = {
    .version = METRIHOST_VERSION,
    .writes_folder = true,
    .begin = begin,
    .series = describe_series,
    .sample = write_sample,
    .enter = enter,
    .leave = leave,
    .end_location = end_location,
    .finish = finish,
    .free = free_ctf,
    .explain = fail_message,
};
