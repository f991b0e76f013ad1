/*
 * myplugin: an asynchronous, per-host Score-P metric plugin. It samples on a thread of its own,
 * every SCOREP_METRIC_MYPLUGIN_PERIOD, and the host collects the samples. To measure something
 * else, change `metric` and take_sample. See metrihost-plugin(7) and metrihost-helpers(3).
 */
#include <fnmatch.h>
#include <stdio.h>
#include <sys/sysinfo.h>

#include <metrihost/extension.h>
#include <metrihost/helpers.h>

static const struct metrihost_metric metric = {
    .name = "free-memory",
    .description = "Memory that nothing uses",
    .unit = "B",
    .mode = SCOREP_METRIC_MODE_ABSOLUTE_POINT,
    .value_type = SCOREP_METRIC_VALUE_UINT64,
};

static uint64_t (*host_clock)(void);
static uint64_t period_ns = 10000000;
static struct metrihost_poller *poller;
static struct metrihost_buffer buffer;

/* Only the host's clock will do for timestamps: its unit differs from host to host. */
static void take_sample(void *context)
{
    (void)context;
    struct sysinfo machine;
    if (sysinfo(&machine) == 0)
        metrihost_buffer_add(&buffer, host_clock(), (uint64_t)machine.freeram * machine.mem_unit);
}

static void set_clock_function(uint64_t (*clock)(void))
{
    host_clock = clock;
}

static int32_t initialize(void)
{
    return metrihost_option_duration("myplugin", "period", &period_ns);
}

/* A token is the metric's name, or a pattern such as "*". */
static SCOREP_Metric_Plugin_MetricProperties *get_event_info(char *token)
{
    SCOREP_Metric_Plugin_MetricProperties *properties = metrihost_properties_new();
    if (fnmatch(token, metric.name, 0) == 0)
        metrihost_properties_add(&properties, &metric);
    return properties;
}

static int32_t add_counter(char *name)
{
    (void)name;
    return 0;
}

/* With a sample at each end, even the shortest run has two. */
static void synchronize(bool is_responsible, SCOREP_MetricSynchronizationMode mode)
{
    if (!is_responsible)
        return;
    metrihost_poller_stop(&poller);
    take_sample(NULL);
    if (mode != SCOREP_METRIC_SYNCHRONIZATION_MODE_END &&
        metrihost_poller_start(&poller, take_sample, NULL, period_ns) != 0)
        fprintf(stderr, "myplugin: %s\n", metrihost_explain());
}

static uint64_t get_all_values(int32_t id, SCOREP_MetricTimeValuePair **list)
{
    (void)id;
    return metrihost_buffer_take(&buffer, list);
}

static void finalize(void)
{
    metrihost_poller_stop(&poller);
    metrihost_buffer_free(&buffer);
}

SCOREP_METRIC_PLUGIN_ENTRY(myplugin)
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_HOST,
        .sync = SCOREP_METRIC_ASYNC,
        .set_clock_function = set_clock_function,
        .initialize = initialize,
        .get_event_info = get_event_info,
        .add_counter = add_counter,
        .synchronize = synchronize,
        .get_all_values = get_all_values,
        .finalize = finalize,
    };
}

/* Optional. metrihost then shows why a call failed, and saves samples during the run. */
METRIHOST_EXTENSION_ENTRY(myplugin)
{
    static const struct metrihost_extension extension = {
        .size = sizeof extension,
        .flags = METRIHOST_PLUGIN_DRAIN_EARLY,
        .explain = metrihost_explain,
    };
    return &extension;
}
