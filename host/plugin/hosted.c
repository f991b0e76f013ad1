#include "plugin/hosted.h"

#include <sys/param.h>

#include "base/clock.h"

static struct hosted *hosted_of(const struct metrihost_host *services)
{
    return (struct hosted *)services;
}

static void serve_mark(const struct metrihost_host *services, int32_t id, enum metrihost_mark mark,
                       const char *reason)
{
    channel_note(&hosted_of(services)->channel, id,
                 (enum note_kind)MIN(mark, METRIHOST_MARK_INVALID), 0,
                 reason ? reason : "its plugin gave no reason");
}

static void serve_coverage(const struct metrihost_host *services, int32_t id, double share)
{
    channel_note(&hosted_of(services)->channel, id, NOTE_COVERAGE, share, "");
}

static void serve_problem(const struct metrihost_host *services, enum metrihost_severity severity,
                          const char *text)
{
    struct hosted *hosted = hosted_of(services);
    channel_problem(&hosted->channel, MIN(severity, METRIHOST_LOSS), driver_source(&hosted->driver),
                    "%s", text);
}

static void serve_fact(const struct metrihost_host *services, const char *key, const char *value)
{
    channel_fact(&hosted_of(services)->channel, key, value);
}

static uint32_t serve_thread_begin(const struct metrihost_host *services, pid_t pid, pid_t tid,
                                   uint64_t time)
{
    struct hosted *hosted = hosted_of(services);
    if (!hosted->target.per_thread)
        return CHANNEL_NO_ID;
    struct channel_stream stream = {
        .scope = STREAM_OF_THREAD,
        .pid = pid,
        .tid = tid,
        .time = time,
        .metrics = hosted->thread_metric_ids,
        .metric_count = hosted->thread_counter_count,
    };
    return channel_stream(&hosted->thread_channel, &stream);
}

static void serve_thread_name(const struct metrihost_host *services, uint32_t thread,
                              const char *name)
{
    channel_name(&hosted_of(services)->thread_channel, thread, name);
}

static void store_thread_values(struct hosted *hosted, uint32_t thread, uint64_t time,
                                uint16_t kind, const uint64_t *all_values, const uint8_t *all_flags)
{
    uint64_t values[STREAM_MAX_METRICS];
    uint8_t flags[STREAM_MAX_METRICS];
    for (uint32_t i = 0; i < hosted->thread_counter_count; i++) {
        values[i] = all_values[hosted->thread_counters[i]];
        flags[i] = all_flags ? all_flags[hosted->thread_counters[i]] : 0;
    }
    struct channel_sample sample = {.stream = thread,
                                    .time = time,
                                    .kind = kind,
                                    .count = hosted->thread_counter_count,
                                    .values = values,
                                    .flags = flags};
    channel_sample(&hosted->thread_channel, &sample);
}

static void serve_thread_values(const struct metrihost_host *services, uint32_t thread,
                                uint64_t time, const uint64_t *values, const uint8_t *flags)
{
    store_thread_values(hosted_of(services), thread, time, 0, values, flags);
}

static void serve_thread_end(const struct metrihost_host *services, uint32_t thread, uint64_t time,
                             const uint64_t *values, const uint8_t *flags)
{
    struct hosted *hosted = hosted_of(services);
    store_thread_values(hosted, thread, time, SAMPLE_LAST, values, flags);
    channel_end(&hosted->thread_channel, thread, time, END_THREAD_GONE);
}

int hosted_initialize(struct hosted *hosted, const struct metrihost_target *target)
{
    hosted->target = *target;
    hosted->services = (struct metrihost_host){
        .size = sizeof hosted->services,
        .mark = serve_mark,
        .coverage = serve_coverage,
        .problem = serve_problem,
        .fact = serve_fact,
        .thread_begin = serve_thread_begin,
        .thread_name = serve_thread_name,
        .thread_values = serve_thread_values,
        .thread_end = serve_thread_end,
    };
    return driver_initialize(&hosted->driver, &hosted->services, &hosted->target);
}

static void define_thread_metrics(struct hosted *hosted)
{
    const struct counters *counters = &hosted->counters;
    for (size_t i = 0; i < counters->count && hosted->thread_counter_count < STREAM_MAX_METRICS;
         i++) {
        const struct counter *counter = &counters->items[i];
        if (counter->traits & (METRIHOST_TRAIT_HOST | METRIHOST_TRAIT_NO_THREADS))
            continue;
        hosted->thread_counters[hosted->thread_counter_count] = i;
        hosted->thread_metric_ids[hosted->thread_counter_count++] = channel_metric(
            &hosted->thread_channel,
            &(struct channel_metric){driver_source(&hosted->driver), &counter->metric->properties,
                                     counter->id, counter->traits});
    }
}

int hosted_add_counters(struct hosted *hosted, bool optional)
{
    bool is_system = hosted->target.kind == METRIHOST_TARGET_SYSTEM;
    enum stream_scope scope = counters_scope_of(&hosted->driver.plugin);
    hosted->counters = (struct counters){
        .driver = &hosted->driver,
        .channel = &hosted->channel,
        .scope = scope == STREAM_OF_RUN && is_system ? STREAM_OF_HOST : scope,
    };
    return counters_add(&hosted->counters, optional);
}

int hosted_start(struct hosted *hosted)
{
    if (hosted->target.per_thread)
        define_thread_metrics(hosted);
    return driver_start(&hosted->driver);
}

void hosted_begin(struct hosted *hosted)
{
    counters_open(&hosted->counters);
    driver_synchronize(&hosted->driver, SCOREP_METRIC_SYNCHRONIZATION_MODE_BEGIN);
    counters_read(&hosted->counters, METRIHOST_READING_FIRST, clock_now());
}

void hosted_tick(struct hosted *hosted, uint64_t now)
{
    counters_read(&hosted->counters, METRIHOST_READING_TICK, now);
}

void hosted_read_last(struct hosted *hosted, const struct rusage *usage)
{
    if (usage)
        driver_command_ended(&hosted->driver, usage);
    counters_read(&hosted->counters, METRIHOST_READING_LAST, clock_now());
}

void hosted_end(struct hosted *hosted)
{
    driver_synchronize(&hosted->driver, SCOREP_METRIC_SYNCHRONIZATION_MODE_END);
    counters_close(&hosted->counters, 0);
}

void hosted_finalize(struct hosted *hosted)
{
    counters_free(&hosted->counters);
    driver_finalize(&hosted->driver);
}
