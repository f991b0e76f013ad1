#include "trace/convert/journal_read.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "common/fail.h"
#include "trace/convert/journal_parser.h"
#include "trace/convert/marks.h"
#include "trace/convert/progress.h"
#include "trace/journal.h"

enum { MOST_METRICS = 16384, TYPICAL_RECORD_SIZE = 32 };

struct recorded_stream *parser_stream(const struct producer *producer, uint32_t id)
{
    return id < producer->streams.count ? producer->streams.items[id] : NULL;
}

static int take_fact(struct parser *parser, const struct record_header *header)
{
    char *texts[2];
    if (!record_texts(header, sizeof *header, texts, 2))
        return -EBADMSG;
    /* The run's own facts have no dot, and only the recorder, producer 0, states them. */
    bool is_own = !strchr(texts[0], '.') || text_starts_with(texts[0], "machine.") ||
                  text_starts_with(texts[0], "job.");
    if (text_starts_with(texts[0], "meta.") || text_starts_with(texts[0], "regions."))
        recording_set_fact(parser->recording, texts[0], texts[1]);
    else if (parser->producer->id == 0 || !is_own)
        recording_add_fact(parser->recording, texts[0], texts[1]);
    return 0;
}

static int take_problem(struct parser *parser, const struct record_header *header)
{
    const struct record_problem *record = (const void *)header;
    char *texts[2];
    if (!record_texts(header, sizeof *record, texts, 2) || record->severity > METRIHOST_LOSS)
        return -EBADMSG;
    recording_add_problem(parser->recording, record->severity, texts[0], texts[1]);
    return 0;
}

static int take_metric(struct parser *parser, const struct record_header *header)
{
    const struct record_metric *record = (const void *)header;
    char *texts[4];
    if (!record_texts(header, sizeof *record, texts, 4) ||
        record->mode >= SCOREP_INVALID_METRIC_MODE ||
        record->value_type >= SCOREP_INVALID_METRIC_VALUE_TYPE ||
        record->base >= SCOREP_INVALID_METRIC_BASE ||
        (parser->producer->id & JOURNAL_GUEST && record->traits & METRIHOST_TRAIT_IN_TOTAL) ||
        parser->recording->metrics.count >= MOST_METRICS)
        return -EBADMSG;
    struct recorded_metric model = {
        .source = texts[0],
        .given = texts[1],
        .description = texts[2],
        .unit = texts[3],
        .mode = record->mode,
        .value_type = record->value_type,
        .base = record->base,
        .exponent = record->exponent,
        .traits = record->traits,
    };
    *array_push(&parser->producer->metrics) =
        (struct metric_id){recording_add_metric(parser->recording, &model), record->key};
    return 0;
}

static int take_note(struct parser *parser, const struct record_header *header)
{
    const struct record_note *record = (const void *)header;
    char *reason;
    if (!record_texts(header, sizeof *record, &reason, 1) || record->kind > NOTE_COVERAGE)
        return -EBADMSG;
    array_for_each (note, &parser->producer->notes) {
        if (note->record.key == record->key && note->record.kind == record->kind) {
            note->record.coverage = record->coverage;
            return 0;
        }
    }
    *array_push(&parser->producer->notes) = (struct note){*record, xstrdup(reason)};
    return 0;
}

static int take_stream(struct parser *parser, const struct record_header *header)
{
    const struct record_stream *record = (const void *)header;
    const uint32_t *ids = (const uint32_t *)(record + 1);
    uint32_t widest =
        parser->producer->id & JOURNAL_GUEST ? SCOREP_METRIC_PER_PROCESS : RECORD_PER_RUN;
    if (header->size < sizeof *record || record->scope > widest ||
        record->metric_count > STREAM_MAX_METRICS ||
        header->size < sizeof *record + record->metric_count * sizeof *ids)
        return -EBADMSG;
    if (record->scope == SCOREP_METRIC_PER_THREAD && record->tid <= 0)
        return -EBADMSG;
    for (uint32_t i = 0; i < record->metric_count; i++)
        if (ids[i] >= parser->producer->metrics.count)
            return -EBADMSG;

    struct recorded_stream *stream =
        recording_add_stream(parser->recording, scope_decode(record->scope), record->metric_count);
    stream->pid = record->pid;
    stream->tid = record->tid;
    stream->begin = record->time;
    for (uint32_t i = 0; i < record->metric_count; i++) {
        stream->columns[i].metric = parser->producer->metrics.items[ids[i]].metric;
        stream->columns[i].key = parser->producer->metrics.items[ids[i]].key;
    }
    *array_push(&parser->producer->streams) = stream;
    return 0;
}

