/* Counters of single threads: the inherited ones tell a thread's share only at its exit. */
#pragma once

#include <metrihost/extension.h>

#include "site.h"

/* Begins as zeros. Each timeline is one of `sites`. */
struct timelines {
    const struct event **followed; /* by event of the totals; NULL for one that has no timelines */
    struct plan plan;
    struct sites sites;
    bool lacks_hardware;
    char why_some_lack[256];
};

/* Returns 0, or -1 and explains; free them either way. */
int timelines_plan(struct timelines *timelines, const struct plan *totals);
void timelines_free(struct timelines *timelines);

/* For a task on which the totals are opened too. Returns as sites_open does. */
int timelines_open_root(struct timelines *timelines, pid_t tid, bool from_exec,
                        struct site **opened);
/* NULL if it fails; timelines_report then tells why. */
struct site *timelines_open(struct timelines *timelines, pid_t tid);
/* These two take NULL too. */
void timelines_close(struct timelines *timelines, struct site *timeline);
/* Sets a sum for each event to what was fetched; `unread` where there is no counter. */
void timelines_sum(const struct timelines *timelines, struct site *timeline, bool last,
                   struct sum *sums);

void timelines_report(const struct timelines *timelines, const struct metrihost_host *host);
