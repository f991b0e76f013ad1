
/* Sensors that are read one after another, on the host's thread. */
#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>

#include "internal.h"

/* Against the threads of watch_pace and keep_count. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Channels are read in turn, before the run and after it, so each covers a sweep's time more. */
static uint64_t overhang_ns;

/* Reads those that `is_due` picks, or all if it is NULL. The others count as not read. */
static void sweep_tick(bool (*is_due)(const struct sensor *sensor))
{
    catalog_for_each (sensor) {
        sensor->fresh = sensor->restarted = false;
        if (sensor->active && (!is_due || is_due(sensor)))
            sensor_update(sensor);
    }
}

static void sweep_counter(int32_t id)
{
    catalog_for_each (sensor) {
        if (catalog_counter_needs(id, sensor)) {
            sensor->fresh = false;
            sensor_update(sensor);
        }
    }
}

static bool lacks_reading(const struct sensor *sensor)
{
    return sensor->active && sensor_is_energy(sensor) && !sensor->fresh;
}

static bool any_lacks_reading(void)
{
    catalog_for_each (sensor)
        if (lacks_reading(sensor))
            return true;
    return false;
}

/* The wait for one sensor must not be billed to the others: at the start, all are read again. */
static void sweep_patiently(bool at_start)
{
    uint64_t begin_ns = monotonic_now();
    sweep_tick(NULL);
    overhang_ns = MAX(at_start ? 0 : overhang_ns, monotonic_now() - begin_ns);
    for (unsigned attempt = 1; any_lacks_reading() && sensor_wait_to_retry(attempt); attempt++)
        catalog_for_each (sensor)
            if (at_start ? sensor->active : lacks_reading(sensor))
                sensor_update(sensor);
}

/* Totals rest on these two: they retry, and tell the host, so they belong on its thread. */
static void sweep_first(void)
{
    catalog_report_caveats();
    sweep_patiently(true);
    mark_after_first_readings();
    catalog_for_each (sensor) {
        if (sensor_is_energy(sensor)) {
            sensor->value = sensor->counter.used_uj = 0;
            sensor->microjoules = 0;
        }
    }
}

static void sweep_last(void)
{
    sweep_patiently(false);
    mark_after_last_readings(overhang_ns);
}

/*
 * Ticks that are far apart cannot show that a counter advances more slowly than it should, as RAPL
 * does under a hypervisor. So a thread reads closely at the start, until it has seen a few steps.
 */
static const uint64_t PERIOD_NS = 10 * MILLISECOND_NS;
enum { ENOUGH_MOVES = 3 };

static struct {
    pthread_t thread;
    bool started;
    atomic_bool stopped;
} watch;

/* A counter that may stand still for good, or already has, can show no more. */
static bool is_in_doubt(const struct sensor *sensor)
{
    const struct pace *pace = &sensor->pace;
    return sensor->active && !sensor->may_rest && !sensor->may_be_dead &&
           pace->moves < ENOUGH_MOVES && pace->standstill_ns < 2 * SECOND_NS && !sensor->error;
}

static bool any_in_doubt(void)
{
    catalog_for_each (sensor)
        if (is_in_doubt(sensor))
            return true;
    return false;
}

static void *watch_pace(void *unused)
{
    for (bool goes_on = true; goes_on;) {
        usleep(PERIOD_NS / 1000);
        pthread_mutex_lock(&lock);
        goes_on = !watch.stopped && any_in_doubt();
        if (goes_on)
            sweep_tick(NULL);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static enum metrihost_read_result read_all(enum metrihost_reading reading, uint64_t *values,
                                           uint8_t *flags)
{
    pthread_mutex_lock(&lock);
    if (reading == METRIHOST_READING_FIRST) {
        sweep_first();
        watch.stopped = false;
        watch.started = catalog_target()->interval_ns > PERIOD_NS &&
                        quiet_thread_create(&watch.thread, watch_pace, NULL) == 0;
    } else if (reading == METRIHOST_READING_LAST) {
        watch.stopped = true;
        sweep_last();
    } else {
        sweep_tick(NULL);
    }
    catalog_report_faults();

    for (int32_t id = 0; id < catalog.counter_count; id++) {
        if (!catalog_value(id, &values[id]))
            flags[id] = METRIHOST_VALUE_MISSING;
        else if (catalog.counters[id]->restarted)
            flags[id] = METRIHOST_VALUE_RESTART;
    }
    pthread_mutex_unlock(&lock);
    return METRIHOST_READ_DONE;
}

struct metrihost_extension sensors_extension = {
    .size = sizeof sensors_extension,
    .flags = METRIHOST_PLUGIN_DRAIN_EARLY, /* if it is asynchronous */
    .max_period_ns = SECOND_NS,
    .default_tokens = ENERGY_TOKEN,
    .shared_token = ENERGY_TOKEN,
    .connect = catalog_connect,
    .explain = metrihost_explain,
    .describe = catalog_describe,
    .read = read_all,
    .list = catalog_list,
    .lacks_hardware = catalog_lacks_hardware,
    .identify = catalog_identify,
};

/*
 * Another host reads when its program enters or leaves a region, which may be hours apart. There
 * a thread of ours keeps count of the wraps, from the first reading on.
 */
static bool keeping_count;
static struct metrihost_poller *poller;

static void keep_count(void *unused)
{
    pthread_mutex_lock(&lock);
    sweep_tick(sensor_is_energy);
    catalog_report_faults();
    pthread_mutex_unlock(&lock);
}

/* Without that thread, a wrap that may have been missed still shows as a gap. */
static void start_keeping_count(void)
{
    keeping_count = true;
    sweep_first();
    metrihost_poller_start(&poller, keep_count, NULL, catalog_period_ns());
}

static int32_t add_counter(char *name)
{
    pthread_mutex_lock(&lock);
    int32_t id = catalog_add_counter(name);
    sensors_extension.max_period_ns = catalog_period_ns();
    pthread_mutex_unlock(&lock);
    return id;
}

static bool get_optional_value(int32_t id, uint64_t *value)
{
    pthread_mutex_lock(&lock);
    if (!keeping_count)
        start_keeping_count();
    else
        sweep_counter(id);
    catalog_report_faults();
    bool known = catalog_value(id, value) && !catalog_is_invalid(id);
    pthread_mutex_unlock(&lock);
    return known;
}

static void synchronize(bool is_responsible, SCOREP_MetricSynchronizationMode mode)
{
    if (catalog.host)
        return;
    pthread_mutex_lock(&lock);
    if (mode == SCOREP_METRIC_SYNCHRONIZATION_MODE_END && keeping_count)
        sweep_last();
    else if (!keeping_count && catalog.counter_count)
        start_keeping_count();
    pthread_mutex_unlock(&lock);
}

static void finalize(void)
{
    watch.stopped = true;
    if (watch.started)
        pthread_join(watch.thread, NULL);
    watch.started = false;
    metrihost_poller_stop(&poller);
    keeping_count = false;
    catalog_finalize();
}

SCOREP_Metric_Plugin_Info polled_info(int32_t (*initialize)(void))
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_HOST,
        .sync = SCOREP_METRIC_SYNC,
        .initialize = initialize,
        .finalize = finalize,
        .get_event_info = catalog_get_event_info,
        .add_counter = add_counter,
        .get_optional_value = get_optional_value,
        .synchronize = synchronize,
    };
}
