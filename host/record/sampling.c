#include "record/sampling.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "record/resolve.h"

enum { THREAD_CHANNEL_CAPACITY = 512 * 1024, SAMPLER_STACK_SIZE = 512 * 1024 };

/* One thread and its plugins. All the quick ones that tick at the user's interval share one. */
struct sampler {
    struct schedule schedule;
    struct hosted *plugins[BUNDLED_COUNT];
    size_t count;
    pthread_t thread;
    bool running;
};

struct sampling {
    struct source source;
    struct session *session;
    struct resolution resolution;
    struct sampler samplers[BUNDLED_COUNT + 1]; /* the first is the shared one */
    size_t sampler_count;
    ARRAY(struct hosted *) asynchronous; /* these sample by themselves */
};

static void tick(void *context, uint64_t now)
{
    struct sampler *sampler = context;
    for (size_t i = 0; i < sampler->count; i++)
        hosted_tick(sampler->plugins[i], i == 0 ? now : clock_now());
}

static void *run_sampler(void *context)
{
    struct sampler *sampler = context;
    schedule_run(&sampler->schedule, tick, sampler);
    return NULL;
}

/* The quick plugins go last here and first at the end, so that they see the least of ours. */
static void begin(struct source *source)
{
    struct sampling *sampling = (struct sampling *)source;
    array_for_each (hosted, &sampling->asynchronous)
        hosted_begin(*hosted);
    for (size_t s = sampling->sampler_count; s-- > 0;)
        for (size_t i = 0; i < sampling->samplers[s].count; i++)
            hosted_begin(sampling->samplers[s].plugins[i]);
}

static void start_threads(struct sampling *sampling)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SAMPLER_STACK_SIZE); /* too small for a huge page */
    for (size_t s = 0; s < sampling->sampler_count; s++) {
        struct sampler *sampler = &sampling->samplers[s];
        if (!sampler->count)
            continue;
        int code = pthread_create(&sampler->thread, &attributes, run_sampler, sampler);
        sampler->running = code == 0;
        if (code)
            channel_problem(&sampling->session->channel, METRIHOST_LOSS, "metrihost",
                            "no sampling thread (%s): there are totals, but no timeline",
                            strerror(code));
    }
    pthread_attr_destroy(&attributes);
}

/* Where the first tick is far off, a very short command needs no thread at all. */
static void run(struct source *source, uint64_t start)
{
    const uint64_t delay = 2 * NS_PER_MS;
    struct sampling *sampling = (struct sampling *)source;
    for (size_t s = 0; s < sampling->sampler_count; s++)
        sampling->samplers[s].schedule.start = start;
    if (sampling->session->options->interval_ns >= 4 * delay)
        source->due = start + delay;
    else
        start_threads(sampling);
}

static void attend(struct source *source)
{
    struct sampling *sampling = (struct sampling *)source;
    if (source->due)
        start_threads(sampling);
    source->due = 0;
    array_for_each (hosted, &sampling->asynchronous)
        hosted_tick(*hosted, clock_now());
}

static void stop_sampler(struct session *session, struct sampler *sampler,
                         const struct rusage *usage)
{
    if (sampler->running)
        pthread_join(sampler->thread, NULL);
    else if (sampler->count)
        sampler->schedule.missed_ticks =
            (clock_now() - sampler->schedule.start) / sampler->schedule.period_ns;
    bool in_facts = sampler->count && session_record_ticks(session, &sampler->schedule);
    for (size_t i = sampler->count; i-- > 0;) {
        if (!in_facts)
            counters_count_missed(&sampler->plugins[i]->counters, sampler->schedule.missed_ticks);
        hosted_read_last(sampler->plugins[i], usage);
    }
}

static void stop(struct source *source, const struct rusage *usage)
{
    struct sampling *sampling = (struct sampling *)source;
    for (size_t s = 0; s < sampling->sampler_count; s++)
        if (sampling->samplers[s].running)
            schedule_stop(&sampling->samplers[s].schedule);
    for (size_t s = 0; s < sampling->sampler_count; s++)
        stop_sampler(sampling->session, &sampling->samplers[s], usage);
}

static void finish(struct source *source)
{
    struct sampling *sampling = (struct sampling *)source;
    array_for_each (hosted, &sampling->asynchronous)
        hosted_end(*hosted);
    for (size_t s = 0; s < sampling->sampler_count; s++)
        for (size_t i = 0; i < sampling->samplers[s].count; i++)
            hosted_end(sampling->samplers[s].plugins[i]);
}

