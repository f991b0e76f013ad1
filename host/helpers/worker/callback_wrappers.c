#include "helpers/worker/callback_wrappers.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"

static struct {
    SCOREP_Metric_Plugin_Info real;
    struct activity *activity;
    enum trial_pass pass;
    uint64_t (*clock)(void);
    struct time_window window;
    metric_properties *arrays[DRIVER_MOST_METRICS];
    size_t array_count;
    bool saw_bad_properties;
    struct inspected_series *next_series;
    uint64_t listing_ns;
} wrappers;

enum { TICKS_PER_NS = 3 };

/*
 * Score-P's usual clock counts CPU ticks. One of another rate and origin than the system's shows
 * up a plugin that stamps from its own, which our nanoseconds would let pass.
 */
static uint64_t tick_clock(void)
{
    return TICKS_PER_NS * clock_now() + (UINT64_C(1) << 52);
}

static void set_clock_function(uint64_t (*ours)(void))
{
    wrappers.window.earliest = wrappers.clock();
    wrappers.real.set_clock_function(wrappers.clock);
}

/*
 * To the extension's host, NULL only means that the token is not the plugin's. And a plugin that
 * runs in the program may know a token only there, such as the name of a variable.
 */
static bool may_lack_token(void)
{
    bool runs_in_program = wrappers.real.run_per <= SCOREP_METRIC_PER_PROCESS;
    return wrappers.pass == PASS_EXTENSION || (wrappers.pass == PASS_PLAIN && runs_in_program);
}

static metric_properties *get_event_info(char *token)
{
    size_t token_size = strlen(token) + 1;
    char *as_given = strdupa(token);
    metric_properties *given = wrappers.real.get_event_info(token);
    wrappers.saw_bad_properties = !given && !may_lack_token();
    if (wrappers.saw_bad_properties)
        inspect_note(RULE_NULL_PROPERTIES, "get_event_info returned NULL for the token '%s'",
                     as_given);
    if (!given)
        return NULL;

    activity_enter(wrappers.activity, CALLBACK_RESULT_OF_GET_EVENT_INFO);
    if (!inspect_properties(given, token, token_size)) {
        wrappers.saw_bad_properties = true;
        return NULL;
    }
    if (wrappers.pass == PASS_PLAIN && wrappers.array_count < DRIVER_MOST_METRICS)
        wrappers.arrays[wrappers.array_count++] = given;
    return given;
}

static uint64_t get_all_values(int32_t id, SCOREP_MetricTimeValuePair **list)
{
    SCOREP_MetricTimeValuePair *pairs = NULL;
    uint64_t start = clock_now();
    uint64_t count = wrappers.real.get_all_values(id, &pairs);
    wrappers.listing_ns += clock_now() - start;

    activity_enter(wrappers.activity, CALLBACK_RESULT_OF_GET_ALL_VALUES);
    wrappers.window.latest = wrappers.clock();
    inspect_list(wrappers.next_series++, pairs, count, &wrappers.window);
    free(pairs);
    return 0;
}

void wrappers_install(struct driver *driver, enum trial_pass pass)
{
    SCOREP_Metric_Plugin_Info *info = &driver->plugin.info;
    wrappers.real = *info;
    wrappers.activity = driver->activity;
    wrappers.pass = pass;
    wrappers.clock = pass == PASS_PLAIN ? tick_clock : clock_now;
    wrappers.window.ticks_per_second = NS_PER_S * (pass == PASS_PLAIN ? TICKS_PER_NS : 1);
    info->get_event_info = get_event_info;
    info->get_all_values = get_all_values;
    if (info->set_clock_function)
        info->set_clock_function = set_clock_function;
}

void wrappers_expect_lists(struct inspected_series *series)
{
    wrappers.next_series = series;
    wrappers.listing_ns = 0;
}

uint64_t wrappers_listing_ns(void)
{
    return wrappers.listing_ns;
}

bool wrappers_saw_bad_properties(void)
{
    return wrappers.saw_bad_properties;
}

void wrappers_inspect_kept_texts(void)
{
    for (size_t i = 0; i < wrappers.array_count; i++)
        WATCHED(wrappers.activity, CALLBACK_RESULT_OF_GET_EVENT_INFO,
                inspect_kept_texts(wrappers.arrays[i]));
}

void wrappers_free_properties(void)
{
    for (size_t i = 0; i < wrappers.array_count; i++) {
        for (metric_properties *metric = wrappers.arrays[i];; metric++) {
            activity_enter(wrappers.activity, CALLBACK_RESULT_OF_GET_EVENT_INFO);
            if (!metric->name)
                break;
            WATCHED(wrappers.activity, CALLBACK_METRIC_NAME, free(metric->name));
        }
        free(wrappers.arrays[i]);
        activity_leave(wrappers.activity);
    }
}
