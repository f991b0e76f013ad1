/*
 * One instance of a driver's metrics: added, read, and written to a channel. A per-thread plugin
 * has one for each thread. Only counters_add and counters_free allocate.
 */
#pragma once

#include "common/channel.h"
#include "common/clock.h"
#include "common/driver.h"
#include "common/macros.h"

/* What a counter's next sample must bring with it, from readings that could not be stored. */
struct unsent {
    uint64_t sum; /* of RELATIVE values, which a plugin gives only once; in the metric's type */
    bool has_sum;
    bool restart; /* without it, the step across a restart would count */
};

struct counter {
    const struct driver_metric *metric;
    int32_t id; /* the plugin's */
    uint32_t traits;
    struct unsent unsent;
    uint64_t latest;   /* the time of its latest asynchronous sample */
    uint64_t outside;  /* asynchronous samples just outside the run */
    uint64_t foreign;  /* those stamped by another clock */
    uint64_t unstored; /* those that found no room */
    uint64_t withheld; /* those announced without a list */
    bool is_blocked;   /* the last one found no room */
};

/* Counters that are next to each other and share a scope are stored together. */
struct counter_stream {
    uint32_t id;
    uint32_t missed;
    size_t first;
    size_t count;
};

/* Set the first group, and leave the rest zeroed. */
struct counters {
    struct driver *driver;
    struct channel *channel;
    uint32_t scope; /* of all but those that measure the machine */
    pid_t pid;
    pid_t tid;
    struct activity *activity; /* where threads share the driver; NULL for the driver's */
    bool must_go_on;           /* the target runs already, so a refusal becomes a loss */

    struct counter *items;
    size_t count;
    struct counter_stream *streams;
    size_t stream_count;
    uint64_t *values; /* of the latest reading */
    uint8_t *flags;
    uint64_t *sample_values; /* of the stream being stored; not on a signal handler's stack */
    uint8_t *sample_flags;
    uint64_t last_attempt;
    uint64_t window_begin;
    uint64_t window_end;
    uint64_t thread_end; /* set it if the thread ends long before counters_close */
};

bool counter_is_relative(const struct counter *counter);
/* Call these two before and after trying to store a value. */
void counter_add_unsent(const struct counter *counter, uint64_t *value, uint8_t *flags);
void counter_keep_unsent(struct counter *counter, uint64_t value, uint8_t flags, bool was_stored);

/* The scope that the plugin's run_per and flags give. */
uint32_t counters_scope_of(const struct plugin *plugin);

/*
 * Calls add_counter for each metric. One that fails is left out with a warning, unless the user
 * asked for it by name or its token has no other; with `optional`, even then.
 */
int counters_add(struct counters *counters, bool optional);

/* Defines the streams. Call it just before BEGIN: asynchronous samples count from here. */
void counters_open(struct counters *counters);

/*
 * Reads a synchronous plugin and stores the values; between FIRST and LAST, no more often than its
 * delta_t allows. A TICK never waits: while the ring is full, it is missed and the plugin is not
 * asked. It also collects from a plugin that may be drained early.
 */
void counters_read(struct counters *counters, enum metrihost_reading reading, uint64_t now);

/* The halves of that for FIRST or LAST. A failed reading gives false, and all values MISSING. */
bool counters_take(struct counters *counters, enum metrihost_reading reading);
void counters_store(struct counters *counters, enum metrihost_reading reading, uint64_t time);

/* Reads a synchronous plugin into `values` and `flags`, whatever its delta_t. May wait for room. */
void counters_read_boundary(struct counters *counters, uint64_t now, bool must_store);

/* Counts readings that were due but not taken. */
void counters_count_missed(struct counters *counters, uint64_t count);

/* Call it just after END: collects what an asynchronous plugin has, and ends the streams. */
void counters_close(struct counters *counters, uint16_t end_flags);

void counters_free(struct counters *counters);

/* collect.c. Takes an asynchronous plugin's samples, and keeps those that belong to the run. */

#define COLLECT_EARLY_SPACING_NS (200 * NS_PER_MS)

/* Whether the plugin is ASYNC_EVENT, and may be asked during the run. */
bool collect_is_at_events(const struct counters *counters);

/* One get_all_values for each counter. Sorting is left to the spool. */
void collect_samples(struct counters *counters);

/* Says how many were left out, and why. */
void collect_report(struct counters *counters);