static int take_name(struct parser *parser, const struct record_header *header)
{
    const struct record_name *record = (const void *)header;
    char *name;
    if (!record_texts(header, sizeof *record, &name, 1))
        return -EBADMSG;
    struct recorded_stream *stream = parser_stream(parser->producer, record->stream);
    if (!stream)
        return -EBADMSG;
    free(stream->name);
    stream->name = text_as_utf8(name);
    return 0;
}

static void count_value(struct recorded_column *column, uint8_t flags, uint16_t sample_kind)
{
    bool is_running_count = column->metric->mode <= SCOREP_METRIC_MODE_ACCUMULATED_NEXT;
    if (!(flags & METRIHOST_VALUE_MISSING)) {
        column->samples++;
        if (flags & METRIHOST_VALUE_SCALED)
            recording_mark(column, NOTE_ESTIMATE, "scaled up from the time that it was counted");
    } else if (!(sample_kind & (SAMPLE_FIRST | SAMPLE_LAST))) {
        column->missed += !(flags & METRIHOST_VALUE_DECLINED);
    } else if (is_running_count) {
        recording_mark(column, NOTE_PARTIAL,
                       sample_kind & SAMPLE_FIRST ? "it had no reading at the start"
                                                  : "it had no reading at the end");
    }
}

static int take_sample(struct parser *parser, const struct record_header *header)
{
    const struct record_timed *record = (const void *)header;
    struct recorded_stream *stream =
        header->size >= sizeof *record ? parser_stream(parser->producer, record->stream) : NULL;
    if (!stream || stream->caller || !sample_is_whole(record, stream->column_count))
        return -EBADMSG;

    bool placed =
        record->time >= parser->recording->header.time && record->time <= parser->block_time;
    for (size_t i = 0; i < stream->column_count; i++) {
        stream->columns[i].missed += record->missed;
        uint8_t flags =
            placed ? sample_flags(record, stream->column_count, i) : METRIHOST_VALUE_MISSING;
        if (flags & METRIHOST_VALUE_HEAD_START)
            stream->columns[i].head_start = sample_values(record)[i];
        else
            count_value(&stream->columns[i], flags, header->flags);
    }
    parser->misplaced += !placed;
    return placed ? spool_add(&parser->recording->spool, stream->lane, record) : 0;
}

static int take_end(struct parser *parser, const struct record_header *header)
{
    const struct record_timed *record = (const void *)header;
    struct recorded_stream *stream =
        header->size >= sizeof *record ? parser_stream(parser->producer, record->stream) : NULL;
    if (!stream)
        return -EBADMSG;
    stream->end = MAX(record->time, 1);
    stream->thread_gone = header->flags & END_THREAD_GONE;
    return 0;
}

static record_taker *const takers[] = {
    [RECORD_FACT] = take_fact,
    [RECORD_PROBLEM] = take_problem,
    [RECORD_METRIC] = take_metric,
    [RECORD_NOTE] = take_note,
    [RECORD_STREAM] = take_stream,
    [RECORD_NAME] = take_name,
    [RECORD_SAMPLE] = take_sample,
    [RECORD_END] = take_end,
    [RECORD_CALLER] = take_caller,
    [RECORD_CALL_PATH] = take_call_path,
    [RECORD_CALL_COUNTER] = take_call_counter,
    [RECORD_ENTER] = take_boundary,
    [RECORD_LEAVE] = take_boundary,
    [RECORD_CALL_TOTALS] = take_call_totals,
    [RECORD_CALL_STATE] = take_call_state,
    [RECORD_MARK] = take_mark,
};

static struct producer *find_producer(struct parser *parser, uint32_t id)
{
    struct producer *producer;
    HASH_FIND(hh, parser->producers, &id, sizeof id, producer);
    if (!producer) {
        producer = xcalloc(1, sizeof *producer);
        producer->id = id;
        HASH_ADD(hh, parser->producers, id, sizeof id, producer);
    }
    return producer;
}

static int take_block(struct parser *parser, const struct journal_block *block)
{
    parser->producer = find_producer(parser, block->producer);
    parser->block_time = block->time;
    parser->recording->latest = MAX(parser->recording->latest, block->time);

    for (size_t offset = 0; offset < block->size && !parser->producer->broken;) {
        const struct record_header *record = (const void *)((const char *)(block + 1) + offset);
        int error = 0;
        if (!record->size || record->size % RECORD_ALIGNMENT || record->size > block->size - offset)
            error = -EBADMSG;
        else if (record->type < COUNT_OF(takers) && takers[record->type])
            error = takers[record->type](parser, record);
        if (error == -EBADMSG) {
            parser->producer->broken = true;
            recording_add_problem(parser->recording, METRIHOST_LOSS, "journal",
                                  "a source wrote a malformed record; its later data is left out");
        } else if (error) {
            return error;
        }
        offset += record->size;
    }
    return 0;
}

