#include "timelines.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <metrihost/helpers.h>

#include "../counting/support.h"

/* Timelines must never make the totals multiplex. */
int timelines_plan(struct timelines *timelines, const struct plan *totals)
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
    timelines->sites.plan = &timelines->plan;
    return plan_make(&timelines->plan, timelines->followed, totals->event_count);
}

void timelines_free(struct timelines *timelines)
{
    sites_close_all(&timelines->sites);
    plan_free(&timelines->plan);
    free(timelines->followed);
}

int timelines_open_root(struct timelines *timelines, pid_t tid, bool from_exec,
                        struct site **opened)
{
    timelines->sites.style.enable_on_exec = from_exec;
    int error = sites_open(&timelines->sites, (struct place){tid, -1}, opened);
    timelines->sites.style.enable_on_exec = 0;
    return error;
}

struct site *timelines_open(struct timelines *timelines, pid_t tid)
{
    struct site *timeline;
    int error = sites_open(&timelines->sites, (struct place){tid, -1}, &timeline);
    if (error && error != -ESRCH)
        snprintf(timelines->why_some_lack, sizeof timelines->why_some_lack,
                 "some threads have no timeline: %s", metrihost_explain());
    return timeline;
}

void timelines_close(struct timelines *timelines, struct site *timeline)
{
    if (timeline)
        sites_close(&timelines->sites, timeline);
}

void timelines_sum(const struct timelines *timelines, struct site *timeline, bool last,
                   struct sum *sums)
{
    for (size_t i = 0; i < timelines->plan.event_count; i++)
        sums[i] = (struct sum){.unread = !timeline || !timelines->followed[i]};
    if (timeline)
        site_add_up(&timelines->sites, timeline, last, sums);
}

void timelines_report(const struct timelines *timelines, const struct metrihost_host *host)
{
    if (timelines->why_some_lack[0])
        host->problem(host, METRIHOST_WARNING, timelines->why_some_lack);
    if (timelines->lacks_hardware)
        host->problem(host, METRIHOST_NOTE,
                      "threads have no timelines of the hardware events, which would take twice "
                      "the counters: count fewer to get them");
}
