/*
 * The thread that makes all calls into one bundled plugin, so that a call that never returns costs
 * that plugin alone. The main thread orders one task at a time, and waits for it.
 *
 * A thread that is stuck in a library cannot be ended safely. It is given up, and may wake at any
 * time: so a task touches only the struct that holds the thread, which is never freed once `loss`
 * is set.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "common/clock.h"
#include "common/hosted.h"
#include "record/watchdog.h"

#define PLUGIN_DEFAULT_TIMEOUT_NS (10 * NS_PER_S)
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct plugin_thread {
    struct hosted hosted;
    size_t index; /* of record/bundled.h */
    const char *source;
    uint64_t timeout_ns;      /* for one callback; 0 for no limit */
    struct activity activity; /* for the plugin's driver */
    int start_errno;          /* unless 0 there is no thread, and tasks run as they are ordered */
    char *loss;               /* NULL, or why it was given up: "hung for 10 s in initialize" */

    pthread_t id;
    sem_t ordered;
    sem_t done;
    int (*task)(void *thread);
    int error;
    char *message;
    struct watchdog watchdog;
};

/* Starts the thread, which loads the plugin. End it even if that fails. It must not move. */
int plugin_thread_start(struct plugin_thread *thread, size_t index, uint64_t timeout_ns);

/* Does not wait. A thread that was given up takes no order. */
void plugin_thread_order(struct plugin_thread *thread, int (*task)(void *thread));
/* Returns the task's result, with its message. Fails too if it sets `loss`, or that was set. */
int plugin_thread_await(struct plugin_thread *thread);
int plugin_thread_call(struct plugin_thread *thread, int (*task)(void *thread));

/* Call it now and then during a task that is not yet awaited: a hang then counts from its start. */
void plugin_thread_look(struct plugin_thread *thread);

/* Between tasks: finalizes the plugin. Returns false if the thread was given up, and must stay. */
bool plugin_thread_end(struct plugin_thread *thread);

/* Whether this process has given one up. */
bool plugin_thread_any_lost(void);

/*
 * Ends the process without destructors, if it has had a plugin: a vendor's library may wait in its
 * own for a thread that is stuck, and a stuck constructor holds the loader's lock.
 */
void plugin_thread_exit_if_used(int status);
