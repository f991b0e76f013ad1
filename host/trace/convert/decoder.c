#include "trace/convert/decoder.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "trace/journal.h"

enum { MOST_METRICS = 16384 };

/* All that a plugin has noted of one metric. A note may come before the metric's definition. */
struct plugin_note {
    int32_t key;
    struct quality quality;
    UT_hash_handle hh;
};

static struct quality *noted_quality(struct producer *producer, int32_t key)
{
    unsigned known = HASH_COUNT(producer->notes);
    struct plugin_note *note;
    HASH_FIND_OR_ADD(producer->notes, key, key, note); // NOLINT: the analyzer misreads the hash
    if (HASH_COUNT(producer->notes) > known)
        note->quality = QUALITY_EXACT;
    return &note->quality;
}

struct recorded_stream *producer_stream(const struct producer *producer, uint32_t id)
{
    return id < producer->streams.count ? producer->streams.items[id] : NULL;
}

int decode_fact(struct decoder *decoder, const struct record_header *record)
{
    const char *key = decoder->texts[0], *value = decoder->texts[1];
    /* Only the recorder, producer 0, may state the run's own facts. */
    bool is_own = !strchr(key, '.') || text_starts_with(key, FACT_PREFIX_MACHINE) ||
                  text_starts_with(key, FACT_PREFIX_JOB);
    if (text_starts_with(key, FACT_PREFIX_META) || text_starts_with(key, FACT_PREFIX_REGIONS))
        recording_set_fact(decoder->recording, key, value);
    else if (decoder->producer->id == 0 || !is_own)
        recording_add_fact(decoder->recording, key, value);
    return 0;
}

int decode_problem(struct decoder *decoder, const struct record_problem *record)
{
    if (record->severity > METRIHOST_LOSS)
        return -EBADMSG;
    recording_add_problem(decoder->recording, record->severity, decoder->texts[0], "%s",
                          decoder->texts[1]);
    return 0;
}

int decode_metric(struct decoder *decoder, const struct record_metric *record)
{
    struct producer *producer = decoder->producer;
    struct metric metric;
    if (!metric_from_record(&metric, record, decoder->texts) ||
        (producer->id & JOURNAL_GUEST && metric.energy == ENERGY_IN_TOTAL) ||
        decoder->recording->metrics.count >= MOST_METRICS)
        return -EBADMSG;
    *array_push(&producer->metrics) = (struct recorded_column){
        .metric = recording_add_metric(decoder->recording, metric),
        .quality = QUALITY_EXACT,
        .noted = noted_quality(producer, record->key),
    };
    return 0;
}

int decode_note(struct decoder *decoder, const struct record_note *record)
{
    if (record->kind > NOTE_COVERAGE)
        return -EBADMSG;
    struct quality *quality = noted_quality(decoder->producer, record->key);
    if (record->kind == NOTE_COVERAGE)
        quality->coverage = record->coverage >= 0 && record->coverage < 1 ? record->coverage : NAN;
    else
        quality_mark(quality, record->kind,
                     recording_text(decoder->recording, "%s", decoder->texts[0]));
    return 0;
}

int decode_stream(struct decoder *decoder, const struct record_stream *record)
{
    struct producer *producer = decoder->producer;
    const uint32_t *ids = (const uint32_t *)(record + 1);
    uint32_t widest = producer->id & JOURNAL_GUEST ? SCOREP_METRIC_PER_PROCESS : RECORD_PER_RUN;
    if (record->scope > widest || record->metric_count > STREAM_MAX_METRICS ||
        record->header.size < sizeof *record + record->metric_count * sizeof *ids ||
        (record->scope == SCOREP_METRIC_PER_THREAD && record->tid <= 0))
        return -EBADMSG;
    for (uint32_t i = 0; i < record->metric_count; i++)
        if (ids[i] >= producer->metrics.count)
            return -EBADMSG;

    struct recorded_stream *stream =
        recording_add_stream(decoder->recording, scope_decode(record->scope), record->metric_count);
    stream->pid = record->pid;
    stream->tid = record->tid;
    stream->begin = record->time;
    stream->is_of_guest = producer->id & JOURNAL_GUEST;
    for (uint32_t i = 0; i < record->metric_count; i++)
        stream->columns[i] = producer->metrics.items[ids[i]];
    *array_push(&producer->streams) = stream;
    return 0;
}

int decode_name(struct decoder *decoder, const struct record_name *record)
{
    struct recorded_stream *stream = producer_stream(decoder->producer, record->stream);
    if (!stream)
        return -EBADMSG;
    stream->name = recording_text(decoder->recording, "%s", decoder->texts[0]);
    return 0;
}

