
#include <pthread.h>

#include "internal.h"

/* Against the threads of pace_watch.c and keep_count. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static enum metrihost_read_result read_all(enum metrihost_reading reading, uint64_t *values,
                                           uint8_t *flags)
{
    pthread_mutex_lock(&lock);
    if (reading == METRIHOST_READING_FIRST) {
        sweep_first();
        pace_watch_start(&lock);
    } else if (reading == METRIHOST_READING_LAST) {
        pace_watch_stop();
        sweep_last();
    } else {
        sweep_tick(NULL);
    }
    catalog_report_faults();

    for (int32_t id = 0; id < catalog_counter_count(); id++) {
        if (!catalog_value(id, &values[id]))
            flags[id] = METRIHOST_VALUE_MISSING;
        else if (catalog_counter(id)->restarted)
            flags[id] = METRIHOST_VALUE_RESTART;
    }
    pthread_mutex_unlock(&lock);
    return METRIHOST_READ_DONE;
}

static struct metrihost_extension extension = {
    .size = sizeof extension,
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

struct metrihost_extension *sensors_extension(void)
{
    return &extension;
}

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
    extension.max_period_ns = catalog_period_ns();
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
    if (catalog_is_connected())
        return;
    pthread_mutex_lock(&lock);
    if (mode == SCOREP_METRIC_SYNCHRONIZATION_MODE_END && keeping_count)
        sweep_last();
    else if (!keeping_count && catalog_counter_count())
        start_keeping_count();
    pthread_mutex_unlock(&lock);
}

static void finalize(void)
{
    pace_watch_stop();
    pace_watch_join();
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
