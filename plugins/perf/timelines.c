#include "per_thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* Timelines must never make the totals multiplex. */
int timelines_plan(struct timelines *timelines, const struct group_plan *totals)
{
    timelines->followed = calloc(totals->event_count, sizeof *timelines->followed);
    if (!timelines->followed)
        return out_of_memory();
    bool has_room = plan_fits_twice(totals);
    for (size_t i = 0; i < totals->event_count; i++) {
        const struct event *event = totals->events[i];
        if (event_is_machine_wide(event))
            continue;
        if (has_room || event_is_software(event))
            timelines->followed[i] = event;
        else
            timelines->lacks_hardware = true;
    }
    timelines->sets.plan = &timelines->plan;
    return plan_make(&timelines->plan, timelines->followed, totals->event_count);
}

void timelines_free(struct timelines *timelines)
{
    counter_sets_close_all(&timelines->sets);
    plan_free(&timelines->plan);
    free(timelines->followed);
}

int timelines_open_root(struct timelines *timelines, pid_t tid, bool from_exec,
                        struct counter_set **opened)
{
    timelines->sets.style.enable_on_exec = from_exec;
    int error = counter_sets_open(&timelines->sets, (struct place){tid, -1}, opened);
    timelines->sets.style.enable_on_exec = 0;
    return error;
}

struct counter_set *timelines_open(struct timelines *timelines, pid_t tid)
{
    struct counter_set *timeline;
    int error = counter_sets_open(&timelines->sets, (struct place){tid, -1}, &timeline);
    if (error && error != -ESRCH)
        snprintf(timelines->why_some_lack, sizeof timelines->why_some_lack,
                 "some threads have no timeline: %s", metrihost_explain());
    return timeline;
}

void timelines_sum(const struct timelines *timelines, struct counter_set *timeline, bool last,
                   struct event_sum *sums)
{
    for (size_t i = 0; i < timelines->plan.event_count; i++)
        sums[i] = (struct event_sum){.unread = !timeline || !timelines->followed[i]};
    if (timeline)
        counter_set_add_up(&timelines->sets, timeline, last, sums);
}
