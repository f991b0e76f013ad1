#include "helpers/worker/spies.h"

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
    struct series *next_series;
    uint64_t listing_ns;
} spies;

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
    spies.window.earliest = spies.clock();
    spies.real.set_clock_function(spies.clock);
}

/*
 * To the extension's host, NULL only means that the token is not the plugin's. And a plugin that
 * runs in the program may know a token only there, such as the name of a variable.
 */
static bool may_lack_token(void)
{
    bool runs_in_program = spies.real.run_per <= SCOREP_METRIC_PER_PROCESS;
    return spies.pass == PASS_EXTENSION || (spies.pass == PASS_PLAIN && runs_in_program);
}

static metric_properties *get_event_info(char *token)
{
    size_t token_size = strlen(token) + 1;
    char *as_given = strdupa(token);
    metric_properties *given = spies.real.get_event_info(token);
    spies.saw_bad_properties = !given && !may_lack_token();
    if (spies.saw_bad_properties)
        inspect_note(RULE_NULL_PROPERTIES, "get_event_info returned NULL for the token '%s'",
                     as_given);
    if (!given)
        return NULL;

    activity_enter(spies.activity, CALLBACK_RESULT_OF_GET_EVENT_INFO);
    if (!inspect_properties(given, token, token_size)) {
        spies.saw_bad_properties = true;
        return NULL;
    }
    if (spies.pass == PASS_PLAIN && spies.array_count < DRIVER_MOST_METRICS)
        spies.arrays[spies.array_count++] = given;
    return given;
}

static uint64_t get_all_values(int32_t id, SCOREP_MetricTimeValuePair **list)
{
    SCOREP_MetricTimeValuePair *pairs = NULL;
    uint64_t start = clock_now();
    uint64_t count = spies.real.get_all_values(id, &pairs);
    spies.listing_ns += clock_now() - start;

    activity_enter(spies.activity, CALLBACK_RESULT_OF_GET_ALL_VALUES);
    spies.window.latest = spies.clock();
    inspect_list(spies.next_series++, pairs, count, &spies.window);
    free(pairs);
    return 0;
}

void spies_plant(struct driver *driver, enum trial_pass pass)
{
    SCOREP_Metric_Plugin_Info *info = &driver->plugin.info;
    spies.real = *info;
    spies.activity = driver->activity;
    spies.pass = pass;
    spies.clock = pass == PASS_PLAIN ? tick_clock : clock_now;
    spies.window.ticks_per_second = NS_PER_S * (pass == PASS_PLAIN ? TICKS_PER_NS : 1);
    info->get_event_info = get_event_info;
    info->get_all_values = get_all_values;
    if (info->set_clock_function)
        info->set_clock_function = set_clock_function;
}

void spies_expect_lists(struct series *series)
{
    spies.next_series = series;
    spies.listing_ns = 0;
}

uint64_t spies_listing_ns(void)
{
    return spies.listing_ns;
}

bool spies_saw_bad_properties(void)
{
    return spies.saw_bad_properties;
}

void spies_inspect_kept_texts(void)
{
    for (size_t i = 0; i < spies.array_count; i++)
        WATCHED(spies.activity, CALLBACK_RESULT_OF_GET_EVENT_INFO,
                inspect_kept_texts(spies.arrays[i]));
}

void spies_free_properties(void)
{
    for (size_t i = 0; i < spies.array_count; i++) {
        for (metric_properties *metric = spies.arrays[i];; metric++) {
            activity_enter(spies.activity, CALLBACK_RESULT_OF_GET_EVENT_INFO);
            if (!metric->name)
                break;
            WATCHED(spies.activity, CALLBACK_METRIC_NAME, free(metric->name));
        }
        free(spies.arrays[i]);
        activity_leave(spies.activity);
    }
}
