/*
 * A producer's end of a ring: writes the records of common/records.h. One thread at a time.
 * Nothing here allocates or locks, so it serves ticks and signal handlers too.
 */
#pragma once

#include <metrihost/extension.h>

#include "common/records.h"
#include "common/ring.h"

/* The id of a metric or stream that could not be defined. Records that use it are dropped. */
#define CHANNEL_NO_ID UINT32_MAX

enum { CHANNEL_MIN_CAPACITY = 64 * 1024 };

struct channel {
    struct ring ring;
    /* Waits a little for the consumer. If it gives false, or is NULL, the record is dropped. */
    bool (*make_room)(struct channel *channel);
    void *context;
    uint32_t metric_count;
    uint32_t stream_count;
};

struct channel_stream {
    uint32_t scope;
    pid_t pid;
    pid_t tid;
    uint64_t time;
    const uint32_t *metrics;
    uint32_t metric_count;
};

struct channel_sample {
    uint32_t stream;
    uint32_t missed;
    uint64_t time;
    uint16_t kind; /* SAMPLE_FIRST, SAMPLE_LAST or 0 */
    uint32_t count;
    const uint64_t *values;
    const uint8_t *flags; /* may be NULL */
    bool must_not_wait;   /* a full ring then drops it */
};

/* Whether `size` bytes fit now; for more than the ring holds, whether it is empty. */
bool channel_has_room(const struct channel *channel, size_t size);
/* The most that a sample of `count` values takes. */
size_t channel_sample_size(size_t count);

/* These wait for room. */
bool channel_sample(struct channel *channel, const struct channel_sample *sample);
/* No text of `properties` may be NULL. `key` is the plugin's id, by which marks name the metric. */
uint32_t channel_metric(struct channel *channel, const char *source,
                        const SCOREP_Metric_Plugin_MetricProperties *properties, int32_t key,
                        uint32_t traits);
uint32_t channel_stream(struct channel *channel, const struct channel_stream *stream);
void channel_name(struct channel *channel, uint32_t stream, const char *name);
void channel_end(struct channel *channel, uint32_t stream, uint64_t time, uint16_t flags);
void channel_mark(struct channel *channel, int32_t key, enum metrihost_mark mark,
                  const char *reason);
void channel_coverage(struct channel *channel, int32_t key, double share);
void channel_fact(struct channel *channel, const char *key, const char *value);
void channel_number_fact(struct channel *channel, const char *key, uint64_t value);
void channel_problem(struct channel *channel, enum metrihost_severity severity, const char *source,
                     const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Any record: `size` bytes from `header`, whose size this sets, then the NULL-ended `texts`. */
bool channel_record(struct channel *channel, struct record_header *header, size_t size,
                    const char *const *texts);
