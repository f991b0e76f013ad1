#include "record/set_listing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/fail.h"
#include "record/cpuinfo.h"
#include "record/plugin_thread.h"
#include "record/selection.h"

/* What the plugins have said of one event of one set. */
struct event_trial {
    size_t set;
    struct event_request event;
    bool is_served;
    char *why_not; /* of the first that knows its name */
};

/* It is left to a plugin that hangs, together with its trials. */
struct trial_task {
    struct plugin_thread thread; /* first, so that its address is ours */
    int source;
    ARRAY(struct event_trial) trials;
};

static bool is_for_source(const struct event_trial *trial, int source)
{
    if (trial->event.source != ANY_SOURCE)
        return trial->event.source == source;
    return !trial->is_served && !(trial->why_not && bundled_kinds[source].heavy);
}

static int try_events(void *context)
{
    static const struct metrihost_target self = {.size = sizeof self};
    struct trial_task *task = context;
    if (hosted_initialize(&task->thread.hosted, &self))
        return 0;
    array_for_each (trial, &task->trials) {
        if (!is_for_source(trial, task->source))
            continue;
        int error = driver_add_token(&task->thread.hosted.driver, trial->event.token, NULL);
        trial->is_served = !error;
        if (error && error != -ENOENT && !trial->why_not)
            trial->why_not = xstrdup(fail_message());
    }
    return 0;
}

/* Returns NULL if the plugin hangs. Else the trials move to a new task, for the next plugin. */
static struct trial_task *ask_plugin(struct trial_task *task, int source, uint64_t timeout_ns)
{
    bool is_needed = false;
    array_for_each (trial, &task->trials)
        is_needed |= is_for_source(trial, source);
    if (!is_needed)
        return task;
    task->source = source;
    if (plugin_thread_start(&task->thread, (size_t)source, timeout_ns) == 0)
        plugin_thread_call(&task->thread, try_events);
    if (!plugin_thread_end(&task->thread))
        return NULL;
    task->thread = (struct plugin_thread){0};
    return task;
}

static void add_trials(struct trial_task *task, size_t index, const struct set *set)
{
    struct selection selection = {0};
    selection_add_set_events(&selection, set);
    array_for_each (event, &selection.events)
        *array_push(&task->trials) = (struct event_trial){.set = index, .event = *event};
    free(selection.events.items);
}

static void take_results(struct set_listing *listing, struct trial_task *task)
{
    array_for_each (trial, &task->trials) {
        char **why_not = &listing->items[trial->set].why_not;
        if (!trial->is_served && !*why_not)
            *why_not = trial->why_not ? xstrdup(trial->why_not)
                                      : xasprintf("no source has %s", trial->event.label);
        event_request_free(&trial->event);
        free(trial->why_not);
    }
    free(task->trials.items);
    free(task);
}

static void try_sets(struct set_listing *listing, uint64_t timeout_ns)
{
    struct trial_task *task = NULL;
    if (!plugin_thread_any_lost()) {
        task = xcalloc(1, sizeof *task);
        for (size_t i = 0; i < listing->count; i++)
            if (!listing->items[i].why_not)
                add_trials(task, i, &listing->items[i].set);
    }
    for (int source = 0; task && source < BUNDLED_COUNT; source++)
        task = ask_plugin(task, source, timeout_ns);
    if (task) {
        take_results(listing, task);
        return;
    }
    array_for_each (listed, listing)
        if (!listed->why_not)
            listed->why_not = xstrdup("it could not be tried, as a plugin hangs");
}

struct set_listing set_listing_new(const char *pattern, uint64_t timeout_ns)
{
    struct set_listing listing = {0};
    CLEANUP(strings_free) struct strings names = {0};
    set_list_installed(&names);
    const char *family = cpuinfo_family();
    array_for_each (name, &names) {
        struct set set;
        if ((pattern && !bundled_matches(pattern, *name)) || set_load(&set, *name, family))
            continue;
        *array_push(&listing) = (struct listed_set){
            .name = xstrdup(*name),
            .set = set,
            .why_not = *set.cannot ? xstrdup(set.cannot) : NULL,
        };
    }
    try_sets(&listing, timeout_ns);
    return listing;
}

void set_listing_free(struct set_listing *listing)
{
    array_for_each (listed, listing) {
        free(listed->name);
        set_free(&listed->set);
        free(listed->why_not);
    }
    free(listing->items);
}

int set_refuse(const char *name, const char *reason, uint64_t timeout_ns)
{
    CLEANUP(set_listing_free) struct set_listing listing = set_listing_new(NULL, timeout_ns);
    CLEANUP(strings_free) struct strings working = {0};
    array_for_each (listed, &listing)
        if (!listed->why_not && strcmp(listed->name, name) != 0)
            strings_add(&working, listed->name);

    CLEANUP(set_free) struct set set = {0};
    set_load(&set, name, cpuinfo_family());
    array_for_each (nearest, &set.instead)
        if (strings_contain(&working, *nearest))
            return fail(ENOTSUP,
                        "the set '%s' does not work: %s\nThe nearest that does is `--set %s`.",
                        name, reason, *nearest);
    AUTO_FREE char *all = strings_join(&working, ", ");
    return fail(ENOTSUP, "the set '%s' does not work: %s%s%s", name, reason,
                *all ? "\nThese sets do: " : "", all);
}
