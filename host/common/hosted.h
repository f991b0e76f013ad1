/*
 * A plugin that runs outside the target, in the host or in a worker, with the extension's
 * services behind it.
 */
#pragma once

#include "common/counters.h"
#include "common/schedule.h"

/* When a reading was taken. */
struct reading_time {
    uint64_t began;
    uint64_t ended;
};

/* Load driver.plugin, open `channel`, and leave the rest zeroed. It must not move afterwards. */
struct hosted {
    struct metrihost_host services; /* first, so that its address is ours */
    struct metrihost_target target;
    struct driver driver;
    struct counters counters;
    struct channel channel;
    /* For thread_*, which may be called beside a tick. Open it if the target is per_thread. */
    struct channel thread_channel;
    size_t thread_counters[STREAM_MAX_METRICS]; /* indexes of those that threads have */
    uint32_t thread_metric_ids[STREAM_MAX_METRICS];
    uint32_t thread_counter_count;
    struct reading_time first;
    bool holds_first; /* the first reading is in `counters`, and not stored yet */
};

int hosted_initialize(struct hosted *hosted, const struct metrihost_target *target);

/* After the tokens; as counters_add. */
int hosted_add_counters(struct hosted *hosted, bool optional);
/* Has the plugin get ready. */
int hosted_start(struct hosted *hosted);

/* The time between its ticks. */
uint64_t hosted_period(const struct hosted *hosted);

/* BEGIN and the first reading. */
void hosted_begin(struct hosted *hosted);
/* Before any tick: puts a new reading in the place of the first, as the start was held up. */
void hosted_renew_first(struct hosted *hosted);
/* Once the target runs: stores the first reading, which was held so that it could be renewed. */
void hosted_store_first(struct hosted *hosted);
/* Ticks at its period, as schedule_run does, and says if that had to stretch. */
void hosted_run(struct hosted *hosted, struct schedule *schedule,
                void (*tick)(void *hosted, uint64_t now));
void hosted_tick(struct hosted *hosted, uint64_t now);
/* `usage` is NULL unless a command has ended. */
void hosted_read_last(struct hosted *hosted, const struct rusage *usage);
/* END, and the samples of an asynchronous plugin. After it, all data is in the channels. */
void hosted_end(struct hosted *hosted);
void hosted_finalize(struct hosted *hosted);
