#include "site.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "../counting/support.h"
#include "../counting/tasks.h"
#include "cpus.h"

/* A read fails with ECHILD while a thread that inherited the group is half started or half gone. */
enum { QUICK_TRIES = 8, OPEN_PAUSES = 50, LAST_PAUSES = 10000, PAUSE_NS = 100000 };
enum { OPEN_TRIES = 5 };

static bool fetch_group(struct group *group, int pauses)
{
    size_t size = group_reading_size(group->bundle->count);
    for (int tries = 1;; tries++) {
        ssize_t length = read(group->fds[0], group->reading, size);
        group->was_read = length == (ssize_t)size;
        if (length >= 0 || errno != ECHILD)
            return true; /* a pinned group that lost its counters reads as empty */
        if (tries >= QUICK_TRIES + pauses)
            return false;
        if (tries >= QUICK_TRIES)
            nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
}

struct opening {
    const struct sites *sites;
    struct site *site;
    size_t opened;
    const struct bundle *failed_bundle;
    size_t failed_member;
    int error;
};

static bool may_fork_meanwhile(const struct opening *opening)
{
    return opening->site->is_inherited && !opening->sites->style.enable_on_exec;
}

/*
 * A child's copy of a half-built group makes the group unreadable for as long as it lives. And if a
 * task exits meanwhile, only a new leader's error says so.
 */
static int open_group(struct opening *opening, struct group *group)
{
    struct place place = opening->site->place;
    const struct perf_event_attr *style =
        place.pid >= 0 ? &opening->sites->style : &(struct perf_event_attr){0};
    for (int tries = 1;; tries++) {
        int error = bundle_open(group->bundle, place, style, group->fds, &opening->failed_member);
        if (!error && may_fork_meanwhile(opening) && !fetch_group(group, OPEN_PAUSES)) {
            bundle_close(group->fds, group->bundle->count);
            error = -EAGAIN;
        }
        bool is_of_follower = error && opening->failed_member > 0;
        if (tries == OPEN_TRIES || (error != -EAGAIN && !is_of_follower))
            return error;
    }
}

static void close_groups(struct site *site, size_t count)
{
    bundle_close(site->extra_fds, site->extra_count);
    for (size_t i = 0; i < count; i++)
        bundle_close(site->groups[i].fds, site->groups[i].bundle->count);
}

static int open_and_start(struct opening *opening)
{
    const struct sites *sites = opening->sites;
    struct site *site = opening->site;
    for (; opening->opened < site->group_count; opening->opened++) {
        int error = open_group(opening, &site->groups[opening->opened]);
        if (error) {
            opening->failed_bundle = site->groups[opening->opened].bundle;
            return error;
        }
    }
    bool of_task = site->place.pid >= 0;
    int error = of_task && sites->equip ? sites->equip(site, sites->context) : 0;
    if (error || (of_task && sites->style.enable_on_exec))
        return error;
    for (size_t i = 0; i < site->group_count; i++)
        if (ioctl(site->groups[i].fds[0], PERF_EVENT_IOC_ENABLE, 0) != 0)
            return -errno;
    return 0;
}

static void open_job(void *argument)
{
    struct opening *opening = argument;
    int pin = may_fork_meanwhile(opening) ? tasks_pin_counters(opening->site->place.pid) : -1;
    opening->error = open_and_start(opening);
    tasks_release_pin(pin);
    if (opening->error)
        close_groups(opening->site, opening->opened);
}

static void explain_opening(const struct opening *opening)
{
    const struct bundle *bundle = opening->failed_bundle;
    struct place place = opening->site->place;
    if (!bundle) {
        kernel_explain(opening->error, &kernel_dummy, place);
        return;
    }
    const struct member *member = &bundle->members[opening->failed_member];
    if (opening->error == -EINVAL && bundle->group && opening->failed_member > 0)
        metrihost_fail("its group needs more counters than the PMU has: split the group, or "
                       "leave the braces out");
    else
        kernel_explain(opening->error, &member->encoding, place);
    if (member->event != NO_EVENT)
        metrihost_fail("%s: %s", opening->sites->plan->events[member->event]->name,
                       metrihost_explain());
}

static void free_site(struct site *site)
{
    for (size_t i = 0; i < site->group_count; i++) {
        free(site->groups[i].fds);
        free(site->groups[i].reading);
    }
    if (site->desk)
        desk_release(site->desk, site->descriptors);
    free(site->groups);
    free(site->tallies);
    free(site->extra_fds);
    free(site);
}

static bool allocate(struct sites *sites, struct site *site)
{
    const struct plan *plan = sites->plan;
    for (size_t i = 0; i < plan->count; i++) {
        const struct bundle *bundle = &plan->bundles[i];
        if (!bundle_counts_at(bundle, site->place, sites->whole_system))
            continue;
        struct group *group = APPEND(site->groups, site->group_count);
        if (!group)
            return false;
        *group = (struct group){bundle, calloc(bundle->count, sizeof(int)),
                                calloc(1, group_reading_size(bundle->count))};
        if (!group->fds || !group->reading)
            return false;
        site->descriptors += bundle->count;
    }
    if (site->place.pid >= 0)
        site->descriptors += sites->extra_fds;
    site->extra_fds = calloc(sites->extra_fds + 1, sizeof *site->extra_fds);
    site->tallies = calloc(plan->event_count, sizeof *site->tallies);
    if (!sites->shares)
        sites->shares = calloc(plan->event_count, sizeof *sites->shares);
    return site->extra_fds && site->tallies && sites->shares;
}

static int open_site(struct sites *sites, struct site *site)
{
    site->desk = desks_reserve(&sites->desks, site->descriptors);
    if (!site->desk)
        return -EMFILE;
    struct site **slot = APPEND(sites->items, sites->count);
    if (!slot)
        return -ENOMEM;
    *slot = site;
    site->index = sites->count - 1;
    site->is_inherited = site->place.pid >= 0 && sites->style.inherit;
    struct opening opening = {sites, site};
    desk_run(site->desk, open_job, &opening);
    if (opening.error) {
        sites->count--;
        explain_opening(&opening);
    }
    return opening.error;
}

int sites_open(struct sites *sites, struct place place, struct site **opened)
{
    struct site *site = calloc(1, sizeof *site);
    if (site)
        site->place = place;
    int error = -ENOMEM;
    if (!site || !allocate(sites, site))
        out_of_memory();
    else
        error = site->descriptors ? open_site(sites, site) : 0;
    if (site && (error || !site->desk)) {
        free_site(site);
        site = NULL;
    }
    if (opened)
        *opened = site;
    return error;
}

void site_add_part(struct site *first, struct site *part)
{
    part->is_later_part = true;
    part->next_part = first->next_part;
    first->next_part = part;
}

int sites_open_cpus(struct sites *sites)
{
    bool needed = sites->whole_system;
    for (size_t i = 0; i < sites->plan->count; i++)
        needed |= !bundle_counts_at(&sites->plan->bundles[i], CALLING_THREAD, false);
    if (!needed)
        return 0;
    /* A PMU names only online CPUs. */
    struct cpus online;
    if (cpus_online(&online))
        return -1;
    for (int cpu = cpus_next(&online, 0); cpu >= 0; cpu = cpus_next(&online, cpu + 1))
        if (sites_open(sites, (struct place){-1, cpu}, NULL))
            return -1;
    return 0;
}

static void close_job(void *argument)
{
    struct site *site = argument;
    close_groups(site, site->group_count);
}

void sites_close(struct sites *sites, struct site *site)
{
    sites->items[site->index] = sites->items[--sites->count];
    sites->items[site->index]->index = site->index;
    desk_run(site->desk, close_job, site);
    free_site(site);
}

void sites_close_all(struct sites *sites)
{
    while (sites->count > 0)
        sites_close(sites, sites->items[sites->count - 1]);
    desks_free(&sites->desks);
    free(sites->items);
    free(sites->shares);
    sites->items = NULL;
    sites->shares = NULL;
}

struct fetching {
    struct site *const *sites;
    size_t count;
    const struct desk *desk;
    bool last;
};

/* The last group to start is read first, so that its time lies within that of all others. */
static void fetch_job(void *argument)
{
    const struct fetching *fetching = argument;
    for (size_t i = fetching->count; i-- > 0;) {
        struct site *site = fetching->sites[i];
        for (size_t j = site->group_count; site->desk == fetching->desk && j-- > 0;)
            fetch_group(&site->groups[j], fetching->last ? LAST_PAUSES : 0);
    }
}

void sites_fetch(struct sites *sites, bool last)
{
    for (size_t i = sites->desks.count; i-- > 0;) {
        struct desk *desk = sites->desks.items[i];
        desk_run(desk, fetch_job, &(struct fetching){sites->items, sites->count, desk, last});
    }
}

void site_fetch(struct site *site)
{
    desk_run(site->desk, fetch_job, &(struct fetching){&site, 1, site->desk, true});
}

static void add_shares(const struct site *site, struct share *shares)
{
    for (size_t i = 0; i < site->group_count; i++) {
        const struct group *group = &site->groups[i];
        const struct group_reading *reading = group->reading;
        for (size_t j = 0; j < group->bundle->count; j++) {
            size_t event = group->bundle->members[j].event;
            if (event == NO_EVENT)
                continue;
            struct raw raw = {reading->values[j], reading->enabled_ns, reading->running_ns};
            share_add(&shares[event], &raw, site->place.pid >= 0);
            shares[event].unread |= !group->was_read;
        }
    }
}

/* The time for which the software events of a task and its heirs have run; 0 if there are none. */
static uint64_t time_kept(const struct site *site)
{
    const struct group *last = site->group_count ? &site->groups[site->group_count - 1] : NULL;
    return last && site->is_inherited && bundle_is_software(last->bundle) && last->was_read
               ? last->reading->running_ns
               : 0;
}

void site_shares(const struct site *site, struct share *shares, size_t event_count)
{
    memset(shares, 0, event_count * sizeof *shares);
    uint64_t task_ns = 0;
    for (; site; site = site->next_part) {
        add_shares(site, shares);
        task_ns += time_kept(site);
    }
    for (size_t i = 0; i < event_count; i++)
        share_correct_time(&shares[i], task_ns);
}

void site_add_up(const struct sites *sites, struct site *site, bool last, struct sum *sums)
{
    const struct plan *plan = sites->plan;
    site_shares(site, sites->shares, plan->event_count);
    for (size_t i = 0; i < plan->event_count; i++)
        if (sites->shares[i].parts > 0)
            tally_add(&site->tallies[i], &sites->shares[i], plan->events[i], last, &sums[i]);
}

void sites_excuse_past(struct sites *sites)
{
    sites_fetch(sites, true);
    for (size_t i = 0; i < sites->count; i++) {
        struct site *site = sites->items[i];
        if (site->is_later_part)
            continue;
        site_shares(site, sites->shares, sites->plan->event_count);
        for (size_t j = 0; j < sites->plan->event_count; j++)
            tally_excuse(&site->tallies[j], &sites->shares[j]);
    }
}

void sites_read(struct sites *sites, bool last, struct sum *sums)
{
    sites_fetch(sites, last);
    memset(sums, 0, sites->plan->event_count * sizeof *sums);
    for (size_t i = 0; i < sites->count; i++)
        if (!sites->items[i]->is_later_part)
            site_add_up(sites, sites->items[i], last, sums);
}
