#include "plugin/bundled.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/files.h"
#include "base/memory.h"
#include "plugin/hosted.h"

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

struct listing {
    struct metrihost_lister lister; /* first, so that its address is ours */
    const struct bundled_query *query;
    const char *source;
    struct strings *names; /* if set: only collect the names that are asked about */
};

bool bundled_matches(const char *pattern, const char *name)
{
    return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0
                                   : strcasestr(name, pattern) != NULL;
}

static bool is_wanted(const struct metrihost_lister *lister, const char *name)
{
    const struct listing *listing = (const struct listing *)lister;
    if (listing->names) {
        strings_add(listing->names, name);
        return false;
    }
    const char *pattern = listing->query->pattern;
    if (!pattern || bundled_matches(pattern, name) || strcmp(pattern, listing->source) == 0)
        return true;
    size_t length = strlen(listing->source);
    return strncmp(pattern, listing->source, length) == 0 && pattern[length] == ':' &&
           bundled_matches(pattern + length + 1, name);
}

static void add_entry(const struct metrihost_lister *lister, const struct metrihost_listing *entry)
{
    const struct listing *listing = (const struct listing *)lister;
    if (is_wanted(lister, entry->name))
        listing->query->found(listing->query->context,
                              &(struct bundled_listing){listing->source, entry});
}

static bool discard(struct channel *channel)
{
    return false;
}

static void list_plugin(struct listing *listing, size_t index)
{
    static const struct metrihost_target self = {.size = sizeof self};
    /* With no ring, whatever the plugin tells the host goes nowhere. */
    struct hosted hosted = {.channel.make_room = discard};
    listing->source = bundled_kinds[index].source;
    int error = bundled_load(&hosted.driver.plugin, index);
    if (!error)
        error = hosted_initialize(&hosted, &self);
    if (error) {
        AUTO_FREE char *name = xasprintf("%s:*", listing->source);
        add_entry(&listing->lister, &(struct metrihost_listing){sizeof(struct metrihost_listing),
                                                                name, .why_not = fail_message()});
    } else if (hosted.driver.plugin.extension.list) {
        hosted.driver.plugin.extension.list(&listing->lister);
    }
    hosted_finalize(&hosted);
}

static void list_all(struct listing *listing, enum metrihost_list_depth depth)
{
    listing->lister =
        (struct metrihost_lister){sizeof listing->lister, depth, is_wanted, add_entry};
    for (size_t i = 0; i < BUNDLED_COUNT; i++)
        list_plugin(listing, i);
}

void bundled_list(const struct bundled_query *query)
{
    list_all(&(struct listing){.query = query},
             query->pattern ? METRIHOST_LIST_ALL : METRIHOST_LIST_COMMON);
}

char *bundled_suggest(const char *word)
{
    CLEANUP(strings_free) struct strings names = {0};
    list_all(&(struct listing){.names = &names}, METRIHOST_LIST_ALL);
    const char *meant = text_suggest(word, &names);
    return meant ? xstrdup(meant) : NULL;
}
