/* A worker's work for `metrihost check`: one pass through the contract. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/fail.h"
#include "common/hosted.h"
#include "helpers/worker/callback_wrappers.h"
#include "helpers/worker/worker.h"

#define INTERVAL_NS (10 * NS_PER_MS)

enum { MOST_TIMINGS = 4096, MOST_STRICT_METRICS = 255, READS_ON_SECOND_THREAD = 3 };

/* The counters of one thread. */
struct instance {
    struct counters *counters;
    struct inspected_series series[DRIVER_MOST_METRICS];
};

static struct trial_page *page;
static struct hosted hosted; /* its channels have no ring, so what the driver stores is dropped */
static struct driver *const driver = &hosted.driver;
static struct counters second_counters;
static struct instance first, second;
static uint64_t timings[MOST_TIMINGS];

static int initialize(void)
{
    static const struct metrihost_target self = {.size = sizeof self, .interval_ns = INTERVAL_NS};
    return hosted_initialize(&hosted, &self);
}

static bool has_room_for_name(const struct metrihost_lister *lister, const char *name)
{
    return page->table.listed_count < TRIAL_MOST_LISTED;
}

static void keep_name(const struct metrihost_lister *lister, const struct metrihost_listing *entry)
{
    if (!entry->why_not && has_room_for_name(lister, entry->name))
        snprintf(page->table.listed[page->table.listed_count++], TRIAL_NAME_SIZE, "%s",
                 entry->name);
}

static void read_table(void)
{
    static const struct metrihost_lister lister = {
        .size = sizeof lister,
        .depth = METRIHOST_LIST_COMMON,
        .wanted = has_room_for_name,
        .add = keep_name,
    };
    const struct plugin *plugin = &driver->plugin;
    const char *tokens = plugin->extension.default_tokens;
    struct trial_table *table = &page->table;
    table->version = plugin->info.plugin_version;
    table->run_per = plugin->info.run_per;
    table->sync = plugin->info.sync;
    table->has_extension = plugin->has_extension;
    table->is_read = true;
    WATCHED(
        driver->activity, CALLBACK_EXTENSION,
        snprintf(table->default_tokens, sizeof table->default_tokens, "%s", tokens ? tokens : ""));
    inspect_table(plugin);
    if (plugin->extension.list && plugin_validate(plugin) == 0 && initialize() == 0)
        WATCHED(driver->activity, CALLBACK_EXTENSION, plugin->extension.list(&lister));
}

static void add_token(const char *token, enum rule rule_of_refusal)
{
    int error = driver_add_token(driver, token, NULL);
    if (!error || wrappers_saw_bad_properties())
        return;
    if (error == -ENOENT)
        inspect_note(rule_of_refusal, "get_event_info gave no metric for the token '%s'%s", token,
                     plugin_measures_caller(&driver->plugin)
                         ? "; if that names something in your program, try it with `metrihost run`"
                         : "");
    else
        inspect_note(rule_of_refusal, "token '%s': %s", token, fail_message());
}

static void add_tokens(char **tokens)
{
    for (; *tokens; tokens++)
        add_token(*tokens, page->tokens_are_guesses ? RULE_LEFT_OUT : RULE_REFUSAL);
    if (!page->tokens_are_guesses || driver->metric_count)
        return;
    for (size_t i = 0; i < page->table.listed_count && !driver->metric_count; i++)
        driver_add_token(driver, page->table.listed[i], NULL);
    /* The failure of the guesses is then either no news, or the reason why nothing is checked. */
    if (!driver->metric_count)
        page->findings[RULE_REFUSAL] = page->findings[RULE_LEFT_OUT];
    page->findings[RULE_LEFT_OUT].count = 0;
}

static void describe_metrics(void)
{
    for (size_t i = 0; i < driver->metric_count; i++) {
        const struct driver_metric *metric = &driver->metrics[i];
        struct trial_metric *summary = &page->metrics[page->metric_count++];
        snprintf(summary->name, sizeof summary->name, "%s", metric->properties.name);
        snprintf(summary->unit, sizeof summary->unit, "%s", metric->properties.unit);
        if (strcmp(metric->properties.name, metric->plugin_name) != 0)
            inspect_note(RULE_REPEATED_NAME, "more than one metric is named '%s'",
                         metric->plugin_name);
    }
    if (driver->plugin.info.sync == SCOREP_METRIC_STRICTLY_SYNC &&
        driver->metric_count > MOST_STRICT_METRICS)
        inspect_note(RULE_STRICT_COUNTERS, "it gives %zu STRICTLY_SYNC metrics",
                     driver->metric_count);
}