static void count_value(struct recorded_column *column, uint8_t flags, uint16_t sample_kind)
{
    if (!(flags & METRIHOST_VALUE_MISSING)) {
        column->samples++;
        if (flags & METRIHOST_VALUE_SCALED)
            quality_mark(&column->quality, METRIHOST_MARK_ESTIMATE,
                         "scaled up from the time that it was counted");
    } else if (!(sample_kind & (SAMPLE_FIRST | SAMPLE_LAST))) {
        column->quality.missed += !(flags & METRIHOST_VALUE_DECLINED);
    } else if (column->metric->mode == MODE_ACCUMULATED) {
        quality_mark(&column->quality, METRIHOST_MARK_PARTIAL,
                     sample_kind & SAMPLE_FIRST ? "it had no reading at the start"
                                                : "it had no reading at the end");
    }
}

int decode_sample(struct decoder *decoder, const struct record_timed *record)
{
    struct recorded_stream *stream = producer_stream(decoder->producer, record->stream);
    size_t value_size = sizeof(union value) + !!(record->header.flags & SAMPLE_HAS_FLAGS);
    if (!stream || stream->caller ||
        record->header.size < sizeof *record + stream->column_count * value_size)
        return -EBADMSG;

    bool placed =
        record->time >= decoder->recording->header.time && record->time <= decoder->block_time;
    for (size_t i = 0; i < stream->column_count; i++) {
        stream->columns[i].quality.missed += record->missed;
        uint8_t flags =
            placed ? sample_flags(record, stream->column_count, i) : METRIHOST_VALUE_MISSING;
        if (flags & METRIHOST_VALUE_HEAD_START)
            stream->columns[i].head_start = sample_values(record)[i].u;
        else
            count_value(&stream->columns[i], flags, record->header.flags);
    }
    decoder->misplaced += !placed;
    return placed ? decoder->keep(decoder->context, stream, record) : 0;
}

int decode_end(struct decoder *decoder, const struct record_timed *record)
{
    struct recorded_stream *stream = producer_stream(decoder->producer, record->stream);
    if (!stream)
        return -EBADMSG;
    stream->end = MAX(record->time, 1);
    stream->thread_gone = record->header.flags & END_THREAD_GONE;
    return 0;
}

/* Whether the record has `size` bytes and then `count` strings, which go into decoder->texts. */
static bool has_parts(struct decoder *decoder, const struct record_header *record, size_t size,
                      size_t count)
{
    for (size_t i = 0; i < count && size <= record->size; i++) {
        decoder->texts[i] = (const char *)record + size;
        size += strnlen(decoder->texts[i], record->size - size) + 1;
    }
    return size <= record->size;
}

static int decode_record(struct decoder *decoder, const struct record_header *record)
{
#define DECODE(type, layout, text_count, decode)                                                   \
    case type:                                                                                     \
        return has_parts(decoder, record, sizeof(layout), text_count)                              \
                   ? decode(decoder, (const void *)record)                                         \
                   : -EBADMSG;
    switch (record->type) {
        RECORD_KINDS(DECODE) // NOLINT(bugprone-branch-clone): Enter and Leave share a function
    }
    return 0;
}

int decoder_take_block(struct decoder *decoder, const struct journal_block *block)
{
    HASH_FIND_OR_ADD(decoder->producers, id, block->producer,
                     decoder->producer); // NOLINT: as above
    decoder->block_time = block->time;
    decoder->recording->latest = MAX(decoder->recording->latest, block->time);

    for (size_t offset = 0; offset < block->size && !decoder->producer->broken;) {
        const struct record_header *record = journal_record_at(block, offset);
        int error = record ? decode_record(decoder, record) : -EBADMSG;
        if (error == -EBADMSG) {
            decoder->producer->broken = true;
            recording_add_problem(decoder->recording, METRIHOST_LOSS, JOURNAL_SOURCE,
                                  "a source wrote a malformed record; its later data is left out");
        } else if (error) {
            return error;
        } else {
            offset += record->size;
        }
    }
    return 0;
}

static void settle_qualities(const struct decoder *decoder, struct producer *producer)
{
    array_for_each (stream, &producer->streams) {
        for (size_t i = 0; i < (*stream)->column_count; i++) {
            struct recorded_column *column = &(*stream)->columns[i];
            column->quality = column_quality(column);
            if (!(*stream)->end && !decoder->recording->is_snapshot)
                quality_mark(&column->quality, METRIHOST_MARK_PARTIAL,
                             "its last reading never came");
        }
    }
}

static void free_producer(struct producer *producer)
{
    HASH_FREE(producer->notes, free);
    free(producer->metrics.items);
    free(producer->streams.items);
    free(producer);
}

void decoder_end(struct decoder *decoder)
{
    for (struct producer *producer = decoder->producers; producer; producer = producer->hh.next)
        settle_qualities(decoder, producer);
    HASH_FREE(decoder->producers, free_producer);
}
