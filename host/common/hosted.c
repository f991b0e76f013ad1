#include "common/hosted.h"

#include <string.h>
#include <sys/param.h>

static struct hosted *hosted_of(const struct metrihost_host *services)
{
    return (struct hosted *)services;
}

static void serve_mark(const struct metrihost_host *services, int32_t id, enum metrihost_mark mark,
                       const char *reason)
{
    channel_mark(&hosted_of(services)->channel, id, MIN(mark, METRIHOST_MARK_INVALID),
                 reason ? reason : "its plugin gave no reason");
}

static void serve_coverage(const struct metrihost_host *services, int32_t id, double share)
{
    channel_coverage(&hosted_of(services)->channel, id, share);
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
        .scope = SCOREP_METRIC_PER_THREAD,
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
        hosted->thread_metric_ids[hosted->thread_counter_count++] =
            channel_metric(&hosted->thread_channel, driver_source(&hosted->driver),
                           &counter->metric->properties, counter->id, counter->traits);
    }
}

int hosted_add_counters(struct hosted *hosted, bool optional)
{
    bool is_system = hosted->target.kind == METRIHOST_TARGET_SYSTEM;
    uint32_t scope = counters_scope_of(&hosted->driver.plugin);
    hosted->counters = (struct counters){
        .driver = &hosted->driver,
        .channel = &hosted->channel,
        .scope = scope == RECORD_PER_RUN && is_system ? SCOREP_METRIC_PER_HOST : scope,
    };
    return counters_add(&hosted->counters, optional);
}

int hosted_start(struct hosted *hosted)
{
    if (hosted->target.per_thread)
        define_thread_metrics(hosted);
    return driver_start(&hosted->driver);
}

uint64_t hosted_period(const struct hosted *hosted)
{
    const struct plugin *plugin = &hosted->driver.plugin;
    if (plugin->info.sync == SCOREP_METRIC_ASYNC)
        return NS_PER_S / 4; /* it ticks only to be drained early */
    return plugin_period(plugin, hosted->target.interval_ns);
}

void hosted_begin(struct hosted *hosted)
{
    struct counters *counters = &hosted->counters;
    counters_open(counters);
    driver_synchronize(&hosted->driver, SCOREP_METRIC_SYNCHRONIZATION_MODE_BEGIN);
    hosted->first.began = clock_now();
    hosted->holds_first = counters->count && !plugin_is_async(&hosted->driver.plugin);
    if (hosted->holds_first)
        counters_take(counters, METRIHOST_READING_FIRST);
    else
        counters_read(counters, METRIHOST_READING_FIRST, hosted->first.began);
    hosted->first.ended = clock_now();
}

/* A command that is held before exec does nothing, so its first values stay true. */
static bool measures_held_command(const struct hosted *hosted, size_t index)
{
    return hosted->target.kind == METRIHOST_TARGET_COMMAND &&
           hosted->counters.scope == RECORD_PER_RUN &&
           !(hosted->counters.items[index].traits & METRIHOST_TRAIT_HOST);
}

/* As a tick, since the contract has one FIRST. Where that gives no value, the old one stays. */
static void read_first_again(struct hosted *hosted)
{
    struct counters *counters = &hosted->counters;
    uint64_t old_values[DRIVER_MOST_METRICS];
    uint8_t old_flags[DRIVER_MOST_METRICS];
    memcpy(old_values, counters->values, counters->count * sizeof *old_values);
    memcpy(old_flags, counters->flags, counters->count);
    counters_take(counters, METRIHOST_READING_TICK);
    for (size_t i = 0; i < counters->count; i++) {
        if (counters->flags[i] & METRIHOST_VALUE_MISSING || measures_held_command(hosted, i)) {
            counters->values[i] = old_values[i];
            counters->flags[i] = old_flags[i];
        }
    }
}

void hosted_renew_first(struct hosted *hosted)
{
    hosted->first.began = hosted->counters.window_begin = clock_now();
    if (hosted->holds_first)
        read_first_again(hosted);
    hosted->first.ended = clock_now();
}

void hosted_store_first(struct hosted *hosted)
{
    if (hosted->holds_first)
        counters_store(&hosted->counters, METRIHOST_READING_FIRST, hosted->first.began);
    hosted->holds_first = false;
}

void hosted_run(struct hosted *hosted, struct schedule *schedule,
                void (*tick)(void *hosted, uint64_t now))
{
    const struct plugin *plugin = &hosted->driver.plugin;
    hosted_store_first(hosted);
    schedule->period_ns = hosted_period(hosted);
    schedule->most_period_ns =
        plugin_is_async(plugin) ? schedule->period_ns : plugin_period(plugin, UINT64_MAX);
    schedule_run(schedule, tick, hosted);
    if (schedule->stretching_cost_ns && !schedule->eases &&
        schedule->longest_period_ns > schedule->period_ns)
        channel_problem(&hosted->channel, METRIHOST_NOTE, driver_source(&hosted->driver),
                        "a reading took %.3g ms of CPU time, so the interval had to stretch from "
                        "%g ms to %g ms; totals are not affected",
                        (double)schedule->stretching_cost_ns / NS_PER_MS,
                        (double)schedule->period_ns / NS_PER_MS,
                        (double)schedule->longest_period_ns / NS_PER_MS);
}

void hosted_tick(struct hosted *hosted, uint64_t now)
{
    hosted_store_first(hosted);
    counters_read(&hosted->counters, METRIHOST_READING_TICK, now);
}

void hosted_read_last(struct hosted *hosted, const struct rusage *usage)
{
    hosted_store_first(hosted);
    if (usage)
        driver_command_ended(&hosted->driver, usage);
    counters_read(&hosted->counters, METRIHOST_READING_LAST, clock_now());
}

void hosted_end(struct hosted *hosted)
{
    hosted_store_first(hosted);
    driver_synchronize(&hosted->driver, SCOREP_METRIC_SYNCHRONIZATION_MODE_END);
    counters_close(&hosted->counters, 0);
}

void hosted_finalize(struct hosted *hosted)
{
    counters_free(&hosted->counters);
    driver_finalize(&hosted->driver);
}
