/* The records of regions. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "trace/convert/decoder.h"

/* The target's fast clock may be a little ahead of the recorder's. */
#define CLOCK_SLACK_NS NS_PER_MS

_Static_assert(offsetof(struct record_boundary, time) == offsetof(struct record_timed, time),
               "the spool sorts both");

bool decoder_admits_time(struct decoder *decoder, uint64_t time)
{
    struct recording *recording = decoder->recording;
    if (time < recording->header.time || time > decoder->block_time + CLOCK_SLACK_NS) {
        decoder->misplaced++;
        return false;
    }
    recording->latest = MAX(recording->latest, time);
    return true;
}

int decode_caller(struct decoder *decoder, const struct record_caller *record)
{
    struct recorded_stream *stream = producer_stream(decoder->producer, record->stream);
    if (!stream || stream->scope != SCOPE_THREAD || stream->column_count ||
        decoder->producer->caller)
        return -EBADMSG;
    struct recorded_caller *caller = calls_caller(
        decoder->recording, (struct call_thread){stream->begin, stream->pid, stream->tid});
    if (caller->stream)
        return -EBADMSG;
    caller->stream = stream;
    stream->caller = decoder->producer->caller = caller;
    return 0;
}

int decode_call_path(struct decoder *decoder, const struct record_call_path *record)
{
    struct recorded_caller *caller = decoder->producer->caller;
    const char *name = decoder->texts[0];
    if (!caller || record->kind > CALL_LOOP || strlen(name) > CALL_LONGEST_NAME)
        return -EBADMSG;
    const struct recorded_region *region = calls_region(decoder->recording, name, record->kind);
    if (!calls_define_path(caller, record->parent, region))
        return -EBADMSG;
    calls_path(caller, caller->defined_count - 1)->continues =
        record->header.flags & PATH_CONTINUES;
    return 0;
}

int decode_call_counter(struct decoder *decoder, const struct record_call_counter *record)
{
    const struct producer *producer = decoder->producer;
    if (!producer->caller || producer->caller->counters.count == CALL_MOST_COUNTERS)
        return -EBADMSG;
    bool is_own = record->metric < producer->metrics.count;
    *array_push(&producer->caller->counters) = (struct recorded_counter){
        .metric = is_own ? producer->metrics.items[record->metric].metric : NULL,
        .name = recording_text(decoder->recording, "%s", decoder->texts[0]),
    };
    return 0;
}

int decode_boundary(struct decoder *decoder, const struct record_boundary *record)
{
    const struct recorded_caller *caller = decoder->producer->caller;
    if (!caller || record->path == 0 || record->path >= caller->defined_count)
        return -EBADMSG;
    if (!decoder_admits_time(decoder, record->time))
        return 0;
    return decoder->keep(decoder->context, caller->stream, (const void *)record);
}

int decode_call_totals(struct decoder *decoder, const struct record_call_totals *record)
{
    if (decoder->producer->id != 0 || record->path >= CALL_MOST_PATHS ||
        record->counter_count > CALL_MOST_COUNTERS ||
        record->header.size < sizeof *record + record->counter_count * sizeof(double))
        return -EBADMSG;
    struct recorded_caller *caller = calls_caller(decoder->recording, record->thread);
    if (record->path == 0) {
        caller->cpu_ns = record->totals.ns;
        return 0;
    }
    struct recorded_path *path = calls_path(caller, record->path);
    path->totals = record->totals;
    if (!record->totals.calls)
        path->totals = (struct call_totals){.min_ns = UINT64_MAX};
    path->totals.calls -= path->totals.begun != 0;
    path->as_of = path->totals.begun ? path->totals.begun : record->time;
    path->counters.count = 0;
    for (uint32_t i = 0; i < record->counter_count; i++)
        *array_push(&path->counters) = ((const double *)(record + 1))[i];
    return 0;
}

int decode_call_state(struct decoder *decoder, const struct record_header *header)
{
    struct record_call_state record = {0};
    if (decoder->producer->id != 0 ||
        header->size < offsetof(struct record_call_state, state.values))
        return -EBADMSG;
    memcpy(&record, header, MIN(header->size, sizeof record));
    struct recorded_caller *caller = calls_caller(decoder->recording, record.thread);
    caller->state = record.state;
    caller->last_seen = header->flags & STATE_FINAL ? record.time : 0;
    return 0;
}

static int add_value(struct recording *recording, struct recorded_stream *stream, uint64_t time,
                     double value)
{
    time = MIN(time, recording->latest);
    if (time < MAX(stream->lane->latest, recording->header.time))
        return 0;
    return recording_add_sample(recording, stream, time, value);
}

/* The program's own metric gets its latest value, which then holds until its thread ends. */
static int finish_value(struct recording *recording, struct recorded_stream *stream,
                        const struct call_value *latest, uint64_t end)
{
    if (!stream || stream->column_count != 1 || !stream->lane->latest || !isfinite(latest->value))
        return 0;
    stream->columns->quality.missed += latest->missed;
    stream->end = MAX(end, latest->time);
    int error = add_value(recording, stream, latest->time, latest->value);
    return error ? error : add_value(recording, stream, end, latest->value);
}

static int finish_caller(struct recording *recording, const struct producer *producer)
{
    const struct recorded_caller *caller = producer->caller;
    if (caller->state.lost)
        recording_add_problem(recording, METRIHOST_LOSS, CALLS_SOURCE,
                              "a thread could not record all its calls: it was out of memory, or "
                              "the recorder did not keep up");
    uint64_t end = calls_end_of(recording, caller);
    int error = 0;
    for (size_t i = 0; !error && caller->last_seen && i < CALL_MOST_VALUES; i++) {
        const struct call_value *latest = &caller->state.values[i];
        error = finish_value(recording, producer_stream(producer, latest->stream), latest, end);
    }
    return error;
}

int decoder_finish_callers(struct decoder *decoder)
{
    calls_end_at_successors(decoder->recording);
    int error = 0;
    for (struct producer *each = decoder->producers; each && !error; each = each->hh.next)
        if (each->caller)
            error = finish_caller(decoder->recording, each);
    return error;
}
