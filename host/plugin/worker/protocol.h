/*
 * Between the recorder and a worker: `metrihost-worker NAME LIBRARY TOKEN...`, which runs one
 * foreign plugin. They share a worker_page with two rings after it, and a socket for single bytes.
 * The worker takes one step, sends WORKER_DONE, and waits for any byte before the next.
 */
#pragma once

#include <limits.h>

#include "plugin/activity.h"
#include "sampler/channel.h"
#include "sampler/schedule.h"

enum { WORKER_SOCKET_FD = 3, WORKER_MEMORY_FD = 4, WORKER_RING_CAPACITY = 512 * 1024 };
enum { WORKER_DONE = 'd', WORKER_NEEDS_ROOM = 'r' };

/*
 * The steps:
 *   load      and set is_async, scope and path
 *   prepare   initialize, tokens and counters; and set metric_names
 *   begin     BEGIN and the first reading
 *   run       until the schedule is stopped; the last reading, END, and all samples
 * After the last, or a refusal, it calls finalize and exits.
 */
struct worker_page {
    /* From the recorder. */
    _Alignas(64) struct metrihost_target target;
    struct schedule schedule;
    struct rusage usage;
    bool command_ended;

    /* From the worker. */
    struct activity activity;
    bool threw; /* a C++ exception left the plugin */
    bool is_async;
    enum stream_scope scope; /* of a thread or process: it must run inside the target */
    char refusal[2048];      /* why the step failed, or "" */
    char path[PATH_MAX];
    char metric_names[64 * 1024]; /* each ends in a newline */
};

enum worker_ring { WORKER_RING_SAMPLES, WORKER_RING_THREADS, WORKER_RING_COUNT };

#define WORKER_RING_OFFSET(index)                                                                  \
    (sizeof(struct worker_page) + (index) * (sizeof(struct ring_memory) + WORKER_RING_CAPACITY))
#define WORKER_MEMORY_SIZE WORKER_RING_OFFSET(WORKER_RING_COUNT)
