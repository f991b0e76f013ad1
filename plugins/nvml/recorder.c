#include "recorder.h"

#include <stdlib.h>
#include <sys/param.h>

#include <metrihost/helpers.h>

#include "../meter/catalog.h"
#include "../meter/sweep.h"
#include "gpus.h"

/* The driver renews most values no faster than this. */
static const uint64_t SHORTEST_PERIOD_NS = 100 * MILLISECOND_NS;
/*
 * An energy call takes 4 ms, and the counter moves in steps 100 ms apart: read more often, it would
 * show them as swings in power. The driver's 2.4 s of power samples are fetched well in time, too.
 */
static const uint64_t ENERGY_PERIOD_NS = 500 * MILLISECOND_NS;

enum { MOST_DRIVER_SAMPLES = 512 };

struct series {
    struct metrihost_buffer buffer;
    unsigned long long seen_us; /* the newest of the driver's samples so far */
    bool lost;
};

static struct recorder {
    uint64_t (*host_clock)(void);
    uint64_t begin_time, begin_ns; /* one moment, on the host's clock and on ours */
    struct series *series;
    int32_t series_count;
    uint64_t ticks, ticks_per_energy_reading;
    atomic_bool running;
    struct metrihost_poller *poller;
} recorder;

static void append(struct series *series, uint64_t time, uint64_t value)
{
    series->lost |= metrihost_buffer_add(&series->buffer, time, value) != 0;
}

/* The host's clock has no stated unit, so times go by the line through BEGIN and now. */
static uint64_t host_time(uint64_t monotonic_ns)
{
    uint64_t now_ns = metrihost_clock_ns(CLOCK_MONOTONIC), now = recorder.host_clock();
    if (monotonic_ns <= recorder.begin_ns)
        return recorder.begin_time;
    double share = (double)(now_ns - MIN(monotonic_ns, now_ns)) / (now_ns - recorder.begin_ns);
    return now - (uint64_t)(share * (now - recorder.begin_time));
}

static int by_time(const void *left, const void *right)
{
    const struct nvml_sample *a = left, *b = right;
    return (a->realtime_us > b->realtime_us) - (a->realtime_us < b->realtime_us);
}

static void store_driver_samples(struct series *series, nvml_device device)
{
    struct nvml_sample samples[MOST_DRIVER_SAMPLES];
    unsigned count = MOST_DRIVER_SAMPLES;
    int value_type;
    if (nvml.samples(device, NVML_TOTAL_POWER_SAMPLES, series->seen_us, &value_type, &count,
                     samples) != NVML_SUCCESS)
        count = 0;
    qsort(samples, count, sizeof *samples, by_time); /* NVML promises no order */

    uint64_t wall_ns = metrihost_clock_ns(CLOCK_REALTIME),
             now_ns = metrihost_clock_ns(CLOCK_MONOTONIC);
    /* Of the samples from before BEGIN, the newest gives the power at the start. */
    for (unsigned i = series->seen_us || !count ? 0 : count - 1; i < count; i++) {
        uint64_t age_ns = wall_ns - MIN(samples[i].realtime_us * 1000, wall_ns);
        append(series, host_time(now_ns - MIN(age_ns, now_ns)),
               samples[i].milliwatts * UINT64_C(1000));
        series->seen_us = samples[i].realtime_us;
    }
    /* The wall clock may have been set back. */
    series->seen_us = MIN(series->seen_us, wall_ns / 1000);
}

static void store_sweep(void)
{
    for (int32_t id = 0; id < recorder.series_count; id++) {
        const struct channel *channel = catalog_counter(id);
        nvml_device sampled = gpus_sampled_device(channel);
        uint64_t value;
        if (sampled)
            store_driver_samples(&recorder.series[id], sampled);
        else if (catalog_value(id, &value))
            append(&recorder.series[id],
                   channel && channel_is_energy(channel) ? host_time(channel->last_ns)
                                                         : recorder.host_clock(),
                   value);
    }
}

static bool is_due(const struct channel *channel)
{
    /* The last readings must not wait for the rest of a tick. */
    if (!recorder.running)
        return false;
    if (channel->quantity->shape == SHAPE_COUNTER)
        return recorder.ticks % recorder.ticks_per_energy_reading == 0;
    return !gpus_sampled_device(channel);
}

static void tick(void *unused)
{
    recorder.ticks++;
    sweep_tick(is_due);
    store_sweep();
}

static bool wants_levels(void)
{
    catalog_for_each (channel)
        if (channel->active && !channel_is_energy(channel))
            return true;
    return false;
}

static uint64_t choose_period_ns(uint64_t interval_ns)
{
    uint64_t period_ns = MIN(ENERGY_PERIOD_NS, catalog_period_ns());
    return wants_levels() ? MIN(period_ns, MAX(interval_ns, SHORTEST_PERIOD_NS)) : period_ns;
}

static void mark_all(enum metrihost_mark mark, const char *reason)
{
    catalog_for_each (channel)
        if (channel->active)
            catalog_mark(channel, mark, "%s", reason);
}

void recorder_begin(uint64_t (*host_clock)(void), uint64_t interval_ns)
{
    if (recorder.series || !catalog_counter_count())
        return;
    uint64_t period_ns = choose_period_ns(interval_ns);
    recorder = (struct recorder){
        .host_clock = host_clock,
        .begin_time = host_clock(),
        .begin_ns = metrihost_clock_ns(CLOCK_MONOTONIC),
        .series = calloc(catalog_counter_count(), sizeof *recorder.series),
        .ticks_per_energy_reading = ENERGY_PERIOD_NS / period_ns,
    };
    if (!recorder.series) {
        mark_all(METRIHOST_MARK_INVALID, "out of memory");
        return;
    }
    recorder.series_count = catalog_counter_count();
    recorder.running = true;
    sweep_first();
    store_sweep();
    if (metrihost_poller_start(&recorder.poller, tick, NULL, period_ns) != 0)
        mark_all(METRIHOST_MARK_PARTIAL, metrihost_explain());
}

void recorder_end(void)
{
    if (!recorder.running)
        return;
    recorder.running = false;
    metrihost_poller_stop(&recorder.poller);
    sweep_last();
    store_sweep();
    for (int32_t id = 0; id < recorder.series_count; id++)
        if (recorder.series[id].lost)
            catalog_mark(catalog_counter(id), METRIHOST_MARK_PARTIAL, "out of memory for samples");
}

uint64_t recorder_take(int32_t id, SCOREP_MetricTimeValuePair **samples)
{
    *samples = NULL;
    if (id < 0 || id >= recorder.series_count)
        return 0;
    catalog_report_faults();

    uint64_t count = metrihost_buffer_take(&recorder.series[id].buffer, samples);
    /* Another host cannot be told that the values are wrong. */
    return !catalog_is_connected() && catalog_is_invalid(id) ? 0 : count;
}

void recorder_free(void)
{
    metrihost_poller_stop(&recorder.poller);
    for (int32_t id = 0; id < recorder.series_count; id++)
        metrihost_buffer_free(&recorder.series[id].buffer);
    free(recorder.series);
    recorder = (struct recorder){0};
}
