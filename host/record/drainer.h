/*
 * Drains the journal on a thread of its own while the target runs. A write that stalls, as on a
 * busy cluster file system, then cannot keep the main thread from seeing the target end.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "trace/journal.h"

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
