#include "record/bundled_plugin.h"

#include <errno.h>
#include <stdlib.h>

#include "common/fail.h"
#include "record/selection.h"

enum { THREAD_CHANNEL_CAPACITY = 512 * 1024 };

static bool drain_for_room(struct channel *channel)
{
    struct bundled_plugin *plugin = channel->context;
    pthread_mutex_lock(&plugin->journal_lock);
    bool has_journal = plugin->journal != NULL;
    if (has_journal)
        journal_collect(plugin->journal);
    pthread_mutex_unlock(&plugin->journal_lock);
    return has_journal;
}

static void open_channel(struct bundled_plugin *plugin, struct channel *channel, size_t capacity)
{
    journal_open_channel(plugin->journal, channel, capacity);
    channel->make_room = drain_for_room;
    channel->context = plugin;
}

struct bundled_plugin *bundled_plugin_new(struct session *session, size_t index)
{
    struct bundled_plugin *plugin = xcalloc(1, sizeof *plugin);
    plugin->session = session;
    plugin->journal = session->journal;
    plugin->is_optional = true;
    plugin->thread.hosted.target = session->target;
    pthread_mutex_init(&plugin->journal_lock, NULL);
    open_channel(plugin, &plugin->thread.hosted.channel, CHANNEL_MIN_CAPACITY);
    if (plugin_thread_start(&plugin->thread, index, session->options->plugin_timeout_ns))
        plugin->why_not = xstrdup(fail_message());
    return plugin;
}

static int note_refusal(struct bundled_plugin *plugin, int error)
{
    plugin->lacks_hardware = error && driver_lacks_hardware(&plugin->thread.hosted.driver);
    return error;
}

static int initialize(void *context)
{
    struct bundled_plugin *plugin = context;
    return note_refusal(plugin,
                        hosted_initialize(&plugin->thread.hosted, &plugin->thread.hosted.target));
}

static int add_offered(void *context)
{
    struct bundled_plugin *plugin = context;
    struct driver *driver = &plugin->thread.hosted.driver;
    int error = plugin->is_initialized ? 0 : initialize(plugin);
    if (error)
        return error;
    plugin->is_initialized = true;
    array_for_each (offer, &plugin->offers) {
        if ((error = driver_add_token(driver, offer->event.token, offer->event.label)))
            break;
        offer->is_taken = true;
        offer->needs_agent = driver_needs_agent(driver, offer->event.token);
        if (offer->needs_agent)
            driver_drop_token(driver);
    }
    return note_refusal(plugin, error);
}

static struct event_request copy_event(const struct event_request *event)
{
    return (struct event_request){.token = xstrdup(event->token), .label = xstrdup(event->label)};
}

static void clear_offers(struct bundled_plugin *plugin)
{
    array_for_each (offer, &plugin->offers)
        event_request_free(&offer->event);
    plugin->offers.count = 0;
}

static void keep_taken(struct bundled_plugin *plugin, const struct event_offer *offer)
{
    const struct plugin *tables = &plugin->thread.hosted.driver.plugin;
    struct session *session = plugin->session;
    if (offer->needs_agent) {
        session_run_inside(session, tables->name, tables->path, offer->event.token);
        return;
    }
    *array_push(&plugin->tokens) = copy_event(&offer->event);
    if (session->options->regions.reads_counters &&
        tables->info.run_per == SCOREP_METRIC_PER_THREAD)
        agent_read_at_boundaries(session, tables, &offer->event);
}

int bundled_plugin_offer(struct bundled_plugin *plugin, const struct event_request *events,
                         size_t count, size_t *taken)
{
    *taken = 0;
    if (plugin->why_not)
        return fail(ENODEV, "%s", plugin->why_not);

    clear_offers(plugin);
    for (size_t i = 0; i < count; i++)
        *array_push(&plugin->offers) = (struct event_offer){.event = copy_event(&events[i])};
    int error = plugin_thread_call(&plugin->thread, add_offered);
    if (plugin->thread.loss || !plugin->is_initialized) {
        plugin->why_not = xstrdup(fail_message());
        return fail(ENODEV, "%s", plugin->why_not);
    }
    while (*taken < count && plugin->offers.items[*taken].is_taken)
        keep_taken(plugin, &plugin->offers.items[(*taken)++]);
    return error;
}

/* The contract has no way to remove a counter, and only a counter tells what it measures. */
static int restart_with(struct bundled_plugin *plugin, const bool *is_kept)
{
    hosted_finalize(&plugin->thread.hosted);
    int error = initialize(plugin);
    for (size_t i = 0; !error && i < plugin->tokens.count; i++) {
        const struct event_request *event = &plugin->tokens.items[i];
        if (is_kept[i])
            error = driver_add_token(&plugin->thread.hosted.driver, event->token, event->label);
    }
    return error ? error : hosted_add_counters(&plugin->thread.hosted, plugin->is_optional);
}

static int start(void *context)
{
    struct bundled_plugin *plugin = context;
    const struct counters *counters = &plugin->thread.hosted.counters;
    int error = hosted_add_counters(&plugin->thread.hosted, plugin->is_optional);
    if (error)
        return error;
    AUTO_FREE bool *is_kept = xcalloc(plugin->tokens.count, sizeof *is_kept);
    bool keeps_all = true;
    array_for_each (counter, counters) {
        bool keeps =
            counter->traits & METRIHOST_TRAIT_HOST ? plugin->keeps_host : plugin->keeps_rest;
        is_kept[counter->metric->token] |= keeps;
        keeps_all &= keeps;
    }
    if (!keeps_all && (error = restart_with(plugin, is_kept)))
        return error;
    return counters->count ? hosted_start(&plugin->thread.hosted) : 0;
}

int bundled_plugin_start(struct bundled_plugin *plugin)
{
    enum scope scope = scope_decode(counters_scope_of(&plugin->thread.hosted.driver.plugin));
    plugin->keeps_host = session_covers(plugin->session, SCOPE_HOST);
    plugin->keeps_rest = session_covers(plugin->session, scope);
    if (scope == SCOPE_HOST && !plugin->keeps_host)
        return 0;
    if (plugin->thread.hosted.target.per_thread)
        open_channel(plugin, &plugin->thread.hosted.thread_channel, THREAD_CHANNEL_CAPACITY);
    return plugin_thread_call(&plugin->thread, start);
}

void bundled_plugin_report_loss(struct bundled_plugin *plugin, enum metrihost_severity severity,
                                const char *cost)
{
    if (!plugin->thread.loss || plugin->is_loss_reported)
        return;
    plugin->is_loss_reported = true;
    pthread_mutex_lock(&plugin->journal_lock);
    plugin->journal = NULL;
    pthread_mutex_unlock(&plugin->journal_lock);

    struct session *session = plugin->session;
    journal_abandon_channel(session->journal, &plugin->thread.hosted.channel);
    journal_abandon_channel(session->journal, &plugin->thread.hosted.thread_channel);
    channel_problem(&session->channel, severity, plugin->thread.source, "the plugin %s; %s",
                    plugin->thread.loss, cost);
}

void bundled_plugin_free(struct bundled_plugin *plugin)
{
    if (!plugin)
        return;
    if (!plugin_thread_end(&plugin->thread)) {
        bundled_plugin_report_loss(plugin, METRIHOST_WARNING, "no data is lost");
        return;
    }
    array_for_each (token, &plugin->tokens)
        event_request_free(token);
    free(plugin->tokens.items);
    clear_offers(plugin);
    free(plugin->offers.items);
    free(plugin->why_not);
    free(plugin);
}
