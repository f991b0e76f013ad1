#include "common/counters.h"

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
    struct counter *counter = &counters->items[index];
    counter_add_unsent(counter, &value, &(uint8_t){0});
    struct channel_sample sample = {
        .stream = counters->streams[index].id,
        .time = time,
        .count = 1,
        .values = &value,
        .must_not_wait = counter->is_blocked, /* or each sample would wait for a stuck consumer */
    };
    bool stored = channel_sample(counters->channel, &sample);
    counter_keep_unsent(counter, value, 0, stored);
    counter->is_blocked = !stored;
    counter->unstored += !stored;
    counter->latest = MAX(counter->latest, time);
}

/* Whether a sample tells of the time before it, so that one after the run can end a total. */
static bool looks_back(SCOREP_MetricMode mode)
{
    return mode <= SCOREP_METRIC_MODE_ACCUMULATED_NEXT ||
           mode == SCOREP_METRIC_MODE_RELATIVE_POINT || mode == SCOREP_METRIC_MODE_RELATIVE_LAST;
}

static void place(struct counters *counters, size_t index, const SCOREP_MetricTimeValuePair *pairs,
                  uint64_t count)
{
    struct counter *counter = &counters->items[index];
    SCOREP_MetricMode mode = counter->metric->properties.mode;
    uint64_t now = clock_now();
    uint64_t begin = counters->window_begin;
    /* The last event's own sample is stamped just after the window has closed. */
    uint64_t end = collect_is_at_events(counters) ? now : MIN(counters->window_end, now);
    uint64_t earliest = MAX(counters->driver->initialized_at, TOLERANCE_NS) - TOLERANCE_NS;

    /* A plugin that stores only changes may have its one sample before the run. */
    const SCOREP_MetricTimeValuePair *before = NULL;
    bool can_carry = !counter_is_relative(counter);
    for (const SCOREP_MetricTimeValuePair *pair = pairs; can_carry && pair < pairs + count; pair++)
        if (pair->timestamp >= earliest && pair->timestamp < begin &&
            (!before || pair->timestamp >= before->timestamp))
            before = pair;
    if (before)
        store(counters, index, begin, before->value);

    const SCOREP_MetricTimeValuePair *after = NULL;
    for (const SCOREP_MetricTimeValuePair *pair = pairs; pair < pairs + count; pair++) {
        uint64_t time = pair->timestamp;
        if (time < earliest || time > now + TOLERANCE_NS) {
            counter->foreign++;
        } else if (time >= begin && (time <= end || time > now)) {
            store(counters, index, MIN(time, end), pair->value); /* past `now`, a fast clock */
        } else if (pair != before) {
            counter->outside++;
            if (time > end && (!after || time < after->timestamp))
                after = pair;
        }
    }

    /* Many plugins take their last sample as they are asked. The one nearest the end counts. */
    if (after && looks_back(mode) && after->timestamp - end < end - MAX(counter->latest, begin)) {
        store(counters, index, end, after->value);
        counter->outside--;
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
        counters->items[i].is_blocked = false;
        if (pairs)
            place(counters, i, pairs, count);
        else
            counters->items[i].withheld += count;
        driver->plugin.free(pairs);
        activity_leave(counters->activity);
    }
}

void collect_report(struct counters *counters)
{
    const char *source = driver_source(counters->driver);
    uint64_t outside = 0;
    array_for_each (counter, counters) {
        const char *name = counter->metric->properties.name;
        outside += counter->outside;
        if (counter->foreign)
            channel_problem(counters->channel, METRIHOST_LOSS, source,
                            "%" PRIu64 " samples of '%s' bear times far outside the run and are "
                            "left out; the plugin must use the clock from set_clock_function",
                            counter->foreign, name);
        if (counter->unstored || counter->withheld)
            channel_problem(counters->channel, METRIHOST_LOSS, source,
                            "%" PRIu64 " samples of '%s' were announced but could not be stored",
                            counter->unstored + counter->withheld, name);
        /* A later sample has brought the sum of those that found no room. */
        bool is_made_up = counter_is_relative(counter) && !counter->unsent.has_sum;
        if (counter->foreign || counter->withheld || (counter->unstored && !is_made_up))
            channel_mark(counters->channel, counter->id, METRIHOST_MARK_PARTIAL,
                         "samples were lost");
    }
    if (outside)
        channel_problem(counters->channel, METRIHOST_NOTE, source,
                        "%" PRIu64 " samples from just before or after the run are left out",
                        outside);
}
