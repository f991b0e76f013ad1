#include "counter_set.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "../counting/counting.h"

/* A read fails with ECHILD while a thread that inherited the group is half started or half gone. */
enum { QUICK_TRIES = 8, OPEN_PAUSES = 50, LAST_PAUSES = 10000, PAUSE_NS = 100000 };
enum { OPEN_TRIES = 5 };

static bool fetch_group(struct open_group *group, int pauses)
{
    size_t size = group_reading_size(group->spec->count);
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
    const struct counter_sets *sets;
    struct counter_set *set;
    size_t opened;
    const struct group_spec *failed_spec;
    size_t failed_member;
    int error;
};

static bool may_fork_meanwhile(const struct opening *opening)
{
    return opening->set->is_inherited && !opening->sets->style.enable_on_exec;
}

/*
 * A child that inherits a half-built group makes read(2) fail with ECHILD for as long as it lives.
 * And if the task exits meanwhile, only opening a new leader gives ESRCH. Both need another try.
 */
static int open_group(struct opening *opening, struct open_group *group)
{
    struct place place = opening->set->place;
    const struct perf_event_attr *style =
        place.pid >= 0 ? &opening->sets->style : &(struct perf_event_attr){0};
    for (int tries = 1;; tries++) {
        int error = group_spec_open(group->spec, place, style, group->fds, &opening->failed_member);
        if (!error && may_fork_meanwhile(opening) && !fetch_group(group, OPEN_PAUSES)) {
            group_spec_close(group->fds, group->spec->count);
            error = -EAGAIN;
        }
        bool is_of_follower = error && opening->failed_member > 0;
        if (tries == OPEN_TRIES || (error != -EAGAIN && !is_of_follower))
            return error;
    }
}

static void close_groups(struct counter_set *set, size_t count)
{
    group_spec_close(set->extra_fds, set->extra_count);
    for (size_t i = 0; i < count; i++)
        group_spec_close(set->groups[i].fds, set->groups[i].spec->count);
}

static int open_and_start(struct opening *opening)
{
    const struct counter_sets *sets = opening->sets;
    struct counter_set *set = opening->set;
    for (; opening->opened < set->group_count; opening->opened++) {
        int error = open_group(opening, &set->groups[opening->opened]);
        if (error) {
            opening->failed_spec = set->groups[opening->opened].spec;
            return error;
        }
    }
    bool of_task = set->place.pid >= 0;
    int error = of_task && sets->equip ? sets->equip(set, sets->context) : 0;
    if (error || (of_task && sets->style.enable_on_exec))
        return error;
    for (size_t i = 0; i < set->group_count; i++)
        if (ioctl(set->groups[i].fds[0], PERF_EVENT_IOC_ENABLE, 0) != 0)
            return -errno;
    return 0;
}

static void open_job(void *argument)
{
    struct opening *opening = argument;
    int pin = may_fork_meanwhile(opening) ? tasks_pin_counters(opening->set->place.pid) : -1;
    opening->error = open_and_start(opening);
    tasks_release_pin(pin);
    if (opening->error)
        close_groups(opening->set, opening->opened);
}

static void explain_opening(const struct opening *opening)
{
    const struct group_spec *spec = opening->failed_spec;
    struct place place = opening->set->place;
    if (!spec) {
        kernel_explain(opening->error, &kernel_dummy, place);
        return;
    }
    const struct group_member *member = &spec->members[opening->failed_member];
    if (opening->error == -EINVAL && spec->group && opening->failed_member > 0)
        metrihost_fail("its group needs more counters than the PMU has: split the group, or "
                       "leave the braces out");
    else
        kernel_explain(opening->error, &member->encoding, place);
    if (member->event != NO_EVENT)
        metrihost_fail("%s: %s", opening->sets->plan->events[member->event]->name,
                       metrihost_explain());
}

static void free_set(struct counter_set *set)
{
    for (size_t i = 0; i < set->group_count; i++) {
        free(set->groups[i].fds);
        free(set->groups[i].reading);
    }
    if (set->fd_table)
        fd_table_thread_release(set->fd_table, set->descriptors);
    free(set->groups);
    free(set->scalings);
    free(set->extra_fds);
    free(set);
}

