#include "record/live.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "trace/convert/recording.h"
#include "trace/convert/sample_number.h"

#define SHOW_EVERY_NS NS_PER_S

struct reading {
    double value;
    uint64_t time; /* 0 if there is none */
};

struct followed {
    uint32_t producer;
    struct record_metric definition;
    char *name, *unit;
    struct reading latest; /* for a relative metric, the sum so far */
    struct reading shown;
    bool is_estimate, is_invalid;
};

struct followed_stream {
    uint32_t producer, id;
    ARRAY(size_t) metrics; /* indexes of live.metrics */
};

struct live {
    struct source source;
    struct session *session;
    pthread_mutex_t lock;    /* any thread may drain the journal */
    uint32_t producer_count; /* those that exist before the command starts */
    uint32_t *stream_counts;
    ARRAY(struct followed) metrics;
    ARRAY(struct followed_stream) streams;
    uint64_t start, next_show;
};

/* A plugin's stray write may have spoilt a worker's records, so each one's size is checked. */

static void follow_metric(struct live *live, uint32_t producer, const struct record_metric *record)
{
    enum { SOURCE, NAME, DESCRIPTION, UNIT, TEXT_COUNT };
    char *texts[TEXT_COUNT];
    if (record_texts(&record->header, sizeof *record, texts, TEXT_COUNT))
        *array_push(&live->metrics) =
            (struct followed){producer, *record, xstrdup(texts[NAME]), xstrdup(texts[UNIT])};
}

static void follow_note(struct live *live, uint32_t producer, const struct record_note *record)
{
    array_for_each (metric, &live->metrics) {
        if (record->header.size >= sizeof *record && metric->producer == producer &&
            metric->definition.key == record->key) {
            metric->is_estimate |= record->kind == NOTE_ESTIMATE;
            metric->is_invalid |= record->kind == NOTE_INVALID;
        }
    }
}

static void follow_stream(struct live *live, uint32_t producer, const struct record_stream *record)
{
    uint32_t id = live->stream_counts[producer]++;
    if (record->header.size < sizeof *record || record->scope == SCOREP_METRIC_PER_THREAD ||
        record->header.size < sizeof *record + record->metric_count * sizeof(uint32_t))
        return;
    struct followed_stream *stream = array_push(&live->streams);
    *stream = (struct followed_stream){producer, id};
    for (uint32_t i = 0; i < record->metric_count; i++) {
        uint32_t skip = ((const uint32_t *)(record + 1))[i];
        for (size_t m = 0; m < live->metrics.count; m++)
            if (live->metrics.items[m].producer == producer && skip-- == 0)
                *array_push(&stream->metrics) = m;
    }
}

static void follow_value(struct followed *metric, uint64_t bits, uint8_t flags, uint64_t time)
{
    if (flags & METRIHOST_VALUE_MISSING || time < metric->latest.time)
        return;
    double value = (double)sample_number(bits, metric->definition.value_type);
    if (metric->definition.mode >= SCOREP_METRIC_MODE_RELATIVE_POINT)
        value += metric->latest.value;
    metric->latest = (struct reading){value, time};
    metric->is_estimate |= flags & METRIHOST_VALUE_SCALED;
    if (!metric->shown.time || flags & METRIHOST_VALUE_RESTART)
        metric->shown = metric->latest;
}

static void follow_sample(struct live *live, uint32_t producer, const struct record_timed *sample)
{
    array_for_each (stream, &live->streams) {
        if (stream->producer != producer || !sample_is_whole(sample, stream->metrics.count) ||
            stream->id != sample->stream)
            continue;
        for (size_t i = 0; i < stream->metrics.count; i++)
            follow_value(&live->metrics.items[stream->metrics.items[i]], sample_values(sample)[i],
                         sample_flags(sample, stream->metrics.count, i), sample->time);
    }
}

static void follow_block(void *context, const struct journal_block *block)
{
    struct live *live = context;
    if (block->producer >= live->producer_count)
        return;
    pthread_mutex_lock(&live->lock);
    for (size_t offset = 0; offset < block->size;) {
        const struct record_header *record = (const void *)((const char *)(block + 1) + offset);
        if (record->type == RECORD_METRIC)
            follow_metric(live, block->producer, (const void *)record);
        else if (record->type == RECORD_NOTE)
            follow_note(live, block->producer, (const void *)record);
        else if (record->type == RECORD_STREAM)
            follow_stream(live, block->producer, (const void *)record);
        else if (record->type == RECORD_SAMPLE)
            follow_sample(live, block->producer, (const void *)record);
        offset += record->size;
    }
    pthread_mutex_unlock(&live->lock);
}

/* A level as it is; a count as its rate since it was last shown. NaN if there is nothing new. */
static struct live_value current_value(struct followed *metric)
{
    const struct record_metric *definition = &metric->definition;
    bool is_rate = definition->mode < SCOREP_METRIC_MODE_ABSOLUTE_POINT ||
                   definition->mode > SCOREP_METRIC_MODE_ABSOLUTE_NEXT;
    double seconds = (double)(metric->latest.time - metric->shown.time) / NS_PER_S;
    double value = !is_rate
                       ? metric->latest.value
                       : (metric->latest.value - metric->shown.value) / (seconds ? seconds : NAN);
    metric->shown = metric->latest;
    value = metric->is_invalid ? NAN : value * sample_scale(definition->base, definition->exponent);
    return (struct live_value){metric->name, metric->unit, value, is_rate, metric->is_estimate};
}

static void run(struct source *source, uint64_t start)
{
    struct live *live = (struct live *)source;
    live->start = start;
    live->next_show = start + SHOW_EVERY_NS;
}

static void attend(struct source *source)
{
    struct live *live = (struct live *)source;
    uint64_t now = clock_now();
    if (now < live->next_show)
        return;
    live->next_show = now + SHOW_EVERY_NS - JOURNAL_DRAIN_PERIOD_NS / 2;
    journal_drain(live->session->journal);

    ARRAY(struct live_value) values = {0};
    pthread_mutex_lock(&live->lock);
    array_for_each (metric, &live->metrics)
        if (metric->latest.time)
            *array_push(&values) = current_value(metric);
    pthread_mutex_unlock(&live->lock);
    live->session->options->live((double)(now - live->start) / NS_PER_S, values.items,
                                 values.count);
    free(values.items);
}

static void free_live(struct source *source)
{
    struct live *live = (struct live *)source;
    journal_observe(live->session->journal, NULL, NULL);
    array_for_each (metric, &live->metrics) {
        free(metric->name);
        free(metric->unit);
    }
    array_for_each (stream, &live->streams)
        free(stream->metrics.items);
    free(live->metrics.items);
    free(live->streams.items);
    free(live->stream_counts);
    free(live);
}

void live_prepare(struct session *session)
{
    static const struct source_methods methods = {.run = run, .attend = attend, .free = free_live};
    struct live *live = xcalloc(1, sizeof *live);
    *live = (struct live){
        .source = {&methods, -1}, .session = session, .lock = PTHREAD_MUTEX_INITIALIZER};
    /* First only to count: a plugin's thread may drain as soon as there is an observer. */
    live->producer_count = journal_observe(session->journal, NULL, NULL);
    live->stream_counts = xcalloc(live->producer_count, sizeof *live->stream_counts);
    journal_observe(session->journal, follow_block, live);
    session_add_source(session, &live->source);
}
