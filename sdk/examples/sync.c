/*
 * myplugin: a synchronous, per-host Score-P metric plugin. The host asks for a value whenever it
 * wants one. To measure something else, change `metrics` and get_optional_value.
 * See metrihost-plugin(7) and metrihost-helpers(3).
 */
#include <fnmatch.h>
#include <string.h>
#include <sys/sysinfo.h>

#include <metrihost/helpers.h>

enum { LOAD, TASKS, METRIC_COUNT };

/* ABSOLUTE is for a level, ACCUMULATED for a count that only grows. */
static const struct metrihost_metric metrics[METRIC_COUNT] = {
    [LOAD] = {.name = "load",
              .description = "Load average of the last minute",
              .mode = SCOREP_METRIC_MODE_ABSOLUTE_POINT,
              .value_type = SCOREP_METRIC_VALUE_DOUBLE},
    [TASKS] = {.name = "tasks",
               .description = "Threads on the machine",
               .mode = SCOREP_METRIC_MODE_ABSOLUTE_POINT,
               .value_type = SCOREP_METRIC_VALUE_UINT64},
};

static int32_t initialize(void)
{
    return 0;
}

/* A token is a metric's name, or a pattern such as "*". */
static SCOREP_Metric_Plugin_MetricProperties *get_event_info(char *token)
{
    SCOREP_Metric_Plugin_MetricProperties *properties = metrihost_properties_new();
    for (int id = 0; id < METRIC_COUNT; id++)
        if (fnmatch(token, metrics[id].name, 0) == 0)
            metrihost_properties_add(&properties, &metrics[id]);
    return properties;
}

static int32_t add_counter(char *name)
{
    for (int id = 0; id < METRIC_COUNT; id++)
        if (strcmp(name, metrics[id].name) == 0)
            return id;
    return -1;
}

/* False means that there is no value now. */
static bool get_optional_value(int32_t id, uint64_t *value)
{
    struct sysinfo machine;
    if (sysinfo(&machine) != 0)
        return false;
    if (id == LOAD)
        *value = metrihost_double_bits((double)machine.loads[0] / (1 << SI_LOAD_SHIFT));
    else
        *value = machine.procs;
    return true;
}

static void finalize(void)
{
}

SCOREP_METRIC_PLUGIN_ENTRY(myplugin)
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_HOST,
        .sync = SCOREP_METRIC_SYNC,
        .initialize = initialize,
        .get_event_info = get_event_info,
        .add_counter = add_counter,
        .get_optional_value = get_optional_value,
        .finalize = finalize,
    };
}
