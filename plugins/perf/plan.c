#include "plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* No PMU has more counters, and a longer software group only needs more descriptors at once. */
enum { MAX_MEMBERS = 64 };

static const struct encoding *leader_of(const struct group_spec *spec)
{
    return &spec->members[0].encoding;
}

bool group_spec_is_software(const struct group_spec *spec)
{
    return encoding_is_software(leader_of(spec));
}

static bool follows_tasks_on_hardware(const struct group_spec *spec)
{
    return !group_spec_is_software(spec) && !pmu_is(leader_of(spec)->pmu, PMU_UNCORE);
}

bool group_spec_counts_at(const struct group_spec *spec, struct place place, bool whole_system)
{
    const struct pmu *pmu = leader_of(spec)->pmu;
    if (pmu_is(pmu, PMU_UNCORE) ? place.pid >= 0 : place.pid < 0 && !whole_system)
        return false;
    return place.cpu < 0 || pmu_is(pmu, PMU_ANY_CPU) || cpus_has(&pmu->cpus, place.cpu);
}

void group_spec_close(const int *fds, size_t count)
{
    while (count > 0)
        close(fds[--count]);
}

int group_spec_open(const struct group_spec *spec, struct place place,
                    const struct perf_event_attr *style, int *fds, size_t *failed)
{
    if (pmu_is(leader_of(spec)->pmu, PMU_UNCORE))
        place.cgroup = NULL; /* it knows no tasks */
    for (size_t i = 0; i < spec->count; i++) {
        struct perf_event_attr attr = spec->members[i].encoding.attr;
        attr.inherit = style->inherit;
        attr.inherit_stat = style->inherit_stat;
        attr.sample_id_all = style->sample_id_all;
        attr.sample_type = style->sample_type;
        attr.use_clockid = style->use_clockid;
        attr.clockid = style->clockid;
        attr.disabled = i == 0;
        attr.enable_on_exec = i == 0 && style->enable_on_exec;
        attr.pinned &= i == 0;
        attr.exclusive &= i == 0;
        fds[i] = kernel_open(attr, place, i ? fds[0] : -1);
        if (fds[i] < 0) {
            group_spec_close(fds, i);
            *failed = i;
            return fds[i];
        }
    }
    return 0;
}

static bool ran_throughout(int leader)
{
    uint64_t buffer[3 + MAX_MEMBERS];
    const struct group_reading *reading = (const void *)buffer;
    return read(leader, buffer, sizeof buffer) > 0 && reading->running_ns > 0 &&
           reading->running_ns == reading->enabled_ns;
}

/*
 * Counts the calling thread with `copies` of each of the PMU's groups, from the `next` on. That a
 * group opens proves little: the kernel checks it against an empty PMU, without the NMI watchdog.
 */
static bool run_together(const struct group_plan *plan, const struct pmu *pmu, size_t copies,
                         size_t next)
{
    for (; next < plan->count * copies; next++) {
        const struct group_spec *spec = &plan->specs[next / copies];
        if (!follows_tasks_on_hardware(spec) || leader_of(spec)->pmu != pmu)
            continue;
        int fds[MAX_MEMBERS] = {0};
        size_t failed;
        if (group_spec_open(spec, CALLING_THREAD, &(struct perf_event_attr){0}, fds, &failed))
            return false;
        bool ran = ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0) == 0 && ran_throughout(fds[0]) &&
                   run_together(plan, pmu, copies, next + 1) && ran_throughout(fds[0]);
        group_spec_close(fds, spec->count);
        return ran;
    }
    return true;
}

static bool fits(const struct group_plan *plan, const struct pmu *pmu, size_t copies)
{
    if (!pmu_is(pmu, PMU_HYBRID))
        return run_together(plan, pmu, copies, 0);
    struct cpus before;
    if (sched_getaffinity(0, sizeof before.bits, before.bits) ||
        sched_setaffinity(0, sizeof pmu->cpus.bits, pmu->cpus.bits))
        return errno == EINVAL; /* our cpuset has no such core, so it never counts */
    bool ran = run_together(plan, pmu, copies, 0);
    sched_setaffinity(0, sizeof before.bits, before.bits);
    return ran;
}

static bool is_first_on_its_pmu(const struct group_plan *plan, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (follows_tasks_on_hardware(&plan->specs[i]) &&
            leader_of(&plan->specs[i])->pmu == leader_of(&plan->specs[index])->pmu)
            return false;
    return follows_tasks_on_hardware(&plan->specs[index]);
}

static bool all_fit(const struct group_plan *plan, size_t copies)
{
    for (size_t i = 0; i < plan->count; i++)
        if (is_first_on_its_pmu(plan, i) && !fits(plan, leader_of(&plan->specs[i])->pmu, copies))
            return false;
    return true;
}

bool plan_fits_twice(const struct group_plan *plan)
{
    return !plan->multiplexed && all_fit(plan, 2);
}

static int add_member(struct group_spec *spec, size_t event, const struct encoding *encoding)
{
    struct group_member *member = APPEND(spec->members, spec->count);
    if (!member)
        return -1;
    *member = (struct group_member){event, *encoding};
    return 0;
}

static bool same_counter(const struct encoding *a, const struct encoding *b)
{
    return a->pmu == b->pmu && memcmp(&a->attr, &b->attr, sizeof a->attr) == 0;
}

