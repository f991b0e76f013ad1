/* Energy, power and load of NVIDIA GPUs. See metrihost-nvml(7). */
#include <stdio.h>
#include <string.h>

#include "plugin.h"

static struct nvml_state {
    bool sought, absent;
    char why_not[REASON_SIZE]; /* empty if the library works */
} plugin;

/* Starting NVML takes 11 ms or much more, so other plugins' tokens must not cause that. */
static bool is_ours(const char *token)
{
    return gpus_is_kind(token) || name_matches(token, "@(energy|gpu[0-9*?[]*|[*?]*)");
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
    /* The total lacks nothing if the target has no GPU. */
    bool lacks_nothing = strcmp(token, ENERGY_TOKEN) == 0 && (plugin.absent || !plugin.why_not[0]);
    if (!is_ours(token) || (lacks_nothing && catalog.host))
        return;
    metrihost_fail("%s", plugin.why_not[0]
                             ? plugin.why_not
                             : "no such GPU or metric; `metrihost list gpu` shows those there are");
}

static int32_t initialize(void)
{
    static const struct provider provider = {.name = "metrihost_nvml",
                                             .discover = discover,
                                             .explain_absence = explain_absence,
                                             .usual_tokens = {"gpu"},
                                             .shut_down = library_close};
    plugin = (struct nvml_state){0};
    return async_initialize(&provider);
}

SCOREP_METRIC_PLUGIN_ENTRY(metrihost_nvml)
{
    return async_info(initialize);
}

METRIHOST_EXTENSION_ENTRY(metrihost_nvml)
{
    sensors_extension.max_period_ns = 0; /* its own threads read the counters often enough */
    return &sensors_extension;
}