/* After counters_add. `where` completes a sentence. */
static void set_up_instance(struct instance *instance, struct counters *counters, const char *where)
{
    bool is_strict = driver->plugin.info.sync == SCOREP_METRIC_STRICTLY_SYNC;
    enum rule rule = counters->count ? RULE_LEFT_OUT : RULE_REFUSAL;
    if (is_strict)
        rule = RULE_STRICT_COUNTERS;
    instance->counters = counters;
    size_t added = 0;
    for (size_t i = 0; i < driver->metric_count; i++) {
        const metric_properties *properties = &driver->metrics[i].properties;
        if (added < counters->count && counters->items[added].metric == &driver->metrics[i])
            instance->series[added++] =
                (struct inspected_series){.properties = properties, .summary = &page->metrics[i]};
        else
            inspect_note(rule, "add_counter failed for '%s'%s: %s", properties->name, where,
                         driver_explain(driver, "it returned a negative id"));
    }
}

static void inspect_ids(const struct counters *counters)
{
    for (const struct counter *one = counters->items; one < counters->items + counters->count;
         one++)
        for (const struct counter *other = counters->items; other < one; other++)
            if (one->id == other->id) {
                inspect_note(RULE_REPEATED_ID, "add_counter gave '%s' and '%s' the same id",
                             other->metric->properties.name, one->metric->properties.name);
                return;
            }
}

static void note_timing(uint64_t ns)
{
    timings[page->cost.reads++ % MOST_TIMINGS] = ns;
    page->cost.longest_ns = MAX(page->cost.longest_ns, ns);
}

static void take_reading(struct instance *instance, enum metrihost_reading reading)
{
    struct counters *counters = instance->counters;
    bool is_async = plugin_is_async(&driver->plugin);
    /* The driver leaves these alone if no reading is due. */
    memset(counters->flags, METRIHOST_VALUE_MISSING, counters->count);
    wrappers_expect_lists(instance->series);
    uint64_t start = clock_now();
    counters_read(counters, reading, start);
    uint64_t ns = is_async ? wrappers_listing_ns() : clock_now() - start;
    if (ns && counters->last_attempt == start)
        note_timing(ns);
    for (size_t i = 0; !is_async && i < counters->count; i++)
        inspect_value(&instance->series[i], counters->values[i], counters->flags[i]);
}

static void close_instance(struct instance *instance)
{
    wrappers_expect_lists(instance->series);
    counters_close(instance->counters, 0);
    if (wrappers_listing_ns())
        note_timing(wrappers_listing_ns());
}

static void *live_as_second_thread(void *unused)
{
    second_counters = (struct counters){.driver = driver, .channel = &hosted.channel};
    if (counters_add(&second_counters, true))
        return NULL;
    set_up_instance(&second, &second_counters, " on a second thread");
    counters_open(&second_counters);
    take_reading(&second, METRIHOST_READING_FIRST);
    for (int i = 0; i < READS_ON_SECOND_THREAD; i++)
        take_reading(&second, METRIHOST_READING_TICK);
    take_reading(&second, METRIHOST_READING_LAST);
    return NULL;
}

/* The first waits meanwhile, so that a fault has one callback to blame. */
static void try_second_thread(void)
{
    pthread_t thread;
    if (driver->plugin.info.run_per == SCOREP_METRIC_PER_THREAD &&
        plugin_measures_caller(&driver->plugin) &&
        pthread_create(&thread, NULL, live_as_second_thread, NULL) == 0)
        pthread_join(thread, NULL);
}

static void tick(void *context, uint64_t now)
{
    struct schedule *schedule = context;
    activity_leave(driver->activity); /* a sign of life, also when no callback is due */
    if (schedule->ticks % (plugin_period(&driver->plugin, INTERVAL_NS) / schedule->period_ns) == 0)
        take_reading(&first, METRIHOST_READING_TICK);
    if (now - schedule->start >= page->duration_ns)
        schedule_stop(schedule);
}

