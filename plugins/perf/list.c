#include "plugin.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

struct event_listing {
    struct prober *prober;
    const struct metrihost_lister *lister;
};

static void list_name(const struct event_listing *listing, const char *name, bool only_if_countable)
{
    const struct metrihost_lister *lister = listing->lister;
    if (!lister->wanted(lister, name))
        return;
    struct metrihost_listing line = {
        .size = sizeof line, .name = name, .description = "", .unit = "#"};
    struct events events = {0};
    enum lookup result = names_parse(&events, name);
    if (result == LOOKUP_FOUND) {
        struct event *event = &events.items[0];
        result = probe_event(listing->prober, event);
        line.name = event->name;
        line.description = event->description;
        line.unit = event->unit;
    }
    line.why_not = result ? metrihost_explain() : NULL;
    if (result == LOOKUP_FOUND || (result == LOOKUP_FAILED && !only_if_countable))
        lister->add(lister, &line);
    events_truncate(&events, 0);
}

static void list_generic(const char *name, bool is_cache, void *context)
{
    const struct event_listing *listing = context;
    list_name(listing, name, is_cache && listing->lister->depth == METRIHOST_LIST_COMMON);
}

static void list_native(const char *name, void *context)
{
    list_name(context, name, false);
}

static int list_tracepoint(const char *name, void *context)
{
    list_name(context, name, false);
    return 0;
}

/* The boxes of an uncore PMU are listed once, under the name that adds them up. */
static bool name_family(char family[NAME_MAX + 1], const struct pmus *all, size_t index)
{
    const struct pmu *pmu = all->items[index];
    snprintf(family, NAME_MAX + 1, "%s", pmu->name);
    char *number = strrchr(family, '_');
    if (pmu->kind != PMU_UNCORE || !number)
        return true;
    *number = '\0';
    if (!pmu_answers_to(pmu, family) || pmu_named(family)) {
        *number = '_';
        return true;
    }
    for (size_t i = 0; i < index; i++)
        if (pmu_answers_to(all->items[i], family))
            return false;
    return true;
}

static void list_aliases(const struct event_listing *listing, const struct pmu *pmu,
                         const char *family)
{
    glob_t files = find_paths("%s/events/*", pmu->folder);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *alias = basename(files.gl_pathv[i]);
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%s/%s/", family, alias);
        if (terms_is_alias(alias))
            list_name(listing, name, false);
    }
    globfree(&files);
}

/* Servers have hundreds of uncore events, and the cores' repeat the generic ones. */
static bool is_common(const struct pmu *pmu)
{
    return strcmp(pmu->name, "msr") == 0 || strcmp(pmu->name, "power") == 0;
}

void list_events(struct prober *prober, const struct metrihost_lister *lister)
{
    struct event_listing listing = {prober, lister};
    bool everything = lister->depth == METRIHOST_LIST_ALL;
    generic_each(list_generic, &listing);
    const struct pmus *all = pmu_all();
    for (size_t i = 0; i < all->count; i++) {
        char family[NAME_MAX + 1];
        if ((everything || is_common(all->items[i])) && name_family(family, all, i))
            list_aliases(&listing, all->items[i], family);
    }
    if (!everything)
        return;
    native_each(list_native, &listing);
    if (tracepoint_each("*:*", list_tracepoint, &listing) == LOOKUP_FAILED)
        list_name(&listing, "sched:sched_switch", false); /* stands for all, to give the reason */
}
