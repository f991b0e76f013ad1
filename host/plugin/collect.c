#include "plugin/collect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* A plugin that converts from another clock can be a little off; beyond this it is wrong. */
#define TOLERANCE_NS NS_PER_S

bool collect_is_at_events(const struct counters *counters)
{
    const SCOREP_Metric_Plugin_Info *info = &counters->driver->plugin.info;
    return info->sync == SCOREP_METRIC_ASYNC_EVENT && info->delta_t != UINT64_MAX;
}

static void store(struct counters *counters, size_t index, uint64_t time, uint64_t value)
{
    struct channel_sample sample = {
        .stream = counters->streams[index].id, .time = time, .count = 1, .values = &value};
    struct counter *counter = &counters->items[index];
    /* Once the consumer has failed us, do not wait for it again with each sample. */
    counter->unstored += !(counter->unstored ? channel_try_sample(counters->channel, &sample)
                                             : channel_sample(counters->channel, &sample));
}

static void place(struct counters *counters, size_t index, const SCOREP_MetricTimeValuePair *pairs,
                  uint64_t count)
{
    struct counter *counter = &counters->items[index];
    uint64_t now = clock_now();
    uint64_t begin = counters->window_begin;
    /* The last event's own sample is stamped just after the window has closed. */
    uint64_t end = collect_is_at_events(counters) ? now : MIN(counters->window_end, now);
    uint64_t earliest = MAX(counters->driver->initialized_at, TOLERANCE_NS) - TOLERANCE_NS;

    /* A plugin that stores only changes may have its one sample before the run. */
    const SCOREP_MetricTimeValuePair *carried = NULL;
    bool can_carry = counter->metric->properties.mode < SCOREP_METRIC_MODE_RELATIVE_POINT;
    for (const SCOREP_MetricTimeValuePair *pair = pairs; can_carry && pair < pairs + count; pair++)
        if (pair->timestamp >= earliest && pair->timestamp < begin &&
            (!carried || pair->timestamp >= carried->timestamp))
            carried = pair;
    if (carried)
        store(counters, index, begin, carried->value);

    for (const SCOREP_MetricTimeValuePair *pair = pairs; pair < pairs + count; pair++) {
        if (pair->timestamp >= begin && pair->timestamp <= end)
            store(counters, index, pair->timestamp, pair->value);
        else if (pair->timestamp < earliest || pair->timestamp > now + TOLERANCE_NS ||
                 (pair->timestamp > now && counters->window_end == UINT64_MAX))
            counter->foreign++;
        else if (pair != carried)
            counter->outside++;
    }
}

void collect_samples(struct counters *counters)
{
    const struct driver *driver = counters->driver;
    for (size_t i = 0; i < counters->count; i++) {
        SCOREP_MetricTimeValuePair *pairs = NULL;
        uint64_t count;
        WATCHED(counters->activity, CALLBACK_GET_ALL_VALUES,
                count = driver->plugin.info.get_all_values(counters->items[i].id, &pairs));
        /* A bad list is that callback's fault, but the time that we take over it is not. */
        activity_enter(counters->activity, CALLBACK_RESULT_OF_GET_ALL_VALUES);
        if (pairs)
            place(counters, i, pairs, count);
        else
            counters->items[i].unstored += count;
        free(pairs);
        activity_leave(counters->activity);
    }
}

void collect_report(struct counters *counters)
{
    const char *source = driver_source(counters->driver);
    uint64_t outside = 0;
    for (const struct counter *counter = counters->items;
         counter < counters->items + counters->count; counter++) {
        const char *name = counter->metric->properties.name;
        outside += counter->outside;
        if (counter->foreign)
            channel_problem(counters->channel, METRIHOST_LOSS, source,
                            "%" PRIu64 " samples of '%s' bear times far outside the run and are "
                            "left out; the plugin must use the clock from set_clock_function",
                            counter->foreign, name);
        if (counter->unstored)
            channel_problem(counters->channel, METRIHOST_LOSS, source,
                            "%" PRIu64 " samples of '%s' were announced but could not be stored",
                            counter->unstored, name);
        if (counter->foreign || counter->unstored)
            channel_note(counters->channel, counter->id, NOTE_PARTIAL, 0, "samples were lost");
    }
    if (outside)
        channel_problem(counters->channel, METRIHOST_NOTE, source,
                        "%" PRIu64 " samples from just before or after the run are left out",
                        outside);
}
