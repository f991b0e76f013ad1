/* From a counter's raw readings to a count that never falls, scaled up where it was multiplexed. */
#pragma once

#include "event.h"

/* A value with the kernel's time_enabled and time_running. */
struct raw_count {
    uint64_t count, enabled_ns, running_ns;
};

/* One reading of one event at one place, from all its groups. Begins as zeros. */
struct event_reading {
    struct raw_count raw;
    unsigned parts;
    bool of_task, unread;
};

/* What one event at one place keeps between readings. Begins as zeros. */
struct scaling {
    struct raw_count settled; /* up to where `uncounted` is worked out */
    uint64_t uncounted;       /* the estimate for the time in which others had the PMU */
    uint64_t highest, excused_ns;
};

/* One event, over all places. Begins as zeros. */
struct event_sum {
    uint64_t count, enabled_ns, running_ns;
    uint64_t fall; /* by how much it is below an earlier reading */
    bool unread, scaled;
};

void raw_add(struct raw_count *raw, const struct raw_count *other);
/* Stops at zero. What is left of a count that always ran has always run. */
void raw_subtract(struct raw_count *raw, const struct raw_count *other);
void reading_add(struct event_reading *reading, const struct raw_count *raw, bool of_task);
/* Raises time_enabled to `task_ns`, the time for which the task is known to have run. */
void reading_correct_time(struct event_reading *reading, uint64_t task_ns);

/* From now on, overlooks the time up to this reading in which the counter did not run. */
void scaling_excuse(struct scaling *scaling, const struct event_reading *reading);

/*
 * Takes a reading, and adds the count up to it to `sum`. Time in which the counter did not run is
 * estimated once there is a rate to go by; the `last` reading leaves none of that for later.
 */
void scaling_add(struct scaling *scaling, const struct event_reading *reading,
                 const struct event *event, bool last, struct event_sum *sum);

/* True if it had time to count in, but never got a counter. */
bool sum_never_ran(const struct event_sum *sum);
/* The bits of the metric's value, and its METRIHOST_VALUE_* flags. */
uint64_t sum_value(const struct event_sum *sum, const struct event *event, uint8_t *flags);
