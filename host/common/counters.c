#include "common/counters.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/fail.h"

bool counter_is_relative(const struct counter *counter)
{
    return counter->metric->properties.mode >= SCOREP_METRIC_MODE_RELATIVE_POINT;
}

static uint64_t add_values(SCOREP_MetricValueType type, uint64_t left, uint64_t right)
{
    if (type != SCOREP_METRIC_VALUE_DOUBLE)
        return left + right;
    union {
        uint64_t bits;
        double real;
    } sum = {.bits = left}, other = {.bits = right};
    sum.real += other.real;
    return sum.bits;
}

void counter_add_unsent(const struct counter *counter, uint64_t *value, uint8_t *flags)
{
    if (counter->unsent.restart)
        *flags |= METRIHOST_VALUE_RESTART;
    if (!counter->unsent.has_sum)
        return;
    if (*flags & METRIHOST_VALUE_MISSING)
        *value = counter->unsent.sum;
    else
        *value = add_values(counter->metric->properties.value_type, *value, counter->unsent.sum);
    *flags &= ~(METRIHOST_VALUE_MISSING | METRIHOST_VALUE_DECLINED);
}

void counter_keep_unsent(struct counter *counter, uint64_t value, uint8_t flags, bool was_stored)
{
    bool has_value = !(flags & METRIHOST_VALUE_MISSING);
    if (has_value && was_stored)
        counter->unsent = (struct unsent){0};
    else
        counter->unsent = (struct unsent){.sum = value,
                                          .has_sum = has_value && counter_is_relative(counter),
                                          .restart = flags & METRIHOST_VALUE_RESTART};
}

uint32_t counters_scope_of(const struct plugin *plugin)
{
    uint32_t scope = plugin->info.run_per;
    bool follows_target = scope <= SCOREP_METRIC_PER_PROCESS && !plugin_measures_caller(plugin);
    return follows_target ? RECORD_PER_RUN : scope;
}

static bool add_counter(struct counters *counters, const struct driver_metric *metric)
{
    struct driver *driver = counters->driver;
    struct counter counter = {.metric = metric};
    WATCHED(counters->activity, CALLBACK_ADD_COUNTER,
            counter.id = driver->plugin.info.add_counter(metric->plugin_name));
    if (counter.id < 0)
        return false;
    if (driver->plugin.extension.describe)
        WATCHED(counters->activity, CALLBACK_EXTENSION,
                counter.traits = driver->plugin.extension.describe(counter.id));
    counters->items[counters->count++] = counter;
    return true;
}

static bool would_leave_token_empty(const struct counters *counters, size_t index)
{
    const struct driver *driver = counters->driver;
    size_t token = driver->metrics[index].token;
    return (index + 1 == driver->metric_count || driver->metrics[index + 1].token != token) &&
           (counters->count == 0 || counters->items[counters->count - 1].metric->token != token);
}

int counters_add(struct counters *counters, bool optional)
{
    struct driver *driver = counters->driver;
    if (!counters->activity)
        counters->activity = driver->activity;
    size_t most = driver->metric_count + 1;
    counters->items = calloc(most, sizeof *counters->items);
    counters->streams = calloc(most, sizeof *counters->streams);
    counters->values = calloc(most, sizeof *counters->values);
    counters->flags = calloc(most, sizeof *counters->flags);
    counters->sample_values = calloc(most, sizeof *counters->sample_values);
    counters->sample_flags = calloc(most, sizeof *counters->sample_flags);
    if (!counters->items || !counters->streams || !counters->values || !counters->flags ||
        !counters->sample_values || !counters->sample_flags)
        return fail(ENOMEM, "%m");
    counters->count = 0;

    for (size_t i = 0; i < driver->metric_count; i++) {
        const struct driver_metric *metric = &driver->metrics[i];
        if (add_counter(counters, metric))
            continue;
        const char *reason = driver_explain(
            driver,
            "add_counter failed; give it a token that it can measure here, as PLUGIN=TOKEN");
        bool is_needed =
            !optional && (metric->asked_by_name || would_leave_token_empty(counters, i));
        if (is_needed && !counters->must_go_on)
            return fail(ENOTSUP, "cannot measure '%s': %s", metric->properties.name, reason);
        channel_problem(counters->channel, is_needed ? METRIHOST_LOSS : METRIHOST_WARNING,
                        driver_source(driver), "'%s' is left out: %s", metric->properties.name,
                        reason);
    }
    return 0;
}

