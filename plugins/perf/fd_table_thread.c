#include "counter_set.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The standard streams, and what a job opens for a moment. */
enum { SPARE_DESCRIPTORS = 8 };
/* Of the process's table we take one part in so many; the rest is the host's and other plugins'. */
enum { OWN_TABLE_PARTS = 4 };

struct fd_table_thread {
    size_t room;
    bool has_thread;
    pthread_t thread;
    sem_t asked, done;
    void (*job)(void *argument); /* NULL ends the thread */
    void *argument;
};

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0) {
    }
}

static void *serve(void *argument)
{
    struct fd_table_thread *fd_table = argument;
    for (wait_for(&fd_table->asked); fd_table->job; wait_for(&fd_table->asked)) {
        fd_table->job(fd_table->argument);
        sem_post(&fd_table->done);
    }
    return NULL;
}

void fd_table_thread_run(struct fd_table_thread *fd_table, void (*job)(void *argument),
                         void *argument)
{
    if (!fd_table->has_thread) {
        job(argument);
        return;
    }
    fd_table->job = job;
    fd_table->argument = argument;
    sem_post(&fd_table->asked);
    wait_for(&fd_table->done);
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

static int start_thread(struct fd_table_thread *fd_table, int limit)
{
    sem_init(&fd_table->asked, 0, 0);
    sem_init(&fd_table->done, 0, 0);
    if (quiet_thread_create(&fd_table->thread, serve, fd_table))
        return -1;
    fd_table->has_thread = true;
    struct clearing clearing = {limit};
    fd_table_thread_run(fd_table, clear_table, &clearing);
    if (clearing.error)
        return metrihost_fail("too many counters for `ulimit -n`, and unshare says \"%s\": raise "
                              "the limit",
                              strerror(clearing.error));
    return 0;
}

static void free_last(struct fd_table_threads *fd_tables)
{
    struct fd_table_thread *fd_table = fd_tables->items[--fd_tables->count];
    if (fd_table->has_thread) {
        fd_table->job = NULL;
        sem_post(&fd_table->asked);
        pthread_join(fd_table->thread, NULL);
    }
    free(fd_table);
}

static struct fd_table_thread *add_table(struct fd_table_threads *fd_tables, size_t descriptors)
{
    size_t limit = sysconf(_SC_OPEN_MAX), needed = descriptors + SPARE_DESCRIPTORS;
    if (fd_tables->count > 0 && needed > limit) {
        metrihost_fail("the counters need `ulimit -n` to be at least %zu", needed);
        return NULL;
    }
    struct fd_table_thread *fd_table = calloc(1, sizeof *fd_table);
    struct fd_table_thread **slot = fd_table ? APPEND(fd_tables->items, fd_tables->count) : NULL;
    if (!slot) {
        free(fd_table);
        out_of_memory();
        return NULL;
    }
    *slot = fd_table;
    if (fd_tables->count > 1 && start_thread(fd_table, (int)limit)) {
        free_last(fd_tables);
        return NULL;
    }
    fd_table->room = fd_table->has_thread ? limit - SPARE_DESCRIPTORS : limit / OWN_TABLE_PARTS;
    return fd_table;
}

struct fd_table_thread *fd_table_threads_reserve(struct fd_table_threads *fd_tables,
                                                 size_t descriptors)
{
    for (size_t i = 0; i < fd_tables->count || add_table(fd_tables, descriptors); i++) {
        struct fd_table_thread *fd_table = fd_tables->items[i];
        if (fd_table->room >= descriptors) {
            fd_table->room -= descriptors;
            return fd_table;
        }
    }
    return NULL;
}

void fd_table_thread_release(struct fd_table_thread *fd_table, size_t descriptors)
{
    fd_table->room += descriptors;
}

void fd_table_threads_free(struct fd_table_threads *fd_tables)
{
    while (fd_tables->count > 0)
        free_last(fd_tables);
    free(fd_tables->items);
    fd_tables->items = NULL;
}
