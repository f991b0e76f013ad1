#include "common/channel.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_TEXTS = 4, PROBLEM_SIZE = 1024 };

static const char zeros[RECORD_ALIGNMENT];

static struct iovec part(const void *bytes, size_t size)
{
    return (struct iovec){.iov_base = (void *)bytes, .iov_len = size};
}

/* parts[0] begins with the header; parts[count] is spare, for the padding. */
static bool put(struct channel *channel, struct iovec *parts, size_t count, bool may_wait)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    parts[count] = part(zeros, -size % RECORD_ALIGNMENT);
    size += parts[count].iov_len;
    if (size > MIN(channel->ring.capacity, RECORD_MAX_SIZE))
        return false;
    ((struct record_header *)parts[0].iov_base)->size = (uint32_t)size;

    while (!ring_write(&channel->ring, parts, count + 1))
        if (!may_wait || !channel->make_room || !channel->make_room(channel))
            return false;
    return true;
}

bool channel_record(struct channel *channel, struct record_header *header, size_t size,
                    const char *const *texts)
{
    struct iovec parts[2 + 2 * MOST_TEXTS] = {part(header, size)};
    size_t count = 1;
    /* An overlong text is cut, so that the record is not lost. */
    size_t room = MIN(channel->ring.capacity, RECORD_MAX_SIZE) - size - 2 * RECORD_ALIGNMENT;
    for (size_t i = 0; texts && i < MOST_TEXTS && texts[i]; i++) {
        size_t length = strnlen(texts[i], room);
        room -= length;
        parts[count++] = part(texts[i], length);
        parts[count++] = part(zeros, 1);
    }
    return put(channel, parts, count, true);
}

bool channel_sample(struct channel *channel, const struct channel_sample *sample)
{
    if (sample->stream == CHANNEL_NO_ID)
        return false;
    uint8_t any_flag = 0;
    for (uint32_t i = 0; sample->flags && i < sample->count; i++)
        any_flag |= sample->flags[i];

    struct record_timed record = {
        .header = {.type = RECORD_SAMPLE,
                   .flags = sample->kind | (any_flag ? SAMPLE_HAS_FLAGS : 0)},
        .stream = sample->stream,
        .missed = sample->missed,
        .time = sample->time,
    };
    struct iovec parts[4] = {
        part(&record, sizeof record),
        part(sample->values, sample->count * sizeof *sample->values),
        part(sample->flags, any_flag ? sample->count : 0),
    };
    return put(channel, parts, 3, !sample->must_not_wait);
}

bool channel_has_room(const struct channel *channel, size_t size)
{
    return channel->ring.memory && ring_room(&channel->ring) >= MIN(size, channel->ring.capacity);
}

size_t channel_sample_size(size_t count)
{
    return sizeof(struct record_timed) + count * sizeof(uint64_t) +
           roundup(count, RECORD_ALIGNMENT);
}

uint32_t channel_metric(struct channel *channel, const char *source,
                        const SCOREP_Metric_Plugin_MetricProperties *properties, int32_t key,
                        uint32_t traits)
{
    struct record_metric record = {
        .header.type = RECORD_METRIC,
        .exponent = properties->exponent,
        .key = key,
        .traits = (uint8_t)traits,
        .mode = (uint8_t)properties->mode,
        .value_type = (uint8_t)properties->value_type,
        .base = (uint8_t)properties->base,
    };
    const char *texts[] = {source, properties->name, properties->description, properties->unit,
                           NULL};
    return channel_record(channel, &record.header, sizeof record, texts) ? channel->metric_count++
                                                                         : CHANNEL_NO_ID;
}

uint32_t channel_stream(struct channel *channel, const struct channel_stream *stream)
{
    for (uint32_t i = 0; i < stream->metric_count; i++)
        if (stream->metrics[i] == CHANNEL_NO_ID)
            return CHANNEL_NO_ID;
    struct record_stream record = {
        .header.type = RECORD_STREAM,
        .time = stream->time,
        .pid = stream->pid,
        .tid = stream->tid,
        .scope = stream->scope,
        .metric_count = stream->metric_count,
    };
    struct iovec parts[3] = {
        part(&record, sizeof record),
        part(stream->metrics, stream->metric_count * sizeof *stream->metrics),
    };
    return put(channel, parts, 2, true) ? channel->stream_count++ : CHANNEL_NO_ID;
}

void channel_name(struct channel *channel, uint32_t stream, const char *name)
{
    struct record_name record = {.header.type = RECORD_NAME, .stream = stream};
    if (stream != CHANNEL_NO_ID)
        channel_record(channel, &record.header, sizeof record, (const char *[]){name, NULL});
}

void channel_end(struct channel *channel, uint32_t stream, uint64_t time, uint16_t flags)
{
    struct record_timed record = {
        .header = {.type = RECORD_END, .flags = flags}, .stream = stream, .time = time};
    if (stream != CHANNEL_NO_ID)
        channel_record(channel, &record.header, sizeof record, NULL);
}

void channel_mark(struct channel *channel, int32_t key, enum metrihost_mark mark,
                  const char *reason)
{
    struct record_note record = {.header.type = RECORD_NOTE, .key = key, .kind = mark};
    channel_record(channel, &record.header, sizeof record, (const char *[]){reason, NULL});
}

void channel_coverage(struct channel *channel, int32_t key, double share)
{
    struct record_note record = {
        .header.type = RECORD_NOTE, .key = key, .kind = NOTE_COVERAGE, .coverage = share};
    channel_record(channel, &record.header, sizeof record, (const char *[]){"", NULL});
}

void channel_fact(struct channel *channel, const char *key, const char *value)
{
    struct record_header record = {.type = RECORD_FACT};
    channel_record(channel, &record, sizeof record, (const char *[]){key, value, NULL});
}

void channel_number_fact(struct channel *channel, const char *key, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    channel_fact(channel, key, text);
}

void channel_problem(struct channel *channel, enum metrihost_severity severity, const char *source,
                     const char *format, ...)
{
    char text[PROBLEM_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct record_problem record = {.header.type = RECORD_PROBLEM, .severity = severity};
    channel_record(channel, &record.header, sizeof record, (const char *[]){source, text, NULL});
}
