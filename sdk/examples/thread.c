/*
 * myplugin: a per-thread Score-P metric plugin. It runs inside the measured program, and each
 * thread adds and reads its own counter. To measure something else, change `metric`, add_counter
 * and get_current_value. See metrihost-plugin(7) and metrihost-helpers(3).
 */
#include <fnmatch.h>
#include <time.h>

#include <metrihost/helpers.h>

static const struct metrihost_metric metric = {
    .name = "thread-time",
    .description = "CPU time of the thread",
    .unit = "s",
    .mode = SCOREP_METRIC_MODE_ACCUMULATED_START,
    .value_type = SCOREP_METRIC_VALUE_UINT64,
    .exponent = -9,
};

/* No call tells of a thread's end, so keep nothing for it that would have to be freed. */
static _Thread_local uint64_t start_ns;

static int32_t initialize(void)
{
    return 0;
}

/* A token is the metric's name, or a pattern such as "*". */
static SCOREP_Metric_Plugin_MetricProperties *get_event_info(char *token)
{
    SCOREP_Metric_Plugin_MetricProperties *properties = metrihost_properties_new();
    if (fnmatch(token, metric.name, 0) == 0)
        metrihost_properties_add(&properties, &metric);
    return properties;
}

/* On each thread as it appears, so perhaps on several at once. */
static int32_t add_counter(char *name)
{
    (void)name;
    start_ns = metrihost_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return 0;
}

/* It interrupts the program: keep it short, and do not lock or allocate. */
static uint64_t get_current_value(int32_t id)
{
    (void)id;
    return metrihost_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void finalize(void)
{
}

SCOREP_METRIC_PLUGIN_ENTRY(myplugin)
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_THREAD,
        .sync = SCOREP_METRIC_STRICTLY_SYNC,
        .initialize = initialize,
        .get_event_info = get_event_info,
        .add_counter = add_counter,
        .get_current_value = get_current_value,
        .finalize = finalize,
    };
}
