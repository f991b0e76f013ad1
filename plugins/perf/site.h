/* A plan's counters, opened on tasks or CPUs. */
#pragma once

#include "desk.h"
#include "plan.h"
#include "tally.h"

struct group {
    const struct bundle *bundle;
    int *fds;
    struct group_reading *reading;
    bool was_read;
};

/* The counters of one place. */
struct site {
    struct place place;
    bool is_inherited;
    struct group *groups;
    size_t group_count;
    struct tally *tallies; /* by event */
    int *extra_fds;        /* for `equip` to fill; closed with the site */
    size_t extra_count;
    /* A task may be counted on each CPU apart. The first site then speaks for all its parts. */
    struct site *next_part;
    bool is_later_part;
    void *owner; /* for the caller to use */
    struct desk *desk;
    size_t descriptors, index;
};

/* Set the first block, and zero the rest. For one thread at a time. */
struct sites {
    const struct plan *plan;
    struct perf_event_attr style; /* see bundle_open; for tasks only */
    bool whole_system;
    /* Runs on the desk of a task's new site, before it counts. Returns 0 or a negative errno. */
    int (*equip)(struct site *site, void *context);
    void *context;
    size_t extra_fds;

    struct site **items;
    size_t count;
    struct desks desks;
    struct share *shares;
};

/*
 * Opens and starts what the plan counts at `place`. Returns 0, or a negative errno and explains.
 * `opened` may be NULL, and gets NULL if nothing counts there.
 */
int sites_open(struct sites *sites, struct place place, struct site **opened);
void site_add_part(struct site *first, struct site *part);
/* Opens a site on each CPU that has anything to count. Returns 0, or -1 and explains. */
int sites_open_cpus(struct sites *sites);
void sites_close(struct sites *sites, struct site *site);
void sites_close_all(struct sites *sites);

/* Reading is in two steps. The first asks the kernel, and tries hard for a `last` reading. */
void sites_fetch(struct sites *sites, bool last);
void site_fetch(struct site *site);
/* What was fetched, as it is, for each event. */
void site_shares(const struct site *site, struct share *shares, size_t event_count);
/* Adds what was fetched to `sums`, one for each event. Neither step allocates. */
void site_add_up(const struct sites *sites, struct site *site, bool last, struct sum *sums);
/* Time in which a counter has not run so far is before the run, and no multiplexing. */
void sites_excuse_past(struct sites *sites);
/* Both steps, for every site. */
void sites_read(struct sites *sites, bool last, struct sum *sums);