static bool allocate(struct counter_sets *sets, struct counter_set *set)
{
    const struct group_plan *plan = sets->plan;
    for (size_t i = 0; i < plan->count; i++) {
        const struct group_spec *spec = &plan->specs[i];
        if (!group_spec_counts_at(spec, set->place, sets->whole_system))
            continue;
        struct open_group *group = APPEND(set->groups, set->group_count);
        if (!group)
            return false;
        *group = (struct open_group){.spec = spec,
                                     .fds = calloc(spec->count, sizeof(int)),
                                     .reading = calloc(1, group_reading_size(spec->count))};
        if (!group->fds || !group->reading)
            return false;
        set->descriptors += spec->count;
    }
    if (set->place.pid >= 0)
        set->descriptors += sets->extra_fds;
    set->extra_fds = calloc(sets->extra_fds + 1, sizeof *set->extra_fds);
    set->scalings = calloc(plan->event_count, sizeof *set->scalings);
    if (!sets->readings)
        sets->readings = calloc(plan->event_count, sizeof *sets->readings);
    return set->extra_fds && set->scalings && sets->readings;
}

static int open_set(struct counter_sets *sets, struct counter_set *set)
{
    set->fd_table = fd_table_threads_reserve(&sets->fd_tables, set->descriptors);
    if (!set->fd_table)
        return -EMFILE;
    struct counter_set **slot = APPEND(sets->items, sets->count);
    if (!slot)
        return -ENOMEM;
    *slot = set;
    set->index = sets->count - 1;
    set->is_inherited = set->place.pid >= 0 && sets->style.inherit;
    struct opening opening = {sets, set};
    fd_table_thread_run(set->fd_table, open_job, &opening);
    if (opening.error) {
        sets->count--;
        explain_opening(&opening);
    }
    return opening.error;
}

int counter_sets_open(struct counter_sets *sets, struct place place, struct counter_set **opened)
{
    struct counter_set *set = calloc(1, sizeof *set);
    if (set)
        set->place = place;
    int error = -ENOMEM;
    if (!set || !allocate(sets, set))
        out_of_memory();
    else
        error = set->descriptors ? open_set(sets, set) : 0;
    if (set && (error || !set->fd_table)) {
        free_set(set);
        set = NULL;
    }
    if (opened)
        *opened = set;
    return error;
}

void counter_set_add_part(struct counter_set *first, struct counter_set *part)
{
    part->is_later_part = true;
    part->next_part = first->next_part;
    first->next_part = part;
}

int counter_sets_open_cpus(struct counter_sets *sets)
{
    bool needed = sets->whole_system;
    for (size_t i = 0; i < sets->plan->count; i++)
        needed |= !group_spec_counts_at(&sets->plan->specs[i], CALLING_THREAD, false);
    if (!needed)
        return 0;
    /* A PMU names only online CPUs. */
    struct cpus online;
    if (cpus_online(&online))
        return -1;
    for (int cpu = cpus_next(&online, 0); cpu >= 0; cpu = cpus_next(&online, cpu + 1))
        if (counter_sets_open(sets, (struct place){-1, cpu, sets->cgroup}, NULL))
            return -1;
    return 0;
}

static void close_job(void *argument)
{
    struct counter_set *set = argument;
    close_groups(set, set->group_count);
}

void counter_sets_close(struct counter_sets *sets, struct counter_set *set)
{
    if (!set)
        return;
    sets->items[set->index] = sets->items[--sets->count];
    sets->items[set->index]->index = set->index;
    fd_table_thread_run(set->fd_table, close_job, set);
    free_set(set);
}

void counter_sets_close_all(struct counter_sets *sets)
{
    while (sets->count > 0)
        counter_sets_close(sets, sets->items[sets->count - 1]);
    fd_table_threads_free(&sets->fd_tables);
    free(sets->items);
    free(sets->readings);
    sets->items = NULL;
    sets->readings = NULL;
}

struct fetching {
    struct counter_set *const *sets;
    size_t count;
    const struct fd_table_thread *fd_table;
    bool last;
};

/* The last group to start is read first, so that its time lies within that of all others. */
static void fetch_job(void *argument)
{
    const struct fetching *fetching = argument;
    for (size_t i = fetching->count; i-- > 0;) {
        struct counter_set *set = fetching->sets[i];
        for (size_t j = set->group_count; set->fd_table == fetching->fd_table && j-- > 0;)
            fetch_group(&set->groups[j], fetching->last ? LAST_PAUSES : 0);
    }
}

