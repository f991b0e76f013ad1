/*
 * Between metrihost and a worker: `metrihost-worker MODE NAME LIBRARY TOKEN...`, which runs one
 * plugin. They share memory, which begins with a worker_status, and a socket for single bytes.
 * The worker takes one step, sends WORKER_DONE, and waits for any byte before the next.
 */
#pragma once

#include <limits.h>

#include "common/activity.h"
#include "common/channel.h"
#include "common/hosted.h"
#include "common/schedule.h"

enum { WORKER_SOCKET_FD = 3, WORKER_MEMORY_FD = 4, WORKER_RING_CAPACITY = 512 * 1024 };
enum { WORKER_DONE = 'd', WORKER_NEEDS_ROOM = 'r' };

#define WORKER_MODE_RECORD "record" /* on a worker_page, with two rings after it */
#define WORKER_MODE_TRIAL "trial"   /* on a trial_page */

struct worker_status {
    struct activity activity;
    bool threw;         /* a C++ exception left the plugin */
    char refusal[2048]; /* why the step failed, or "" */
    char path[PATH_MAX];
};

/*
 * The steps of recording:
 *   load      and set is_async and scope
 *   prepare   initialize, tokens and counters; and set metric_names
 *   begin     BEGIN and the first reading; and set `first`
 *   renew     while renews_first is set: the first reading again
 *   run       until the schedule is stopped; the last reading, END, and all samples
 * After the last, or a refusal, it calls finalize and exits.
 */
struct worker_page {
    _Alignas(64) struct worker_status status;

    /* From the recorder. */
    struct metrihost_target target;
    struct schedule schedule;
    struct rusage usage;
    bool command_ended;
    bool renews_first;

    /* From the worker. */
    bool is_async;
    struct reading_time first;
    uint32_t scope;               /* of a thread or process: it must run inside the target */
    char metric_names[64 * 1024]; /* each ends in a newline */
};

enum worker_ring { WORKER_RING_SAMPLES, WORKER_RING_THREADS, WORKER_RING_COUNT };

#define WORKER_RING_OFFSET(index)                                                                  \
    (sizeof(struct worker_page) + (index) * (sizeof(struct ring_memory) + WORKER_RING_CAPACITY))
#define WORKER_MEMORY_SIZE WORKER_RING_OFFSET(WORKER_RING_COUNT)
