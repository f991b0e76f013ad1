/* A worker's steps in a run; protocol.h lists them. */
#include <stdio.h>

#include "common/clock.h"
#include "common/hosted.h"
#include "helpers/worker/worker.h"

static struct worker_page *page;
static struct hosted hosted;

static bool wait_for_room(struct channel *channel)
{
    uint64_t before = channel->ring.memory->taken;
    worker_say(WORKER_NEEDS_ROOM);
    while (channel->ring.memory->taken == before && before != channel->ring.position)
        nanosleep(&(struct timespec){.tv_nsec = 100 * NS_PER_US}, NULL);
    return true;
}

static struct channel open_channel(enum worker_ring index)
{
    return (struct channel){
        .ring = ring_over((char *)page + WORKER_RING_OFFSET(index), WORKER_RING_CAPACITY),
        .make_room = wait_for_room,
    };
}

static int load(const struct worker_request *request)
{
    struct plugin *plugin = &hosted.driver.plugin;
    int error = worker_load(request, plugin);
    if (error || (error = plugin_validate(plugin)))
        return error;
    page->is_async = plugin_is_async(plugin);
    page->scope = counters_scope_of(plugin);
    return 0;
}

static int prepare(char **tokens)
{
    const struct plugin *plugin = &hosted.driver.plugin;
    if (plugin->info.plugin_version > SCOREP_METRIC_PLUGIN_VERSION)
        channel_problem(&hosted.channel, METRIHOST_WARNING, plugin->name,
                        "it is written for version %u of the plugin interface, and is run as "
                        "version %d",
                        plugin->info.plugin_version, SCOREP_METRIC_PLUGIN_VERSION);
    int error = hosted_initialize(&hosted, &page->target);
    for (char **token = tokens; !error && *token; token++)
        error = driver_add_token(&hosted.driver, *token, NULL);
    if (error || (error = hosted_add_counters(&hosted, false)) || (error = hosted_start(&hosted)))
        return error;

    size_t length = 0;
    for (size_t i = 0; i < hosted.counters.count && length < sizeof page->metric_names; i++)
        length += (size_t)snprintf(page->metric_names + length, sizeof page->metric_names - length,
                                   "%s\n", hosted.counters.items[i].metric->properties.name);
    return 0;
}

static void tick(void *context, uint64_t now)
{
    static bool was_filling;
    hosted_tick(&hosted, now);
    /* Many metrics at a short interval would fill the ring between two regular drains. */
    bool is_filling = !channel_has_room(&hosted.channel, WORKER_RING_CAPACITY / 2);
    if (is_filling && !was_filling)
        worker_say(WORKER_NEEDS_ROOM);
    was_filling = is_filling;
}

/* Returns whether to go on. */
static bool begin(const struct worker_request *request)
{
    hosted_begin(&hosted);
    for (;;) {
        page->first = hosted.first;
        if (!worker_step_done(request, 0))
            return false;
        if (!page->renews_first)
            return true;
        hosted_renew_first(&hosted);
    }
}

static void run(void)
{
    hosted_run(&hosted, &page->schedule, tick);
    counters_count_missed(&hosted.counters, page->schedule.missed_ticks);
    hosted_read_last(&hosted, page->command_ended ? &page->usage : NULL);
    hosted_end(&hosted);
}

void worker_record(const struct worker_request *request)
{
    page = (struct worker_page *)request->status;
    hosted.driver.activity = &request->status->activity;
    hosted.channel = open_channel(WORKER_RING_SAMPLES);
    hosted.thread_channel = open_channel(WORKER_RING_THREADS);

    if (worker_step_done(request, load(request)) &&
        worker_step_done(request, prepare(request->tokens)) && begin(request)) {
        run();
        worker_say(WORKER_DONE);
    }
    hosted_finalize(&hosted);
}
