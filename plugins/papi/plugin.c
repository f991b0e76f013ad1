/* PAPI's presets, native events and component events: from the recorder if it can, else inside. */
#include <string.h>
#include <strings.h>

#include "plugin.h"

static const struct metrihost_host *host;
static struct metrihost_target target; /* METRIHOST_TARGET_SELF without `connect` */

/* Those that get_event_info gave. Their texts must outlive finalize. */
static struct papi_event offered[MOST_EVENTS];
static int offered_count;
/* Those that are counted from outside. */
static struct papi_event added[MOST_EVENTS];
static int added_count;
static bool told_of_agent;
static bool host_explains; /* it has looked the extension up */

static void connect_host(const struct metrihost_host *services,
                         const struct metrihost_target *wanted)
{
    host = services;
    target = *wanted;
}

static int32_t initialize(void)
{
    return 0; /* PAPI is slow to start, so that waits for the first token */
}

static void finalize(void)
{
    inside_stop();
    outside_stop();
    host = NULL;
    target = (struct metrihost_target){0};
    offered_count = added_count = 0;
    told_of_agent = false;
}

static int find_offered(const char *name)
{
    for (int i = 0; i < offered_count; i++)
        if (!strcmp(offered[i].name, name))
            return i;
    return -1;
}

static bool is_counted_inside(const struct papi_event *event)
{
    if (!host)
        return true;
    if (target.kind == METRIHOST_TARGET_SELF || event->reach == REACH_MACHINE)
        return false;
    /* An attached set has one sum for all threads. */
    bool per_thread = target.per_thread && target.kind == METRIHOST_TARGET_COMMAND;
    return event->component != CPU_COMPONENT || per_thread || outside_reaches(&target);
}

static int check_reach(const struct papi_event *event)
{
    if (!host || target.kind == METRIHOST_TARGET_COMMAND || !is_counted_inside(event))
        return 0;
    if (event->component == CPU_COMPONENT && outside_reaches(&target) == PAPI_EPERM)
        return metrihost_fail("perf_event does not let this user measure that; if it is yours or "
                              "the whole machine, run "
                              "`sudo sysctl kernel.perf_event_paranoid=0`");
    return metrihost_fail("here PAPI can count it only inside a command that metrihost starts; "
                          "with -p, -a or --cgroup, ask for the event by perf's name");
}

/* `event` is the one after the last offered. */
static int check_company(const struct papi_event *event)
{
    for (const struct papi_event *other = offered; other < event; other++) {
        if (!strcasecmp(other->papi_name, event->papi_name) &&
            other->preset_domain == event->preset_domain)
            return metrihost_fail("it is the same event as %s; ask for it once", other->name);
        if (other->preset_domain && event->preset_domain &&
            other->preset_domain != event->preset_domain)
            return metrihost_fail("PAPI counts all presets in the same domains; give this one the "
                                  "same modifiers as %s",
                                  other->name);
    }
    /* The plain contract cannot mark a value as an estimate, so nothing is multiplexed there. */
    if (offered_count && is_counted_inside(event) &&
        event_set_try(offered, offered_count + 1, event->component))
        return metrihost_fail("there are too few counters for it beside the events before it; ask "
                              "for fewer, or leave out --per-thread to let them take turns");
    return 0;
}

static const struct papi_event *offer(const char *token)
{
    struct papi_event event;
    if (event_resolve(&event, token) != EVENT_OPENS)
        return NULL;
    int known = find_offered(event.name);
    if (known >= 0)
        return &offered[known];
    if (offered_count == MOST_EVENTS) {
        metrihost_fail("at most %d PAPI events are counted at once; ask for fewer", MOST_EVENTS);
        return NULL;
    }
    offered[offered_count] = event;
    if (check_reach(&event) || check_company(&offered[offered_count]))
        return NULL;
    return &offered[offered_count++];
}

static SCOREP_Metric_Plugin_MetricProperties *get_event_info(char *token)
{
    metrihost_fail_clear();
    SCOREP_Metric_Plugin_MetricProperties *properties = metrihost_properties_new();
    const struct papi_event *event = offer(token);
    if (event) {
        struct metrihost_metric metric = event_metric(event);
        metrihost_properties_add(&properties, &metric);
    } else if (!host_explains) {
        metrihost_print_refusal("metrihost_papi", token);
    }
    return properties;
}

static bool needs_agent(const char *token)
{
    const struct papi_event *event = offer(token);
    if (!event || !is_counted_inside(event))
        return false;
    if (host && !told_of_agent)
        host->problem(host, METRIHOST_NOTE,
                      "each process of the command loads PAPI, and the other metrics include that");
    told_of_agent = true;
    return true;
}

static int32_t add_counter(char *name)
{
    int index = find_offered(name);
    if (index < 0)
        return metrihost_fail("'%s' is no name that get_event_info gave", name);
    if (!host) {
        int32_t id = inside_add(offered, offered_count, index);
        if (id < 0 && !host_explains)
            metrihost_print_refusal("metrihost_papi", name);
        return id;
    }
    if (is_counted_inside(&offered[index]))
        return metrihost_fail("PAPI can count %s only inside the command, through the agent", name);
    for (int id = 0; id < added_count; id++)
        if (!strcmp(added[id].name, name))
            return metrihost_fail("%s is counted already; ask for it once", name);
    added[added_count] = offered[index];
    return added_count++;
}

static uint32_t describe(int32_t id)
{
    return added[id].reach == REACH_MACHINE ? METRIHOST_TRAIT_HOST : METRIHOST_TRAIT_NO_THREADS;
}

static int start(void)
{
    return outside_start(host, &target, added, added_count);
}

SCOREP_METRIC_PLUGIN_ENTRY(metrihost_papi)
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_THREAD,
        .sync = SCOREP_METRIC_SYNC,
        .initialize = initialize,
        .finalize = finalize,
        .get_event_info = get_event_info,
        .add_counter = add_counter,
        .get_optional_value = inside_read,
    };
}

METRIHOST_EXTENSION_ENTRY(metrihost_papi)
{
    static const struct metrihost_extension extension = {
        .size = sizeof extension,
        /* A component may ask a driver or a daemon at each read. */
        .flags = METRIHOST_PLUGIN_FOLLOWS_TARGET | METRIHOST_PLUGIN_SLOW,
        .connect = connect_host,
        .explain = metrihost_explain,
        .needs_agent = needs_agent,
        .describe = describe,
        .start = start,
        .read = outside_read,
        .command_ended = outside_command_ended,
        .list = list_events,
    };
    host_explains = true;
    return &extension;
}
