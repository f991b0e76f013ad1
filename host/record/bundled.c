#include "record/bundled.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/fail.h"
#include "common/hosted.h"
#include "record/plugin_thread.h"

const struct bundled_kind bundled_kinds[BUNDLED_COUNT] = {
    {"perf"}, {"proc"}, {"rapl"}, {"hwmon"}, {"nvml"}, {"papi", .heavy = true},
};

const char *bundled_strip_prefix(const char *name)
{
    return name + (text_starts_with(name, BUNDLED_PREFIX) ? strlen(BUNDLED_PREFIX) : 0);
}

char *bundled_path(size_t index)
{
    AUTO_FREE char *file =
        xasprintf("lib/metrihost/lib" BUNDLED_PREFIX "%s.so", bundled_kinds[index].source);
    return files_installed(file);
}

int bundled_load(struct plugin *plugin, size_t index)
{
    AUTO_FREE char *name = xasprintf(BUNDLED_PREFIX "%s", bundled_kinds[index].source);
    AUTO_FREE char *path = bundled_path(index);
    int error = plugin_load(plugin, name, path);
    if (!error)
        return 0;
    plugin->path = NULL;
    if (access(path, F_OK) == 0)
        return fail(ENOTSUP, "%s", fail_message());
    return fail(ENOENT, "metrihost was built without it; install its library and build again");
}

int bundled_find(const char *source, size_t length)
{
    for (int i = 0; i < BUNDLED_COUNT; i++)
        if (strlen(bundled_kinds[i].source) == length &&
            strncmp(bundled_kinds[i].source, source, length) == 0)
            return i;
    return -1;
}

struct listed {
    char *name;
    char *description;
    char *unit;
    char *why_not;
};

/* The context of one plugin's thread. */
struct listing {
    struct metrihost_lister lister; /* first, so that its address is ours */
    struct plugin_thread thread;
    struct hosted hosted;
    size_t index;
    char *pattern;
    bool names_only; /* collect the names that are asked about, and have none probed */
    ARRAY(struct listed) entries;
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
    struct listing *listing = (struct listing *)lister;
    /* The time-out is for one name, not for thousands of tracepoints. */
    activity_enter(&listing->thread.activity, CALLBACK_EXTENSION);
    if (listing->names_only)
        array_push(&listing->entries)->name = xstrdup(name);
    return !listing->names_only && fits_pattern(listing->pattern, listing->thread.source, name);
}

static char *copy_or_null(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

static void add_entry(const struct metrihost_lister *lister, const struct metrihost_listing *entry)
{
    struct listing *listing = (struct listing *)lister;
    if (is_wanted(lister, entry->name))
        *array_push(&listing->entries) = (struct listed){
            .name = xstrdup(entry->name),
            .description = copy_or_null(entry->description),
            .unit = copy_or_null(entry->unit),
            .why_not = copy_or_null(entry->why_not),
        };
}

static bool discard(struct channel *channel)
{
    return false;
}

static int collect_entries(void *context)
{
    static const struct metrihost_target self = {.size = sizeof self};
    struct listing *listing = context;
    struct driver *driver = &listing->hosted.driver;
    int error;
    WATCHED(driver->activity, CALLBACK_CONSTRUCTOR,
            error = bundled_load(&driver->plugin, listing->index));
    if (!error)
        error = hosted_initialize(&listing->hosted, &self);
    if (!error && driver->plugin.extension.list)
        WATCHED(driver->activity, CALLBACK_EXTENSION,
                driver->plugin.extension.list(&listing->lister));
    return error;
}

static int finalize(void *context)
{
    hosted_finalize(&((struct listing *)context)->hosted);
    return 0;
}

static void hand_over(const struct bundled_query *query, const char *source,
                      const struct listed *listed)
{
    struct metrihost_listing entry = {
        .size = sizeof entry,
        .name = listed->name,
        .description = listed->description,
        .unit = listed->unit,
        .why_not = listed->why_not,
    };
    query->found(query->context, &(struct bundled_listing){.source = source, .entry = &entry});
}

static void free_listing(struct listing *listing)
{
    plugin_thread_call(&listing->thread, finalize);
    if (!plugin_thread_end(&listing->thread))
        return;
    array_for_each (listed, &listing->entries) {
        free(listed->name);
        free(listed->description);
        free(listed->unit);
        free(listed->why_not);
    }
    free(listing->entries.items);
    free(listing->pattern);
    free(listing);
}

static void list_plugin(const struct bundled_query *query, size_t index, bool names_only)
{
    const char *source = bundled_kinds[index].source;
    struct listing *listing = xcalloc(1, sizeof *listing);
    listing->lister = (struct metrihost_lister){
        .size = sizeof listing->lister,
        .depth = query->pattern || names_only ? METRIHOST_LIST_ALL : METRIHOST_LIST_COMMON,
        .wanted = is_wanted,
        .add = add_entry,
    };
    listing->index = index;
    listing->pattern = copy_or_null(query->pattern);
    listing->names_only = names_only;
    /* With no ring, whatever the plugin tells the host goes nowhere. */
    listing->hosted.channel.make_room = discard;
    listing->hosted.driver.activity = &listing->thread.activity;
    plugin_thread_start(&listing->thread, source, query->timeout_ns, listing);

    if (plugin_thread_call(&listing->thread, collect_entries) == 0) {
        array_for_each (listed, &listing->entries)
            hand_over(query, source, listed);
    } else {
        AUTO_FREE char *name = xasprintf("%s:*", source);
        AUTO_FREE char *why_not = xstrdup(fail_message());
        /* One that hung may have had a name that fits. */
        if (listing->thread.loss || fits_pattern(query->pattern, source, name))
            hand_over(query, source, &(struct listed){.name = name, .why_not = why_not});
    }
    free_listing(listing);
}

void bundled_list(const struct bundled_query *query)
{
    for (size_t i = 0; i < BUNDLED_COUNT; i++)
        list_plugin(query, i, false);
}

static void add_name(void *names, const struct bundled_listing *found)
{
    strings_add(names, found->entry->name);
}

char *bundled_suggest(const char *word, uint64_t timeout_ns)
{
    if (plugin_thread_any_lost())
        return NULL; /* it is still in use, by the thread that is stuck in it */
    CLEANUP(strings_free) struct strings names = {0};
    struct bundled_query query = {.found = add_name, .context = &names, .timeout_ns = timeout_ns};
    for (size_t i = 0; i < BUNDLED_COUNT; i++)
        list_plugin(&query, i, true);
    const char *meant = text_suggest(word, &names);
    return meant ? xstrdup(meant) : NULL;
}
