#include <string.h>

#include "model/roles.h"
#include "record/bundled_plugin.h"
#include "record/cpuinfo.h"
#include "record/selection.h"

#define SET "stalls"
#define CYCLES "cycles"
#define USER_LABEL ":u"

/* The names that the set gives its events. */
static const struct {
    const char *name, *role;
} roles[] = {
    {"load-stalls", ROLE_MEMORY_STALLS},     {"memory-stalls", ROLE_MEMORY_STALLS},
    {"store-stalls", ROLE_STORE_STALLS},     {"store-queue-stalls", ROLE_UNCLEAR_STALLS},
    {"backend-stalls", ROLE_UNCLEAR_STALLS},
};

static struct bundled_plugin *plugin_named(const struct resolution *resolution, const char *source)
{
    return resolution->plugins[bundled_find(source, strlen(source))];
}

/* The run's name for the plugin's metric NAME with that label, or NULL. */
static const char *find_metric(const struct bundled_plugin *plugin, const char *name,
                               const char *label)
{
    const struct driver *driver = &plugin->thread.hosted.driver;
    AUTO_FREE char *labelled = xasprintf("%s%s", name, label);
    for (size_t i = 0; i < driver->metric_count; i++)
        if (strcmp(driver->metrics[i].plugin_name, labelled) == 0)
            return driver->metrics[i].properties.name;
    return NULL;
}

/* Threads and regions take a second set of counters, and what the user names comes first. */
static bool has_counters_to_spare(const struct resolution *resolution)
{
    const struct session *session = resolution->session;
    const struct record_options *options = session->options;
    const struct bundled_plugin *papi = plugin_named(resolution, "papi");
    return selection_has_defaults(&options->selection) && !session_is_node(session) &&
           !options->per_thread && !options->regions.reads_counters &&
           !options->selection.plugins.count && plugin_named(resolution, "perf")->is_optional &&
           (!papi || papi->is_optional);
}

/* As one weak group with the modifier F, they are taken together, and only if counters are free. */
static void offer_events(struct bundled_plugin *perf)
{
    CLEANUP(set_free) struct set set = {0};
    CLEANUP(selection_free) struct selection selection = {0};
    if (set_load(&set, SET, cpuinfo_family()) || *set.cannot ||
        selection_add_set_events(&selection, &set))
        return;
    CLEANUP(strings_free) struct strings tokens = {0};
    array_for_each (event, &selection.events)
        if (strcmp(event->token, CYCLES) != 0)
            strings_add(&tokens, event->token);
    AUTO_FREE char *members = strings_join(&tokens, ",");
    AUTO_FREE char *group = xasprintf("{%s}:WF", members);
    bundled_plugin_offer(perf, &(struct event_request){.token = group, .label = group}, 1,
                         &(size_t){0});
}

static void record_roles(struct channel *channel, const struct bundled_plugin *perf,
                         const char *label)
{
    bool has_stalls = false;
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        const char *name = find_metric(perf, roles[i].name, label);
        if (name)
            channel_fact(channel, roles[i].role, name);
        has_stalls |= name != NULL;
    }
    if (has_stalls)
        channel_fact(channel, FACT_STALLS_AMONG, find_metric(perf, CYCLES, label));
}

void stalls_prepare(struct resolution *resolution)
{
    struct bundled_plugin *perf = plugin_named(resolution, "perf");
    if (!perf || perf->thread.loss)
        return;
    const char *label = find_metric(perf, CYCLES, "") ? "" : USER_LABEL;
    if (!find_metric(perf, CYCLES, label))
        return;
    if (has_counters_to_spare(resolution))
        offer_events(perf);
    if (!perf->thread.loss)
        record_roles(&resolution->session->channel, perf, label);
}
