#include "desk.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "../counting/support.h"

/* The standard streams, and what a job opens for a moment. */
enum { SPARE_DESCRIPTORS = 8 };
/* Of the process's table we take one part in so many; the rest is the host's and other plugins'. */
enum { OWN_TABLE_PARTS = 4 };

struct desk {
    size_t room;
    bool has_thread;
    pthread_t thread;
    sem_t asked, done;
    void (*job)(void *argument); /* NULL ends the thread */
    void *argument;
};

int quiet_thread_create(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? metrihost_fail("cannot start a thread: %s", strerror(error)) : 0;
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0) {
    }
}

static void *serve(void *argument)
{
    struct desk *desk = argument;
    for (wait_for(&desk->asked); desk->job; wait_for(&desk->asked)) {
        desk->job(desk->argument);
        sem_post(&desk->done);
    }
    return NULL;
}

void desk_run(struct desk *desk, void (*job)(void *argument), void *argument)
{
    if (!desk->has_thread) {
        job(argument);
        return;
    }
    desk->job = job;
    desk->argument = argument;
    sem_post(&desk->asked);
    wait_for(&desk->done);
}

struct clearing {
    int limit, error;
};

/* The new table starts as a copy, which would keep the host's pipes and locks open. */
static void clear_table(void *argument)
{
    struct clearing *clearing = argument;
    clearing->error = unshare(CLONE_FILES) ? errno : 0;
    for (int fd = STDERR_FILENO + 1; !clearing->error && fd < clearing->limit; fd++)
        close(fd);
}

static int start_thread(struct desk *desk, int limit)
{
    sem_init(&desk->asked, 0, 0);
    sem_init(&desk->done, 0, 0);
    if (quiet_thread_create(&desk->thread, serve, desk))
        return -1;
    desk->has_thread = true;
    struct clearing clearing = {limit};
    desk_run(desk, clear_table, &clearing);
    if (clearing.error)
        return metrihost_fail("too many counters for `ulimit -n`, and unshare says \"%s\": raise "
                              "the limit",
                              strerror(clearing.error));
    return 0;
}

static void free_last(struct desks *desks)
{
    struct desk *desk = desks->items[--desks->count];
    if (desk->has_thread) {
        desk->job = NULL;
        sem_post(&desk->asked);
        pthread_join(desk->thread, NULL);
    }
    free(desk);
}

static struct desk *add_desk(struct desks *desks, size_t descriptors)
{
    size_t limit = sysconf(_SC_OPEN_MAX), needed = descriptors + SPARE_DESCRIPTORS;
    if (desks->count > 0 && needed > limit) {
        metrihost_fail("the counters need `ulimit -n` to be at least %zu", needed);
        return NULL;
    }
    struct desk *desk = calloc(1, sizeof *desk);
    struct desk **slot = desk ? APPEND(desks->items, desks->count) : NULL;
    if (!slot) {
        free(desk);
        out_of_memory();
        return NULL;
    }
    *slot = desk;
    if (desks->count > 1 && start_thread(desk, (int)limit)) {
        free_last(desks);
        return NULL;
    }
    desk->room = desk->has_thread ? limit - SPARE_DESCRIPTORS : limit / OWN_TABLE_PARTS;
    return desk;
}

struct desk *desks_reserve(struct desks *desks, size_t descriptors)
{
    for (size_t i = 0; i < desks->count || add_desk(desks, descriptors); i++) {
        struct desk *desk = desks->items[i];
        if (desk->room >= descriptors) {
            desk->room -= descriptors;
            return desk;
        }
    }
    return NULL;
}

void desk_release(struct desk *desk, size_t descriptors)
{
    desk->room += descriptors;
}

void desks_free(struct desks *desks)
{
    while (desks->count > 0)
        free_last(desks);
    free(desks->items);
    desks->items = NULL;
}
