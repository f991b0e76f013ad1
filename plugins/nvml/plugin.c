/* Energy, power and load of NVIDIA GPUs. See metrihost-nvml(7). */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include <metrihost/helpers.h>

#include "../meter/catalog.h"
#include "gpus.h"
#include "recorder.h"

static uint64_t (*host_clock)(void);

static struct plugin {
    uint64_t interval_ns;
    bool sought, absent;
    char why_not[REASON_SIZE]; /* empty if the library works */
} plugin;

/* Starting NVML takes 11 ms or much more, so other plugins' tokens must not cause that. */
static bool is_ours(const char *token)
{
    return gpus_is_kind(token) || fnmatch("@(energy|gpu[0-9*?[]*|[*?]*)", token, FNM_EXTMATCH) == 0;
}

static void discover(const char *token)
{
    if (plugin.sought || !is_ours(token))
        return;
    plugin.sought = true;
    unsigned count;
    if (library_open(&count, &plugin.absent) == 0)
        gpus_add(count);
    else
        snprintf(plugin.why_not, sizeof plugin.why_not, "%s", metrihost_explain());
}

static void explain_absence(const char *token)
{
    /* The total of a machine without a GPU lacks nothing. */
    bool lacks_nothing = strcmp(token, ENERGY_TOKEN) == 0 && plugin.absent;
    if (!is_ours(token) || (lacks_nothing && catalog_is_connected()))
        return;
    metrihost_fail("%s", plugin.why_not[0]
                             ? plugin.why_not
                             : "no such GPU or metric; `metrihost list gpu` shows those there are");
}

static void connect_to_host(const struct metrihost_host *host,
                            const struct metrihost_target *target)
{
    catalog_connect(host, target);
    plugin.interval_ns = target->interval_ns;
}

static int32_t initialize(void)
{
    static const char *const usual_tokens[] = {"gpu", NULL};
    static const struct provider provider = {"nvml", discover, explain_absence, usual_tokens};
    catalog_initialize(&provider);
    return 0;
}

static void finalize(void)
{
    recorder_free();
    catalog_finalize();
    library_close();
    plugin = (struct plugin){0};
}

static void set_clock_function(uint64_t (*clock)(void))
{
    host_clock = clock;
}

static void synchronize(bool is_responsible, SCOREP_MetricSynchronizationMode mode)
{
    if (mode == SCOREP_METRIC_SYNCHRONIZATION_MODE_END)
        recorder_end();
    else
        recorder_begin(host_clock, plugin.interval_ns);
}

SCOREP_METRIC_PLUGIN_ENTRY(metrihost_nvml)
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_HOST,
        .sync = SCOREP_METRIC_ASYNC,
        .initialize = initialize,
        .finalize = finalize,
        .get_event_info = catalog_get_event_info,
        .add_counter = catalog_add_counter,
        .set_clock_function = set_clock_function,
        .get_all_values = recorder_take,
        .synchronize = synchronize,
    };
}

METRIHOST_EXTENSION_ENTRY(metrihost_nvml)
{
    static const struct metrihost_extension extension = {
        .size = sizeof extension,
        .flags = METRIHOST_PLUGIN_DRAIN_EARLY,
        .default_tokens = ENERGY_TOKEN,
        .shared_token = ENERGY_TOKEN,
        .connect = connect_to_host,
        .explain = metrihost_explain,
        .describe = catalog_describe,
        .list = catalog_list,
    };
    return &extension;
}
