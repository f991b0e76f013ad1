/* The records of regions. They come from the target, so nothing in them is trusted. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "common/clock.h"
#include "trace/convert/journal_parser.h"

/* The target's fast clock may be a little ahead of the recorder's. */
#define CLOCK_SLACK_NS NS_PER_MS

_Static_assert(offsetof(struct record_boundary, time) == offsetof(struct record_timed, time),
               "the spool sorts both");

/* Counts a time that lies outside the run. */
static bool is_placed(struct parser *parser, uint64_t time)
{
    struct recording *recording = parser->recording;
    if (time < recording->header.time || time > parser->block_time + CLOCK_SLACK_NS) {
        parser->misplaced++;
        return false;
    }
    recording->latest = MAX(recording->latest, time);
    return true;
}

int take_caller(struct parser *parser, const struct record_header *header)
{
    const struct record_caller *record = (const void *)header;
    struct recorded_stream *stream =
        header->size >= sizeof *record ? parser_stream(parser->producer, record->stream) : NULL;
    if (!stream || stream->scope != SCOPE_THREAD || stream->column_count ||
        parser->producer->caller)
        return -EBADMSG;
    struct recorded_caller *caller = calls_caller(
        parser->recording, (struct call_thread){stream->begin, stream->pid, stream->tid});
    if (caller->stream)
        return -EBADMSG;
    caller->stream = stream;
    stream->caller = parser->producer->caller = caller;
    return 0;
}

int take_call_path(struct parser *parser, const struct record_header *header)
{
    const struct record_call_path *record = (const void *)header;
    struct recorded_caller *caller = parser->producer->caller;
    char *name;
    if (!caller || !record_texts(header, sizeof *record, &name, 1) || record->kind > CALL_LOOP ||
        strlen(name) > CALL_LONGEST_NAME)
        return -EBADMSG;
    const struct recorded_region *region = calls_region(parser->recording, name, record->kind);
    return calls_define_path(caller, record->parent, region) ? 0 : -EBADMSG;
}

int take_call_counter(struct parser *parser, const struct record_header *header)
{
    const struct record_call_counter *record = (const void *)header;
    const struct producer *producer = parser->producer;
    char *name;
    if (!producer->caller || !record_texts(header, sizeof *record, &name, 1) ||
        producer->caller->counters.count == CALL_MOST_COUNTERS)
        return -EBADMSG;
    bool is_own = record->metric < producer->metrics.count;
    *array_push(&producer->caller->counters) = (struct recorded_counter){
        is_own ? producer->metrics.items[record->metric].metric : NULL, text_as_utf8(name)};
    return 0;
}

int take_boundary(struct parser *parser, const struct record_header *header)
{
    const struct record_boundary *record = (const void *)header;
    const struct recorded_caller *caller = parser->producer->caller;
    if (!caller || header->size < sizeof *record || record->path == 0 ||
        record->path >= caller->defined_count)
        return -EBADMSG;
    if (!is_placed(parser, record->time))
        return 0;
    return spool_add(&parser->recording->spool, caller->stream->lane, (const void *)record);
}

int take_call_totals(struct parser *parser, const struct record_header *header)
{
    const struct record_call_totals *record = (const void *)header;
    if (parser->producer->id != 0 || header->size < sizeof *record ||
        record->path >= CALL_MOST_PATHS || record->counter_count > CALL_MOST_COUNTERS ||
        header->size < sizeof *record + record->counter_count * sizeof(double))
        return -EBADMSG;
    struct recorded_caller *caller = calls_caller(parser->recording, record->thread);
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

int take_call_state(struct parser *parser, const struct record_header *header)
{
    struct record_call_state record = {0};
    if (parser->producer->id != 0 ||
        header->size < offsetof(struct record_call_state, state.values))
        return -EBADMSG;
    memcpy(&record, header, MIN(header->size, sizeof record));
    struct recorded_caller *caller = calls_caller(parser->recording, record.thread);
    caller->state = record.state;
    caller->last_seen = header->flags & STATE_FINAL ? record.time : 0;
    return 0;
}

int take_mark(struct parser *parser, const struct record_header *header)
{
    const struct record_mark *record = (const void *)header;
    char *texts[2];
    if (!record_texts(header, sizeof *record, texts, 2) || record->kind > CALL_LOOP ||
        strlen(texts[0]) > CALL_LONGEST_NAME)
        return -EBADMSG;
    if (is_placed(parser, record->time))
        *array_push(&parser->recording->marks) =
            (struct recorded_mark){*record, calls_region(parser->recording, texts[0], record->kind),
                                   text_as_utf8(texts[1])};
    return 0;
}

static int add_value(struct recording *recording, struct recorded_stream *stream, uint64_t time,
                     double value)
{
    struct {
        struct record_timed record;
        double value;
    } sample = {{{sizeof sample, RECORD_SAMPLE}, .time = MIN(time, recording->latest)}, value};
    if (sample.record.time < MAX(stream->lane->latest, recording->header.time))
        return 0;
    stream->columns->samples++;
    return spool_add(&recording->spool, stream->lane, &sample.record);
}

/* The program's own metric gets its latest value, which then holds until its thread ends. */
static int finish_value(struct recording *recording, struct recorded_stream *stream,
                        const struct call_value *latest, uint64_t end)
{
    if (!stream || stream->column_count != 1 || !stream->lane->latest || !isfinite(latest->value))
        return 0;
    stream->columns->missed += latest->missed;
    stream->end = MAX(end, latest->time);
    return add_value(recording, stream, latest->time, latest->value)
               ?: add_value(recording, stream, end, latest->value);
}

int parser_finish_caller(struct parser *parser, const struct producer *producer)
{
    const struct recorded_caller *caller = producer->caller;
    if (caller->state.lost)
        recording_add_problem(parser->recording, METRIHOST_LOSS, CALLS_SOURCE,
                              "a thread could not record all its calls: it was out of memory, or "
                              "the recorder did not keep up");
    uint64_t end = calls_end_of(parser->recording, caller);
    int error = 0;
    for (size_t i = 0; !error && caller->last_seen && i < CALL_MOST_VALUES; i++) {
        const struct call_value *latest = &caller->state.values[i];
        error =
            finish_value(parser->recording, parser_stream(producer, latest->stream), latest, end);
    }
    return error;
}