static double background_cpu_ns(void)
{
    uint64_t ours = clock_read(CLOCK_THREAD_CPUTIME_ID);
    return (double)(clock_read(CLOCK_PROCESS_CPUTIME_ID) - ours);
}

static void tick_for_a_while(void)
{
    struct schedule schedule = {
        .period_ns = MIN(plugin_period(&driver->plugin, INTERVAL_NS), INTERVAL_NS),
        .start = clock_now(),
    };
    schedule.most_period_ns = schedule.period_ns;
    double before = background_cpu_ns();
    schedule_run(&schedule, tick, &schedule);
    page->cost.background_share =
        MAX(background_cpu_ns() - before, 0) / (double)(clock_now() - schedule.start);
}

static int compare_timings(const void *one, const void *other)
{
    uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

static void sum_up(void)
{
    size_t count = MIN(page->cost.reads, MOST_TIMINGS);
    qsort(timings, count, sizeof *timings, compare_timings);
    page->cost.median_ns = timings[count / 2];
    for (size_t i = 0; i < hosted.counters.count; i++)
        if (!first.series[i].summary->samples)
            inspect_note(RULE_NO_VALUE, "metric '%s' gave no value", first.series[i].summary->name);
}

static void measure(void)
{
    counters_open(&hosted.counters);
    driver_synchronize(driver, SCOREP_METRIC_SYNCHRONIZATION_MODE_BEGIN);
    take_reading(&first, METRIHOST_READING_FIRST);
    tick_for_a_while();
    try_second_thread();
    take_reading(&first, METRIHOST_READING_LAST);
    driver_synchronize(driver, SCOREP_METRIC_SYNCHRONIZATION_MODE_END);
    if (second.counters)
        close_instance(&second);
    close_instance(&first);
    sum_up();
}

static int walk(char **tokens)
{
    int error = initialize();
    if (error)
        return error;
    add_tokens(tokens);
    describe_metrics();
    if ((error = hosted_add_counters(&hosted, true)))
        return error;
    set_up_instance(&first, &hosted.counters, "");
    inspect_ids(&hosted.counters);
    if (hosted.counters.count && !(error = hosted_start(&hosted)))
        measure();
    return error;
}

static void walk_and_finalize(char **tokens)
{
    int inheritable = inspect_count_inheritable();
    if (walk(tokens))
        inspect_note(RULE_REFUSAL, "%s", fail_message());
    wrappers_inspect_kept_texts();
    int leaked = inspect_count_inheritable() - inheritable;
    hosted_finalize(&hosted);
    if (page->pass != PASS_PLAIN)
        return;
    if (leaked > 0)
        inspect_note(RULE_LEAKED_DESCRIPTOR, "%d of its descriptors would survive an exec", leaked);
    int threads = inspect_count_threads();
    if (threads)
        inspect_note(RULE_LEFT_THREAD, "%d of its threads still ran after finalize", threads);
    wrappers_free_properties();
}

static void take_pass(const struct worker_request *request)
{
    struct plugin *plugin = &driver->plugin;
    if (page->pass == PASS_TABLE) {
        read_table();
        return;
    }
    if (page->pass != PASS_EXTENSION) {
        plugin->has_extension = false;
        plugin->extension = (struct metrihost_extension){.explain = plugin->extension.explain};
    }
    wrappers_install(driver, page->pass);
    if (page->pass != PASS_STRAY)
        walk_and_finalize(request->tokens);
    else if (initialize() == 0)
        driver_add_token(driver, *request->tokens, NULL);
}

void worker_trial(const struct worker_request *request)
{
    page = (struct trial_page *)request->status;
    inspect_start(page);
    driver->activity = &request->status->activity;

    int error = worker_load(request, &driver->plugin);
    if (!error)
        take_pass(request);
    /* Some plugins crash in finalize unless they were read: no fault of the stray token. */
    if (page->pass != PASS_STRAY)
        hosted_finalize(&hosted);
    worker_step_done(request, error);
}
