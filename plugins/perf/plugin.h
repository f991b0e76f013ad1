/* What the entry points in plugin.c call. */
#pragma once

#include "kernel.h"

/* Finds out whether an event can be counted here, and how much of it. */

/* Set `place` to where the target is, and zero the rest. */
struct prober {
    struct place place;
    bool asked;
    int kernel_error, user_error; /* of a counter with and without the kernel's part */
};

/*
 * Returns 0 if `event` opens; else -1 and explains. Where only the user's part may be counted it
 * narrows and renames the event. It drops the kinds of core that lack it.
 */
int probe_event(struct prober *prober, struct event *event);

/* Tells `lister` of each event, after the same parsing and probing that a run does. */
void list_events(struct prober *prober, const struct metrihost_lister *lister);

/* Counts a target from outside, for a host that knows the extension. */
struct target_counters;

/*
 * `ids` are the counters, as indices into `events`, in the order of reading. Everything passed
 * must outlive the result. Returns NULL, and explains, on failure.
 */
struct target_counters *target_counters_start(const struct metrihost_host *host,
                                              const struct metrihost_target *target,
                                              const struct events *events, const int32_t *ids,
                                              size_t count);
enum metrihost_read_result target_counters_read(struct target_counters *counters,
                                                enum metrihost_reading reading, uint64_t *values,
                                                uint8_t *flags);
void target_counters_command_ended(struct target_counters *counters, const struct rusage *usage);
/* Takes NULL too. */
void target_counters_free(struct target_counters *counters);

/* The plain contract: each thread counts itself, and its counters go when it does. */

/* Starts event `id`, with the rest of its group. Any thread. Returns 0, or -1 and explains. */
int caller_add(const struct events *events, int32_t id);
/* Reads what this thread added. Safe in a signal handler. */
bool caller_read(int32_t id, uint64_t *value);
/* Closes the counters of every thread. */
void caller_close_all(void);