void counter_sets_fetch(struct counter_sets *sets, bool last)
{
    for (size_t i = sets->fd_tables.count; i-- > 0;) {
        struct fd_table_thread *fd_table = sets->fd_tables.items[i];
        fd_table_thread_run(fd_table, fetch_job,
                            &(struct fetching){sets->items, sets->count, fd_table, last});
    }
}

void counter_set_fetch(struct counter_set *set)
{
    fd_table_thread_run(set->fd_table, fetch_job, &(struct fetching){&set, 1, set->fd_table, true});
}

struct making_room {
    const struct group_plan *plan;
    const struct counter_set *set;
};

/* The kernel schedules a group without its disabled members. A leader would stop them all. */
static void make_room_job(void *argument)
{
    const struct making_room *making = argument;
    for (size_t i = 0; i < making->set->group_count; i++) {
        const struct open_group *group = &making->set->groups[i];
        for (size_t j = group->spec->count > 1; j < group->spec->count; j++) {
            size_t event = group->spec->members[j].event;
            if (event != NO_EVENT && making->plan->events[event]->needs_room)
                ioctl(group->fds[j], PERF_EVENT_IOC_DISABLE, 0);
        }
    }
}

void counter_sets_make_room(struct counter_sets *sets)
{
    for (size_t i = 0; i < sets->count; i++)
        fd_table_thread_run(sets->items[i]->fd_table, make_room_job,
                            &(struct making_room){sets->plan, sets->items[i]});
}

static void add_readings(const struct counter_set *set, struct event_reading *readings)
{
    for (size_t i = 0; i < set->group_count; i++) {
        const struct open_group *group = &set->groups[i];
        const struct group_reading *reading = group->reading;
        for (size_t j = 0; j < group->spec->count; j++) {
            size_t event = group->spec->members[j].event;
            if (event == NO_EVENT)
                continue;
            struct raw_count raw = {reading->values[j], reading->enabled_ns, reading->running_ns};
            reading_add(&readings[event], &raw, set->place.pid >= 0);
            readings[event].unread |= !group->was_read;
        }
    }
}

/* The time_running of the software group, which never waits for a PMU; 0 if there is none. */
static uint64_t time_kept(const struct counter_set *set)
{
    const struct open_group *last = set->group_count ? &set->groups[set->group_count - 1] : NULL;
    return last && set->is_inherited && group_spec_is_software(last->spec) && last->was_read
               ? last->reading->running_ns
               : 0;
}

void counter_set_readings(const struct counter_set *set, struct event_reading *readings,
                          size_t event_count)
{
    memset(readings, 0, event_count * sizeof *readings);
    uint64_t task_ns = 0;
    for (; set; set = set->next_part) {
        add_readings(set, readings);
        task_ns += time_kept(set);
    }
    for (size_t i = 0; i < event_count; i++)
        reading_correct_time(&readings[i], task_ns);
}

void counter_set_add_up(const struct counter_sets *sets, struct counter_set *set, bool last,
                        struct event_sum *sums)
{
    const struct group_plan *plan = sets->plan;
    counter_set_readings(set, sets->readings, plan->event_count);
    for (size_t i = 0; i < plan->event_count; i++)
        if (sets->readings[i].parts > 0)
            scaling_add(&set->scalings[i], &sets->readings[i], plan->events[i], last, &sums[i]);
}

void counter_sets_excuse_past(struct counter_sets *sets)
{
    counter_sets_fetch(sets, true);
    for (size_t i = 0; i < sets->count; i++) {
        struct counter_set *set = sets->items[i];
        if (set->is_later_part)
            continue;
        counter_set_readings(set, sets->readings, sets->plan->event_count);
        for (size_t j = 0; j < sets->plan->event_count; j++)
            scaling_excuse(&set->scalings[j], &sets->readings[j]);
    }
}

void counter_sets_read(struct counter_sets *sets, bool last, struct event_sum *sums)
{
    counter_sets_fetch(sets, last);
    memset(sums, 0, sets->plan->event_count * sizeof *sums);
    for (size_t i = 0; i < sets->count; i++)
        if (!sets->items[i]->is_later_part)
            counter_set_add_up(sets, sets->items[i], last, sums);
}
