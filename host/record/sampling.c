#include <string.h>

#include "common/fail.h"
#include "record/bundled_plugin.h"

static struct bundled_plugin *plugin_of(struct source *source)
{
    return CONTAINER_OF(source, struct bundled_plugin, source);
}

/* The tasks of the plugin's thread. */

static int take_first(void *context)
{
    struct plugin_thread *thread = context;
    hosted_begin(&thread->hosted);
    return 0;
}

static int take_first_again(void *context)
{
    struct plugin_thread *thread = context;
    hosted_renew_first(&thread->hosted);
    return 0;
}

static void tick(void *context, uint64_t now)
{
    hosted_tick(context, now);
}

static int sample_to_end(void *context)
{
    struct bundled_plugin *plugin = context;
    struct hosted *hosted = &plugin->thread.hosted;
    hosted_run(hosted, &plugin->schedule, tick);
    if (!plugin->keeps_run_ticks && !plugin_is_async(&hosted->driver.plugin))
        counters_count_missed(&hosted->counters, plugin->schedule.missed_ticks);
    hosted_read_last(hosted, plugin->command_ended ? &plugin->usage : NULL);
    hosted_end(hosted);
    return 0;
}

/* The source's methods. */

static void begin(struct source *source)
{
    plugin_thread_order(&plugin_of(source)->thread, take_first);
}

static void renew_first(struct source *source)
{
    plugin_thread_order(&plugin_of(source)->thread, take_first_again);
}

static struct reading_time await_first(struct source *source)
{
    struct bundled_plugin *plugin = plugin_of(source);
    if (plugin_thread_await(&plugin->thread) == 0)
        return plugin->thread.hosted.first;
    bundled_plugin_report_loss(plugin, METRIHOST_LOSS, "its metrics are lost");
    return (struct reading_time){0};
}

static void run(struct source *source, uint64_t start)
{
    struct bundled_plugin *plugin = plugin_of(source);
    session_start_schedule(plugin->session, &plugin->schedule, start);
    if (!plugin->thread.start_errno)
        plugin_thread_order(&plugin->thread, sample_to_end);
    else
        channel_problem(&plugin->session->channel, METRIHOST_LOSS, plugin->thread.source,
                        "no sampling thread (%s): there are totals, but no timeline",
                        strerror(plugin->thread.start_errno));
}

/* A tick that hangs is not given up before the end, since it may yet return. */
static void attend(struct source *source)
{
    plugin_thread_look(&plugin_of(source)->thread);
}

static void stop(struct source *source, const struct rusage *usage)
{
    struct bundled_plugin *plugin = plugin_of(source);
    plugin->command_ended = usage != NULL;
    if (usage)
        plugin->usage = *usage;
    schedule_stop(&plugin->schedule);
    if (plugin->thread.start_errno)
        plugin_thread_order(&plugin->thread, sample_to_end);
}

static void finish(struct source *source)
{
    struct bundled_plugin *plugin = plugin_of(source);
    /* The bundled ones that are asynchronous are drained early, so they hold few samples. */
    plugin->thread.timeout_ns = session_final_timeout(plugin->session, false);
    if (plugin_thread_await(&plugin->thread))
        bundled_plugin_report_loss(plugin, METRIHOST_LOSS, "its metrics end there");
    else if (plugin->keeps_run_ticks)
        session_record_ticks(plugin->session, &plugin->schedule);
}

static void free_source(struct source *source)
{
    bundled_plugin_free(plugin_of(source));
}

/* Returns whether it has anything to measure, or an error that stops the run. */
static int start_plugin(struct bundled_plugin *plugin)
{
    int error = bundled_plugin_start(plugin);
    if (!error)
        return plugin->thread.hosted.counters.count > 0;
    const char *source = plugin->thread.source;
    if (!plugin->thread.loss && !plugin->is_optional)
        return fail_context(error, "%s", source);

    if (!plugin->thread.loss)
        channel_problem(&plugin->session->channel, METRIHOST_WARNING, source,
                        "its metrics are left out: %s", fail_message());
    resolve_note_failed_start(plugin);
    return 0;
}

static void add_metric_names(struct session *session, const struct counters *counters)
{
    array_for_each (counter, counters) {
        strings_add(&session->metric_names, counter->metric->properties.name);
        if (counter->traits & METRIHOST_TRAIT_IN_TOTAL)
            strings_add_once(&session->metric_names, "energy");
    }
}

static void add_source(struct session *session, struct bundled_plugin *plugin)
{
    static const struct source_methods methods = {
        .begin = begin,
        .await_first = await_first,
        .renew_first = renew_first,
        .run = run,
        .attend = attend,
        .stop = stop,
        .finish = finish,
        .free = free_source,
    };
    struct hosted *hosted = &plugin->thread.hosted;
    bool is_slow = hosted->driver.plugin.extension.flags & METRIHOST_PLUGIN_SLOW ||
                   plugin_is_async(&hosted->driver.plugin);
    plugin->source = (struct source){
        .methods = &methods, .fd = -1, .pace = is_slow ? SOURCE_SLOW : SOURCE_QUICK};
    plugin->schedule.in_one_process = true;
    bool follows_target = hosted->driver.plugin.extension.flags & METRIHOST_PLUGIN_FOLLOWS_TARGET;
    plugin->schedule.eases =
        follows_target && plugin->is_optional && !session->options->is_interval_given;
    uint64_t sample_period = plugin_period(&hosted->driver.plugin, session->options->interval_ns);
    journal_enlarge_channel(session->journal, &hosted->channel,
                            session_ring_capacity(sample_period, hosted->counters.count));
    add_metric_names(session, &hosted->counters);
    const struct job_hooks *job = session->options->job_hooks;
    if (job && job->note_plugin)
        job->note_plugin(session, &hosted->driver);
    session_add_source(session, &plugin->source);
}

static bool ticks_at_interval(const struct bundled_plugin *plugin)
{
    return !plugin_is_async(&plugin->thread.hosted.driver.plugin) &&
           hosted_period(&plugin->thread.hosted) == plugin->thread.hosted.target.interval_ns;
}

int sampling_prepare(struct session *session)
{
    CLEANUP(resolution_free) struct resolution resolution = {.session = session};
    int error = resolve_events(&resolution);
    bool ticks_are_kept = false;
    for (size_t i = 0; !error && i < BUNDLED_COUNT; i++) {
        struct bundled_plugin *plugin = resolution.plugins[i];
        int started = plugin && plugin->tokens.count ? start_plugin(plugin) : 0;
        error = started < 0 ? started : 0;
        if (started <= 0)
            continue;
        resolution.plugins[i] = NULL; /* it is the session's now */
        add_source(session, plugin);
        plugin->keeps_run_ticks = !ticks_are_kept && ticks_at_interval(plugin);
        ticks_are_kept |= plugin->keeps_run_ticks;
    }
    return error;
}
