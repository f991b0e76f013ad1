/*
 * Room for more descriptors than `ulimit -n`, which limits a table and not a process. A desk is a
 * thread with a table of its own. Whatever touches its descriptors runs there.
 */
#pragma once

#include <pthread.h>
#include <stddef.h>

struct desk;

/* Begins as zeros. For one thread at a time. */
struct desks {
    struct desk **items; /* the first is the process's own table, and has no thread */
    size_t count;
};

/* A desk with room for that many more; or NULL, and explains. */
struct desk *desks_reserve(struct desks *desks, size_t descriptors);
void desk_release(struct desk *desk, size_t descriptors);
/* Returns when the job has run. */
void desk_run(struct desk *desk, void (*job)(void *argument), void *argument);
void desks_free(struct desks *desks);

/* pthread_create, for a thread that takes none of the program's signals. */
int quiet_thread_create(pthread_t *thread, void *(*run)(void *argument), void *argument);
