#include "recorder.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include <metrihost/helpers.h>

#include "device.h"
#include "verdict.h"

/* Under another host, which names no interval. */
static const uint64_t USUAL_INTERVAL_NS = 100 * MILLISECOND_NS;

struct series {
    struct metrihost_buffer buffer;
    bool lost;
};

static uint64_t (*host_clock)(void);

static struct recorder {
    uint64_t interval_ns;
    uint64_t begin_time, begin_ns; /* one moment, on the host's clock and on ours */
    uint64_t overhang_ns;
    struct series *series;
    int32_t series_count;
    bool running;
} recorder;

/* The host's clock has no stated unit, so times go by the line through BEGIN and now. */
static uint64_t host_time(uint64_t monotonic_ns)
{
    uint64_t now_ns = metrihost_clock_ns(CLOCK_MONOTONIC), now = host_clock();
    if (monotonic_ns <= recorder.begin_ns)
        return recorder.begin_time;
    double share = (double)(now_ns - MIN(monotonic_ns, now_ns)) / (now_ns - recorder.begin_ns);
    return now - (uint64_t)(share * (now - recorder.begin_time));
}

/* The sum's next sample waits until each of its parts is new. */
static void use_up_parts(int32_t sum)
{
    catalog_for_each (channel)
        channel->fresh &= !catalog_counter_needs(sum, channel);
}

static void store(struct channel *channel, const struct reading *reading)
{
    if (!channel_accept(channel, reading))
        return;
    uint64_t time = host_time(channel->last_ns), value;
    int32_t sum = -1;
    for (int32_t id = 0; id < recorder.series_count; id++) {
        struct series *series = &recorder.series[id];
        if (!catalog_counter_needs(id, channel) || !catalog_value(id, &value))
            continue;
        series->lost |= metrihost_buffer_add(&series->buffer, time, value) != 0;
        if (!catalog_counter(id))
            sum = id;
    }
    if (sum >= 0)
        use_up_parts(sum);
}

static void take(struct channel *channel, const struct reading *reading)
{
    /* However late its first power comes, an integral begins with the run. */
    if (channel->quantity->shape == SHAPE_INTEGRAL && !channel->started) {
        struct reading first = *reading;
        uint64_t age_ns = reading->when.after_ns - recorder.begin_ns;
        first.when = (struct span){reading->when.before_ns - age_ns, recorder.begin_ns};
        first.boot_ns -= age_ns;
        store(channel, &first);
    }
    store(channel, reading);
}

static void begin(void)
{
    if (recorder.series || !catalog_counter_count())
        return;
    recorder.series = calloc(catalog_counter_count(), sizeof *recorder.series);
    if (!recorder.series) {
        for (int32_t id = 0; id < catalog_counter_count(); id++)
            catalog_mark(catalog_counter(id), METRIHOST_MARK_INVALID, "out of memory");
        return;
    }
    recorder.series_count = catalog_counter_count();
    recorder.running = true;
    catalog_report_caveats();
    recorder.begin_time = host_clock();
    recorder.begin_ns = metrihost_clock_ns(CLOCK_MONOTONIC);
    devices_begin(recorder.interval_ns, take);
    recorder.overhang_ns = metrihost_clock_ns(CLOCK_MONOTONIC) - recorder.begin_ns;
    verdict_on_start();
}

static void end(void)
{
    if (!recorder.running)
        return;
    recorder.running = false;
    uint64_t end_ns = metrihost_clock_ns(CLOCK_MONOTONIC);
    devices_end();
    catalog_for_each (channel)
        if (channel->quantity->shape == SHAPE_COUNTER && channel->last_ns > end_ns)
            recorder.overhang_ns = MAX(recorder.overhang_ns, channel->last_ns - end_ns);
    verdict_on_run(recorder.overhang_ns);
    for (int32_t id = 0; id < recorder.series_count; id++)
        if (recorder.series[id].lost)
            catalog_mark(catalog_counter(id), METRIHOST_MARK_PARTIAL, "out of memory for samples");
}

static void synchronize(bool is_responsible, SCOREP_MetricSynchronizationMode mode)
{
    if (mode == SCOREP_METRIC_SYNCHRONIZATION_MODE_END)
        end();
    else
        begin();
}

/* It never waits for a device. */
static uint64_t get_all_values(int32_t id, SCOREP_MetricTimeValuePair **samples)
{
    *samples = NULL;
    if (id < 0 || id >= recorder.series_count)
        return 0;
    catalog_report_faults();

    uint64_t count = metrihost_buffer_take(&recorder.series[id].buffer, samples);
    /* Another host cannot be told that the values are wrong. */
    return !catalog_is_connected() && catalog_is_invalid(id) ? 0 : count;
}

static void set_clock_function(uint64_t (*clock)(void))
{
    host_clock = clock;
}

int32_t recorder_initialize(const struct provider *provider)
{
    catalog_initialize(provider);
    recorder.interval_ns = catalog_target()->interval_ns;
    if (catalog_is_connected())
        return 0;
    char plugin[NAME_SIZE];
    snprintf(plugin, sizeof plugin, "metrihost_%s", provider->name);
    recorder.interval_ns = USUAL_INTERVAL_NS;
    int error = metrihost_option_duration(plugin, "INTERVAL", &recorder.interval_ns);
    if (error)
        catalog_warn("%s", metrihost_explain());
    return error;
}

bool recorder_finalize(void)
{
    bool all_idle = devices_dismiss();
    for (int32_t id = 0; id < recorder.series_count; id++)
        metrihost_buffer_free(&recorder.series[id].buffer);
    free(recorder.series);
    recorder = (struct recorder){0};
    catalog_finalize();
    return all_idle;
}

static void finalize(void)
{
    recorder_finalize();
}

SCOREP_Metric_Plugin_Info recorder_info(void)
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_HOST,
        .sync = SCOREP_METRIC_ASYNC,
        .finalize = finalize,
        .get_event_info = catalog_get_event_info,
        .add_counter = catalog_add_counter,
        .set_clock_function = set_clock_function,
        .get_all_values = get_all_values,
        .synchronize = synchronize,
    };
}