/* The size of the whole records among the first `length` bytes of a block. */
static uint32_t whole_records_in(const struct journal_block *block, size_t length)
{
    uint32_t whole = 0;
    while (length - whole >= sizeof(struct record_header)) {
        const struct record_header *record = (const void *)((const char *)(block + 1) + whole);
        if (!record->size || record->size % RECORD_ALIGNMENT || record->size > length - whole)
            break;
        whole += record->size;
    }
    return whole;
}

static int take_blocks(struct parser *parser, int fd)
{
    AUTO_FREE struct journal_block *block = must(malloc(sizeof *block + RECORD_MAX_SIZE));
    for (off_t offset = sizeof(struct journal_header);; offset += sizeof *block + block->size) {
        ssize_t length = pread(fd, block, sizeof *block, offset);
        if (length < (ssize_t)sizeof *block)
            return length < 0 ? fail(errno, "cannot read the journal: %m") : 0;
        if (block->size > RECORD_MAX_SIZE || block->size % RECORD_ALIGNMENT)
            break;
        length = pread(fd, block + 1, block->size, offset + (off_t)sizeof *block);
        if (length < 0)
            return fail(errno, "cannot read the journal: %m");
        if (length < (ssize_t)block->size) {
            /* The disk filled here. The checksum cannot be used, but each record is checked. */
            block->size = whole_records_in(block, (size_t)length);
            return take_block(parser, block);
        }
        if (block->checksum != journal_checksum(block))
            break;
        int error = take_block(parser, block);
        if (error || (error = conversion_advance(block->size / TYPICAL_RECORD_SIZE)))
            return error;
    }
    recording_add_problem(parser->recording, METRIHOST_LOSS, "journal",
                          "the file is damaged; the trace ends where the damage begins");
    return 0;
}

static void apply_notes(const struct producer *producer, struct recorded_column *column)
{
    array_for_each (note, &producer->notes) {
        if (note->record.key != column->key)
            continue;
        if (note->record.kind != NOTE_COVERAGE) {
            /* The plugin's own reason says more than one that was inferred from flags. */
            free(column->marks[note->record.kind]);
            column->marks[note->record.kind] = text_as_utf8(note->reason);
        } else if (note->record.coverage >= 0 && note->record.coverage < 1) {
            column->coverage = note->record.coverage;
        }
    }
}

static void finish_producer(struct producer *producer)
{
    array_for_each (stream, &producer->streams) {
        for (size_t i = 0; i < (*stream)->column_count; i++) {
            struct recorded_column *column = &(*stream)->columns[i];
            apply_notes(producer, column);
            if (!(*stream)->end)
                recording_mark(column, NOTE_PARTIAL, "its last reading never came");
        }
    }
    array_for_each (note, &producer->notes)
        free(note->reason);
    free(producer->notes.items);
    free(producer->metrics.items);
    free(producer->streams.items);
    free(producer);
}

static int read_header(int fd, struct journal_header *header)
{
    ssize_t length = pread(fd, header, sizeof *header, 0);
    if (length < 0)
        return fail(errno, "cannot read the journal: %m");
    if (length == 0)
        return fail(ENODATA, "the journal is empty: the recorder died before the command started");
    if (length != sizeof *header || memcmp(header->magic, JOURNAL_MAGIC, sizeof header->magic) != 0)
        return fail(EINVAL, "the file '" JOURNAL_NAME "' is not a journal of metrihost");
    if (header->version != JOURNAL_VERSION)
        return fail(ENOTSUP, "the journal has version %" PRIu32 "; use a newer metrihost",
                    header->version);
    return 0;
}

int journal_read(int fd, struct recording *recording)
{
    int error = read_header(fd, &recording->header);
    if (error)
        return error;
    recording->latest = recording->header.time;

    struct stat file = {0};
    fstat(fd, &file);
    conversion_enter(STAGE_READING, (uint64_t)file.st_size / TYPICAL_RECORD_SIZE);
    struct parser parser = {.recording = recording};
    error = take_blocks(&parser, fd);
    calls_end_at_successors(recording);

    struct producer *producer = parser.producers;
    HASH_CLEAR(hh, parser.producers);
    while (producer) {
        struct producer *next = producer->hh.next;
        if (!error && producer->caller)
            error = parser_finish_caller(&parser, producer);
        finish_producer(producer);
        producer = next;
    }
    if (parser.misplaced) {
        AUTO_FREE char *text = xasprintf(
            "%" PRIu64 " records bear times outside the run, and are left out", parser.misplaced);
        recording_add_problem(recording, METRIHOST_LOSS, "journal", text);
    }
    return error ? error : marks_add_callers(recording);
}