static void free_sampling(struct source *source)
{
    struct sampling *sampling = (struct sampling *)source;
    resolution_free(&sampling->resolution);
    free(sampling->asynchronous.items);
    free(sampling);
}

static void assign(struct sampling *sampling, struct hosted *hosted)
{
    const struct plugin *plugin = &hosted->driver.plugin;
    if (plugin_is_async(plugin)) {
        *array_push(&sampling->asynchronous) = hosted;
        return;
    }
    uint64_t interval = sampling->session->options->interval_ns;
    uint64_t period = plugin_period(plugin, interval);
    bool shares = period == interval && !(plugin->extension.flags & METRIHOST_PLUGIN_SLOW);
    struct sampler *sampler = &sampling->samplers[shares ? 0 : sampling->sampler_count++];
    sampler->schedule.in_one_process = true;
    sampler->schedule.period_ns = period;
    sampler->plugins[sampler->count++] = hosted;
}

/* In a job, the node's recorder and the ranks each keep their own share of the counters. */
static int add_covered_counters(struct session *session, struct resolved_plugin *plugin,
                                bool optional)
{
    struct hosted *hosted = &plugin->hosted;
    enum stream_scope scope = counters_scope_of(&hosted->driver.plugin);
    if (scope == STREAM_OF_HOST && !session_covers(session, scope))
        return 0;
    int error = hosted_add_counters(hosted, optional);

    AUTO_FREE bool *keep = xcalloc(plugin->tokens.count, sizeof *keep);
    size_t covered = 0;
    for (size_t i = 0; !error && i < hosted->counters.count; i++) {
        const struct counter *counter = &hosted->counters.items[i];
        if (session_covers(session,
                           counter->traits & METRIHOST_TRAIT_HOST ? STREAM_OF_HOST : scope)) {
            keep[counter->metric->token] = true;
            covered++;
        }
    }
    if (error || covered == hosted->counters.count)
        return error;
    error = resolve_again(plugin, keep);
    return error ? error : hosted_add_counters(hosted, optional);
}

static int start_plugin(struct sampling *sampling, struct resolved_plugin *plugin)
{
    struct session *session = sampling->session;
    struct hosted *hosted = &plugin->hosted;
    bool optional = sampling->resolution.is_default;
    if (session->target.per_thread)
        journal_open_channel(session->journal, &hosted->thread_channel, THREAD_CHANNEL_CAPACITY);
    int error = add_covered_counters(session, plugin, optional);
    if (!error && hosted->counters.count)
        error = hosted_start(hosted);
    if (error && optional)
        channel_problem(&session->channel, METRIHOST_WARNING, hosted->driver.source,
                        "its metrics are left out: %s", fail_message());
    if (error || !hosted->counters.count)
        return error && !optional ? fail_context(error, "%s", hosted->driver.source) : 0;

    assign(sampling, hosted);
    uint64_t period = plugin_period(&hosted->driver.plugin, session->options->interval_ns);
    journal_enlarge_channel(session->journal, &hosted->channel,
                            session_ring_capacity(period, hosted->counters.count));
    for (size_t i = 0; i < hosted->counters.count; i++) {
        const struct counter *counter = &hosted->counters.items[i];
        strings_add(&session->metric_names, counter->metric->properties.name);
        if (counter->traits & METRIHOST_TRAIT_IN_TOTAL &&
            !strings_contain(&session->metric_names, "energy"))
            strings_add(&session->metric_names, "energy");
    }
    return 0;
}

int sampling_prepare(struct session *session)
{
    static const struct source_methods methods = {begin, run, attend, stop, finish, free_sampling};
    struct sampling *sampling = xcalloc(1, sizeof *sampling);
    *sampling =
        (struct sampling){.source = {&methods, .fd = -1}, .session = session, .sampler_count = 1};
    session_add_source(session, &sampling->source);

    int error = resolve_events(session, &sampling->resolution);
    for (size_t i = 0; !error && i < BUNDLED_COUNT; i++) {
        struct resolved_plugin *plugin = sampling->resolution.plugins[i];
        if (plugin && plugin->hosted.driver.metric_count)
            error = start_plugin(sampling, plugin);
    }
    return error;
}
