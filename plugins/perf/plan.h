/*
 * Which counters are opened, and read, as one group. Each read interrupts a running target, so
 * there are as few groups as possible; but the kernel counts a group whole or not at all.
 */
#pragma once

#include "kernel.h"

#define NO_EVENT SIZE_MAX

struct group_member {
    size_t event; /* its index; NO_EVENT for a leader that no one asked for */
    struct encoding encoding;
};

/* One group. The first member leads it. */
struct group_spec {
    struct group_member *members;
    size_t count;
    unsigned group; /* of its events, if the user formed it */
};

struct group_plan {
    const struct event *const *events;
    size_t event_count;
    struct group_spec *specs; /* those of software events last */
    size_t count;
    bool multiplexed; /* its groups will take turns on a PMU */
};

/* `events` must outlive the plan; a NULL among them is left out. Returns 0, or -1 and explains. */
int plan_make(struct group_plan *plan, const struct event *const *events, size_t count);
/*
 * Since Linux 5.13, a counter that is not running when its task exits forgets how long it has
 * waited. A software group always runs, so it keeps the time. This adds one where counters will
 * wait: for their turn, their kind of core or their CPU. Returns as plan_make does.
 */
int plan_add_timekeeper(struct group_plan *plan, bool on_each_cpu);
void plan_free(struct group_plan *plan);
/* Refuses the events from `first` on if one of them needs room, and all would be multiplexed. */
int plan_check_room(const struct events *events, size_t first);
/* Whether the hardware can count everything twice over without multiplexing. */
bool plan_fits_twice(const struct group_plan *plan);

bool group_spec_is_software(const struct group_spec *spec);
bool group_spec_counts_at(const struct group_spec *spec, struct place place, bool whole_system);
/*
 * Opens a disabled group, with the flags of `style` on each member, into `fds`. Returns 0, or a
 * negative errno and the index of the member that failed; then nothing is left open.
 */
int group_spec_open(const struct group_spec *spec, struct place place,
                    const struct perf_event_attr *style, int *fds, size_t *failed);
void group_spec_close(const int *fds, size_t count);
