/* The two entry points: Score-P's, and the extension's. */
#include <stdlib.h>
#include <string.h>

#include "../counting/counting.h"
#include "plan.h"
#include "plugin.h"

static struct {
    const struct metrihost_host *host; /* both NULL under the plain contract */
    const struct metrihost_target *target;
    struct prober prober;
    struct events events; /* all that were offered; an index is an id */
    int32_t *added;
    size_t added_count;
    struct target_counters *counters;
} plugin;

/* The host has looked up the extension, so it will ask for `explain`. */
static bool host_explains;

static enum metrihost_target_kind target_kind(void)
{
    return plugin.target ? plugin.target->kind : METRIHOST_TARGET_SELF;
}

static void connect_to_host(const struct metrihost_host *host,
                            const struct metrihost_target *target)
{
    plugin.host = host;
    plugin.target = target;
}

static int32_t initialize(void)
{
    plugin.prober = (struct prober){CALLING_THREAD};
    if (target_kind() == METRIHOST_TARGET_PROCESS)
        plugin.prober.place.pid = plugin.target->pid;
    if (target_kind() == METRIHOST_TARGET_SYSTEM)
        plugin.prober.place = (struct place){-1, sched_getcpu()};
    if (target_kind() == METRIHOST_TARGET_CGROUP) {
        plugin.prober.place =
            (struct place){-1, sched_getcpu(), target_cgroup_folder(plugin.target)};
        if (!plugin.prober.place.cgroup)
            return metrihost_fail("the cgroup is not in the hierarchy that has perf_event");
    }
    return 0;
}

static void finalize(void)
{
    target_counters_free(plugin.counters);
    caller_close_all();
    events_truncate(&plugin.events, 0);
    pmu_forget_all();
    free(plugin.added);
    memset(&plugin, 0, sizeof plugin);
}

static void offer(SCOREP_Metric_Plugin_MetricProperties **properties, const struct event *event)
{
    struct metrihost_metric metric = {
        .name = event->name,
        .description = event->description,
        .unit = event->unit,
        .exponent = event->exponent,
        .mode = event->is_level ? SCOREP_METRIC_MODE_ABSOLUTE_POINT
                                : SCOREP_METRIC_MODE_ACCUMULATED_START,
        .value_type = event->scale ? SCOREP_METRIC_VALUE_DOUBLE : SCOREP_METRIC_VALUE_UINT64,
    };
    offer_metric(properties, &metric);
}

static int probe_from(size_t first)
{
    struct events *events = &plugin.events;
    for (size_t i = first; i < events->count; i++) {
        if (probe_event(&plugin.prober, &events->items[i]) == 0)
            continue;
        if (events->count - first > 1)
            metrihost_fail("%s: %s", events->items[i].name, metrihost_explain());
        events_truncate(events, first);
        return -1;
    }
    if (plan_check_room(events, first) == 0)
        return 0;
    events_truncate(events, first);
    return -1;
}

static SCOREP_Metric_Plugin_MetricProperties *get_event_info(char *token)
{
    SCOREP_Metric_Plugin_MetricProperties *properties = metrihost_properties_new();
    size_t first = plugin.events.count;
    metrihost_fail_clear();
    if (names_parse(&plugin.events, token) || probe_from(first)) {
        if (!host_explains)
            metrihost_print_refusal("metrihost_perf", token);
        return properties;
    }
    for (size_t i = first; i < plugin.events.count; i++)
        offer(&properties, &plugin.events.items[i]);
    return properties;
}

static int32_t add_counter(char *name)
{
    int32_t id = 0;
    while ((size_t)id < plugin.events.count && strcmp(plugin.events.items[id].name, name) != 0)
        id++;
    if ((size_t)id == plugin.events.count)
        return metrihost_fail("get_event_info gave no metric '%s'", name);
    if (target_kind() == METRIHOST_TARGET_SELF && caller_add(&plugin.events, id)) {
        if (!host_explains)
            metrihost_print_refusal("metrihost_perf", name);
        return -1;
    }
    if (!plugin.host)
        return id;
    int32_t *added = APPEND(plugin.added, plugin.added_count);
    return added ? (*added = id) : -1;
}

static uint32_t describe(int32_t id)
{
    return event_is_machine_wide(&plugin.events.items[id]) ? METRIHOST_TRAIT_HOST : 0;
}

static int start(void)
{
    plugin.counters = target_counters_start(plugin.host, plugin.target, &plugin.events,
                                            plugin.added, plugin.added_count);
    return plugin.counters ? 0 : -1;
}

static enum metrihost_read_result read_all(enum metrihost_reading reading, uint64_t *values,
                                           uint8_t *flags)
{
    return target_counters_read(plugin.counters, reading, values, flags);
}

static void command_ended(const struct rusage *usage)
{
    if (plugin.counters && target_kind() == METRIHOST_TARGET_COMMAND)
        target_counters_command_ended(plugin.counters, usage);
}

static void list(const struct metrihost_lister *lister)
{
    list_events(&plugin.prober, lister);
}

SCOREP_METRIC_PLUGIN_ENTRY(metrihost_perf)
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_THREAD,
        .sync = SCOREP_METRIC_SYNC,
        .initialize = initialize,
        .finalize = finalize,
        .get_event_info = get_event_info,
        .add_counter = add_counter,
        .get_optional_value = caller_read,
    };
}

METRIHOST_EXTENSION_ENTRY(metrihost_perf)
{
    static const struct metrihost_extension extension = {
        .size = sizeof extension,
        .flags = METRIHOST_PLUGIN_FOLLOWS_TARGET,
        .default_tokens = "cycles,instructions",
        .connect = connect_to_host,
        .explain = metrihost_explain,
        .describe = describe,
        .start = start,
        .read = read_all,
        .command_ended = command_ended,
        .list = list,
    };
    host_explains = true;
    return &extension;
}
