
#include <stdlib.h>
#include <sys/param.h>

#include "internal.h"

/* Under another host, which names no interval. */
static const uint64_t USUAL_INTERVAL_NS = 100 * MILLISECOND_NS;

struct kept_samples {
    struct metrihost_buffer buffer;
    bool lost;
};

static struct async_state {
    uint64_t interval_ns, begin_ns;
    uint64_t overhang_ns;
    struct kept_samples *series;
    int32_t series_count;
    bool running;
} state;

/* The sum's next sample waits until each of its parts is new. */
static void use_up_parts(int32_t sum)
{
    catalog_for_each (sensor)
        sensor->fresh &= !catalog_counter_needs(sum, sensor);
}

static void store(struct sensor *sensor, const struct sensor_reading *reading)
{
    if (!sensor_accept(sensor, reading))
        return;
    uint64_t time = host_clock_at(sensor->last_ns), value;
    int32_t sum = -1;
    for (int32_t id = 0; id < state.series_count; id++) {
        struct kept_samples *series = &state.series[id];
        if (!catalog_counter_needs(id, sensor) || !catalog_value(id, &value))
            continue;
        series->lost |= metrihost_buffer_add(&series->buffer, time, value) != 0;
        if (!catalog.counters[id])
            sum = id;
    }
    if (sum >= 0)
        use_up_parts(sum);
}

static void take(struct sensor *sensor, const struct sensor_reading *reading)
{
    /* However late its first power comes, an integral begins with the run. */
    if (sensor->quantity->shape == SHAPE_INTEGRAL && !sensor->started) {
        struct sensor_reading first = *reading;
        uint64_t age_ns = reading->when.after_ns - state.begin_ns;
        first.when = (struct read_window){reading->when.before_ns - age_ns, state.begin_ns};
        first.boot_ns -= age_ns;
        store(sensor, &first);
    }
    store(sensor, reading);
}

static void begin(void)
{
    if (state.series || !catalog.counter_count)
        return;
    state.series = calloc(catalog.counter_count, sizeof *state.series);
    if (!state.series) {
        for (int32_t id = 0; id < catalog.counter_count; id++)
            catalog_mark(catalog.counters[id], METRIHOST_MARK_INVALID, "out of memory");
        return;
    }
    state.series_count = catalog.counter_count;
    state.running = true;
    catalog_report_caveats();
    state.begin_ns = host_clock_begin();
    devices_begin(state.interval_ns, take);
    state.overhang_ns = monotonic_now() - state.begin_ns;
}

static void end(void)
{
    if (!state.running)
        return;
    state.running = false;
    uint64_t end_ns = monotonic_now();
    devices_end();
    catalog_for_each (sensor)
        if (sensor->quantity->shape == SHAPE_COUNTER && sensor->last_ns > end_ns)
            state.overhang_ns = MAX(state.overhang_ns, sensor->last_ns - end_ns);
    mark_after_last_readings(state.overhang_ns);
    for (int32_t id = 0; id < state.series_count; id++)
        if (state.series[id].lost)
            catalog_mark(catalog.counters[id], METRIHOST_MARK_PARTIAL, "out of memory for samples");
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
    if (id < 0 || id >= state.series_count)
        return 0;
    catalog_report_faults();

    uint64_t count = metrihost_buffer_take(&state.series[id].buffer, samples);
    /* Another host cannot be told that the values are wrong. */
    return !catalog.host && catalog_is_invalid(id) ? 0 : count;
}

int32_t async_initialize(const struct provider *provider)
{
    catalog.provider = provider;
    state.interval_ns = catalog_target()->interval_ns;
    if (catalog.host)
        return 0;
    state.interval_ns = USUAL_INTERVAL_NS;
    int error = metrihost_option_duration(provider->name, "INTERVAL", &state.interval_ns);
    if (error)
        catalog_warn("%s", metrihost_explain());
    return error;
}

static void finalize(void)
{
    if (devices_dismiss() && catalog.provider && catalog.provider->shut_down)
        catalog.provider->shut_down();
    for (int32_t id = 0; id < state.series_count; id++)
        metrihost_buffer_free(&state.series[id].buffer);
    free(state.series);
    state = (struct async_state){0};
    catalog_finalize();
}

SCOREP_Metric_Plugin_Info async_info(int32_t (*initialize)(void))
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_HOST,
        .sync = SCOREP_METRIC_ASYNC,
        .initialize = initialize,
        .finalize = finalize,
        .get_event_info = catalog_get_event_info,
        .add_counter = catalog_add_counter,
        .set_clock_function = host_clock_set,
        .get_all_values = get_all_values,
        .synchronize = synchronize,
    };
}