static bool wants_own_group(const struct encoding *encoding)
{
    return encoding->attr.pinned || encoding->attr.exclusive || pmu_is(encoding->pmu, PMU_UNCORE);
}

/*
 * `pack` puts ungrouped hardware events together. Software events stay apart from those, so that
 * they go on counting when another program takes the PMU.
 */
static bool can_join(const struct group_spec *spec, const struct encoding *encoding, unsigned group,
                     bool pack)
{
    const struct encoding *leader = leader_of(spec);
    if (spec->count == MAX_MEMBERS)
        return false;
    if (encoding_is_software(leader) || encoding_is_software(encoding))
        return encoding_is_software(leader) && encoding_is_software(encoding);
    if (leader->pmu != encoding->pmu || spec->group != group)
        return false;
    return group || (pack && !wants_own_group(leader) && !wants_own_group(encoding));
}

static int begin_spec(struct group_plan *plan, size_t event, const struct encoding *encoding,
                      unsigned group)
{
    struct group_spec *spec = APPEND(plan->specs, plan->count);
    if (!spec)
        return -1;
    spec->group = encoding_is_software(encoding) ? 0 : group;
    return add_member(spec, event, encoding);
}

/* The one `slots` counter leads all top-down events, and serves whoever asks for it by name. */
static int place_topdown(struct group_plan *plan, size_t event, const struct encoding *encoding)
{
    struct encoding slots = kernel_slots_for(encoding);
    for (size_t i = 0; i < plan->count; i++)
        if (same_counter(leader_of(&plan->specs[i]), &slots))
            return add_member(&plan->specs[i], event, encoding);
    return begin_spec(plan, NO_EVENT, &slots, plan->events[event]->group) ||
           add_member(&plan->specs[plan->count - 1], event, encoding);
}

static int place_other(struct group_plan *plan, size_t event, const struct encoding *encoding,
                       bool pack)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct group_member *leader = &plan->specs[i].members[0];
        if (leader->event == NO_EVENT && same_counter(&leader->encoding, encoding)) {
            leader->event = event;
            return 0;
        }
    }
    unsigned group = plan->events[event]->group;
    for (size_t i = 0; i < plan->count; i++)
        if (can_join(&plan->specs[i], encoding, group, pack))
            return add_member(&plan->specs[i], event, encoding);
    return begin_spec(plan, event, encoding, group);
}

/* In the order of their groups. */
enum group_rank { TOPDOWN, HARDWARE, SOFTWARE };

static enum group_rank stage_of(const struct encoding *encoding)
{
    return encoding_is_software(encoding) ? SOFTWARE
           : kernel_needs_slots(encoding) ? TOPDOWN
                                          : HARDWARE;
}

static int place_events(struct group_plan *plan, enum group_rank stage, bool pack)
{
    for (size_t i = 0; i < plan->event_count; i++) {
        const struct event *event = plan->events[i];
        for (size_t j = 0; event && j < event->encoding_count; j++) {
            const struct encoding *encoding = &event->encodings[j];
            if (stage_of(encoding) == stage &&
                (stage == TOPDOWN ? place_topdown(plan, i, encoding)
                                  : place_other(plan, i, encoding, pack)))
                return -1;
        }
    }
    return 0;
}

static int lay_out(struct group_plan *plan, bool pack)
{
    plan_free(plan);
    for (enum group_rank stage = TOPDOWN; stage <= SOFTWARE; stage++)
        if (place_events(plan, stage, pack))
            return -1;
    return 0;
}

int plan_make(struct group_plan *plan, const struct event *const *events, size_t count)
{
    *plan = (struct group_plan){.events = events, .event_count = count};
    if (lay_out(plan, true))
        return -1;
    if (count == 1 || all_fit(plan, 1))
        return 0;
    if (lay_out(plan, false))
        return -1;
    plan->multiplexed = !all_fit(plan, 1);
    return 0;
}

int plan_check_room(const struct events *events, size_t first)
{
    bool needs_room = false;
    for (size_t i = first; i < events->count; i++)
        needs_room |= events->items[i].needs_room;
    if (!needs_room)
        return 0;
    const struct event **all = calloc(events->count, sizeof *all);
    if (!all)
        return out_of_memory();
    for (size_t i = 0; i < events->count; i++)
        all[i] = &events->items[i];
    struct group_plan plan;
    int error = plan_make(&plan, all, events->count);
    if (!error && plan.multiplexed)
        error = metrihost_fail("too few hardware counters are free: count fewer events, or leave "
                               "out the modifier F");
    plan_free(&plan);
    free(all);
    return error;
}

int plan_add_timekeeper(struct group_plan *plan, bool on_each_cpu)
{
    bool is_needed = false;
    for (size_t i = 0; i < plan->count; i++) {
        const struct group_spec *spec = &plan->specs[i];
        if (group_spec_is_software(spec))
            return 0;
        is_needed |= follows_tasks_on_hardware(spec) &&
                     (on_each_cpu || plan->multiplexed || pmu_is(leader_of(spec)->pmu, PMU_HYBRID));
    }
    return is_needed ? begin_spec(plan, NO_EVENT, &kernel_dummy, 0) : 0;
}

void plan_free(struct group_plan *plan)
{
    while (plan->count > 0)
        free(plan->specs[--plan->count].members);
    free(plan->specs);
    plan->specs = NULL;
}
