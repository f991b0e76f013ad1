/* The main thread's work while the target runs: signals, sources, and draining the journal. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "record/launch.h"
#include "record/relay.h"
#include "record/session.h"

/*
 * Drains the journal on a thread of its own while the target runs. A write that stalls, as on a
 * busy cluster file system, then cannot keep the main thread from seeing the target end.
 */
struct drainer {
    struct journal *journal;
    pthread_t thread;
    bool has_thread; /* if not, the caller drains */
    sem_t ordered;
    _Atomic bool is_ending;
};

void drainer_start(struct drainer *drainer, struct journal *journal);
void drainer_order(struct drainer *drainer);
/* Waits for a drain in progress. Zeroed, there is nothing to end. */
void drainer_end(struct drainer *drainer);

struct watch {
    struct session *session;
    struct relay relay;
    struct launch launch;
    struct drainer drainer;
    struct launch_news news; /* the latest of the command */
    /* Then a signal causes no drain: that allocates, and the journal may be locked. */
    _Atomic bool is_out_of_memory;
};

/* Returns when the target has ended, at `deadline`, or with no command on a signal to end. */
void watch_measuring(struct watch *watch, uint64_t deadline);
/* Attends to signals alone, until the command has exited. Allocates nothing. */
void watch_until_exit(struct watch *watch);