static uint32_t scope_of(const struct counters *counters, size_t index)
{
    bool of_machine = counters->items[index].traits & METRIHOST_TRAIT_HOST;
    return of_machine && counters->scope != SCOREP_METRIC_ONCE ? SCOREP_METRIC_PER_HOST
                                                               : counters->scope;
}

/* Defines the stream that begins with counter `first`, and returns its length. */
static size_t open_stream(struct counters *counters, size_t first)
{
    /* Asynchronous metrics each have times of their own. */
    size_t most = plugin_is_async(&counters->driver->plugin) ? 1 : STREAM_MAX_METRICS;
    uint32_t metric_ids[STREAM_MAX_METRICS];
    struct channel_stream stream = {
        .scope = scope_of(counters, first),
        .pid = counters->pid,
        .tid = counters->tid,
        .time = clock_now(),
        .metrics = metric_ids,
    };
    for (size_t i = first; i < MIN(counters->count, first + most); i++) {
        if (scope_of(counters, i) != stream.scope)
            break;
        struct counter *counter = &counters->items[i];
        metric_ids[stream.metric_count++] =
            channel_metric(counters->channel, driver_source(counters->driver),
                           &counter->metric->properties, counter->id, counter->traits);
    }
    counters->streams[counters->stream_count++] = (struct counter_stream){
        .id = channel_stream(counters->channel, &stream),
        .first = first,
        .count = stream.metric_count,
    };
    return stream.metric_count;
}

void counters_open(struct counters *counters)
{
    for (size_t first = 0; first < counters->count;)
        first += open_stream(counters, first);
    counters->window_begin = counters->last_attempt = clock_now();
    counters->window_end = UINT64_MAX;
}

static enum metrihost_read_result read_values(struct counters *counters,
                                              enum metrihost_reading reading)
{
    const struct plugin *plugin = &counters->driver->plugin;
    struct activity *activity = counters->activity;
    enum metrihost_read_result result = METRIHOST_READ_DONE;
    memset(counters->flags, 0, counters->count);
    if (plugin->extension.read) {
        WATCHED(activity, CALLBACK_READ,
                result = plugin->extension.read(reading, counters->values, counters->flags));
        return result;
    }
    for (size_t i = 0; i < counters->count; i++) {
        int32_t id = counters->items[i].id;
        bool has_value = true;
        if (plugin->info.sync == SCOREP_METRIC_STRICTLY_SYNC)
            WATCHED(activity, CALLBACK_GET_CURRENT_VALUE,
                    counters->values[i] = plugin->info.get_current_value(id));
        else
            WATCHED(activity, CALLBACK_GET_OPTIONAL_VALUE,
                    has_value = plugin->info.get_optional_value(id, &counters->values[i]));
        if (!has_value)
            counters->flags[i] = METRIHOST_VALUE_MISSING | METRIHOST_VALUE_DECLINED;
    }
    return result;
}

static void store(struct counters *counters, struct counter_stream *stream,
                  enum metrihost_reading reading, uint64_t now, bool may_wait)
{
    static const uint16_t kinds[] = {
        [METRIHOST_READING_FIRST] = SAMPLE_FIRST, [METRIHOST_READING_LAST] = SAMPLE_LAST};
    /* Copies, since a region's boundary needs the reading as the plugin gave it. */
    uint64_t *values = counters->sample_values;
    uint8_t *flags = counters->sample_flags;
    struct counter *items = counters->items + stream->first;
    uint8_t common_flags = 0xFF;
    for (size_t i = 0; i < stream->count; i++) {
        values[i] = counters->values[stream->first + i];
        flags[i] = counters->flags[stream->first + i];
        counter_add_unsent(&items[i], &values[i], &flags[i]);
        common_flags &= flags[i];
    }
    bool is_tick = reading == METRIHOST_READING_TICK;
    if (is_tick && common_flags & METRIHOST_VALUE_DECLINED)
        return;

    struct channel_sample sample = {
        .stream = stream->id,
        .missed = stream->missed,
        .time = now,
        .kind = kinds[reading],
        .count = (uint32_t)stream->count,
        .values = values,
        .flags = flags,
        .must_not_wait = !may_wait,
    };
    bool stored = channel_sample(counters->channel, &sample);
    stream->missed = stored ? 0 : stream->missed + 1;
    for (size_t i = 0; i < stream->count; i++)
        counter_keep_unsent(&items[i], values[i], flags[i], stored);
    if (!stored && !is_tick)
        stream->id = CHANNEL_NO_ID; /* it then has no end, which marks it as partial */
}

