/* Has the bundled plugins list their metrics, each on a thread that can be given up. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/fail.h"
#include "record/bundled.h"
#include "record/plugin_thread.h"

/* Its plugin's channel has no ring, so whatever the plugin tells the host is dropped. */
struct list_task {
    struct plugin_thread thread; /* first, so that its address is ours */
    struct metrihost_lister lister;
    const char *pattern;
    bool names_only; /* collect the names that are asked about, and have none probed */
    struct listing found;
};

bool bundled_matches(const char *pattern, const char *name)
{
    return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
                                   : strcasestr(name, pattern) != NULL;
}

static bool fits_pattern(const char *pattern, const char *source, const char *name)
{
    if (!pattern || bundled_matches(pattern, name) || strcmp(pattern, source) == 0)
        return true;
    size_t length = strlen(source);
    return strncmp(pattern, source, length) == 0 && pattern[length] == ':' &&
           bundled_matches(pattern + length + 1, name);
}

static bool is_wanted(const struct metrihost_lister *lister, const char *name)
{
    struct list_task *task = CONTAINER_OF(lister, struct list_task, lister);
    /* The time-out is for one name, not for thousands of tracepoints. */
    activity_enter(&task->thread.activity, CALLBACK_EXTENSION);
    if (task->names_only)
        array_push(&task->found)->name = xstrdup(name);
    return !task->names_only && fits_pattern(task->pattern, task->thread.source, name);
}

static void add_entry(const struct metrihost_lister *lister, const struct metrihost_listing *entry)
{
    struct list_task *task = CONTAINER_OF(lister, struct list_task, lister);
    const char *shared_token = task->thread.hosted.driver.plugin.extension.shared_token;
    if (is_wanted(lister, entry->name))
        *array_push(&task->found) = (struct listed){
            .name = xstrdup(entry->name),
            .source = task->thread.source,
            .unit = xstrdup(entry->unit ? entry->unit : "#"),
            .description = xstrdup(entry->description ? entry->description : ""),
            .why_not = entry->why_not ? xstrdup(entry->why_not) : NULL,
            .is_shared = shared_token && strcmp(shared_token, entry->name) == 0,
        };
}

static int collect_entries(void *context)
{
    static const struct metrihost_target self = {.size = sizeof self};
    struct list_task *task = context;
    struct driver *driver = &task->thread.hosted.driver;
    int error = hosted_initialize(&task->thread.hosted, &self);
    if (!error && driver->plugin.extension.list)
        WATCHED(driver->activity, CALLBACK_EXTENSION, driver->plugin.extension.list(&task->lister));
    return error;
}

static void free_listed(struct listed *listed)
{
    free(listed->name);
    free(listed->unit);
    free(listed->description);
    free(listed->why_not);
}

void listing_free(struct listing *listing)
{
    array_for_each (listed, listing)
        free_listed(listed);
    free(listing->items);
}

bool listing_serves(const struct listing *listing, const char *name)
{
    array_for_each (listed, listing)
        if (!listed->why_not && strcmp(listed->name, name) == 0)
            return true;
    return false;
}

static void list_plugin(struct listing *listing, size_t index, const char *pattern, bool names_only,
                        uint64_t timeout_ns)
{
    const char *source = bundled_kinds[index].source;
    struct list_task *task = xcalloc(1, sizeof *task);
    task->lister = (struct metrihost_lister){
        .size = sizeof task->lister,
        .depth = pattern || names_only ? METRIHOST_LIST_ALL : METRIHOST_LIST_COMMON,
        .wanted = is_wanted,
        .add = add_entry,
    };
    task->pattern = pattern;
    task->names_only = names_only;

    AUTO_FREE char *all = xasprintf("%s:*", source);
    if (plugin_thread_start(&task->thread, index, timeout_ns) == 0 &&
        plugin_thread_call(&task->thread, collect_entries) == 0) {
        array_for_each (listed, &task->found) {
            if (listed->is_shared && !listed->why_not && listing_serves(listing, listed->name))
                free_listed(listed);
            else
                *array_push(listing) = *listed;
        }
    } else if (task->thread.loss || fits_pattern(pattern, source, all)) {
        /* A plugin that hung may have had a name that fits. */
        *array_push(listing) = (struct listed){
            .name = xstrdup(all),
            .source = source,
            .unit = xstrdup("#"),
            .description = xstrdup(""),
            .why_not = xstrdup(fail_message()),
        };
    }
    if (plugin_thread_end(&task->thread)) {
        free(task->found.items);
        free(task);
    }
}

struct listing bundled_list(const char *pattern, uint64_t timeout_ns)
{
    struct listing listing = {0};
    for (size_t i = 0; i < BUNDLED_COUNT; i++)
        list_plugin(&listing, i, pattern, false, timeout_ns);
    return listing;
}

char *bundled_suggest(const char *word, uint64_t timeout_ns)
{
    if (plugin_thread_any_lost())
        return NULL; /* a plugin is still in use, by the thread that is stuck in it */
    CLEANUP(listing_free) struct listing listing = {0};
    for (size_t i = 0; i < BUNDLED_COUNT; i++)
        list_plugin(&listing, i, NULL, true, timeout_ns);
    CLEANUP(strings_free) struct strings names = {0};
    array_for_each (listed, &listing)
        strings_add(&names, listed->name);
    const char *meant = text_suggest(word, &names);
    return meant ? xstrdup(meant) : NULL;
}