static bool has_room_for_reading(const struct counters *counters)
{
    size_t size = 0;
    for (size_t i = 0; i < counters->stream_count; i++)
        size += channel_sample_size(counters->streams[i].count);
    return channel_has_room(counters->channel, size);
}

static bool is_due(struct counters *counters, uint64_t now)
{
    const struct plugin *plugin = &counters->driver->plugin;
    uint64_t spacing = plugin->info.delta_t;
    if (plugin->info.sync == SCOREP_METRIC_ASYNC)
        spacing = plugin->extension.flags & METRIHOST_PLUGIN_DRAIN_EARLY ? COLLECT_EARLY_SPACING_NS
                                                                         : UINT64_MAX;
    else if (plugin->info.sync == SCOREP_METRIC_STRICTLY_SYNC || plugin->extension.read)
        return true;
    return now > counters->last_attempt && now - counters->last_attempt > spacing;
}

bool counters_take(struct counters *counters, enum metrihost_reading reading)
{
    if (read_values(counters, reading) == METRIHOST_READ_DONE)
        return true;
    memset(counters->flags, METRIHOST_VALUE_MISSING, counters->count);
    return false;
}

void counters_store(struct counters *counters, enum metrihost_reading reading, uint64_t time)
{
    for (size_t i = 0; i < counters->stream_count; i++)
        store(counters, &counters->streams[i], reading, time, true);
}

void counters_read(struct counters *counters, enum metrihost_reading reading, uint64_t now)
{
    bool is_tick = reading == METRIHOST_READING_TICK;
    if (!counters->count || (is_tick && !is_due(counters, now)))
        return;
    bool is_async = plugin_is_async(&counters->driver->plugin);
    if (is_tick && !has_room_for_reading(counters)) {
        counters_count_missed(counters, !is_async);
        return;
    }
    counters->last_attempt = now;
    if (is_async) {
        /* For one that samples as it is asked, the start is an event too. */
        if (is_tick || (reading == METRIHOST_READING_FIRST && collect_is_at_events(counters)))
            collect_samples(counters);
        return;
    }

    if (!is_tick) {
        counters_take(counters, reading);
        counters_store(counters, reading, now);
        return;
    }
    enum metrihost_read_result result = read_values(counters, reading);
    if (result != METRIHOST_READ_DONE) {
        counters_count_missed(counters, result == METRIHOST_READ_FAILED);
        return;
    }
    for (size_t i = 0; i < counters->stream_count; i++)
        store(counters, &counters->streams[i], reading, now, false);
}

void counters_read_boundary(struct counters *counters, uint64_t now, bool must_store)
{
    /* A tick may have come since the caller read the clock. */
    counters->last_attempt = MAX(now, counters->last_attempt);
    counters_take(counters, METRIHOST_READING_TICK);
    /* A relative value or a restart is given only once, and the total needs it. */
    for (size_t i = 0; i < counters->count; i++)
        must_store |= counter_is_relative(&counters->items[i]) ||
                      counters->flags[i] & METRIHOST_VALUE_RESTART;
    if (must_store)
        counters_store(counters, METRIHOST_READING_TICK, counters->last_attempt);
}

void counters_count_missed(struct counters *counters, uint64_t count)
{
    for (size_t i = 0; i < counters->stream_count; i++)
        counters->streams[i].missed += (uint32_t)count;
}

void counters_close(struct counters *counters, uint16_t end_flags)
{
    counters->window_end = clock_now();
    if (plugin_is_async(&counters->driver->plugin)) {
        collect_samples(counters);
        collect_report(counters);
    }
    uint64_t end = counters->thread_end ? counters->thread_end : counters->window_end;
    for (size_t i = 0; i < counters->stream_count; i++)
        channel_end(counters->channel, counters->streams[i].id, end, end_flags);
}

void counters_free(struct counters *counters)
{
    free(counters->items);
    free(counters->streams);
    free(counters->values);
    free(counters->flags);
    free(counters->sample_values);
    free(counters->sample_flags);
    *counters = (struct counters){0};
}
