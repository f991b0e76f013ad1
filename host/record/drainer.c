#include <errno.h>
#include <unistd.h>

#include "base/process.h"
#include "record/watch.h"

static void *serve(void *context)
{
    struct drainer *drainer = context;
    while (TEMP_FAILURE_RETRY(sem_wait(&drainer->ordered)) == 0 && !drainer->is_ending)
        journal_collect(drainer->journal);
    return NULL;
}

void drainer_start(struct drainer *drainer, struct journal *journal)
{
    drainer->journal = journal;
    sem_init(&drainer->ordered, 0, 0);
    drainer->has_thread = thread_start(&drainer->thread, serve, drainer) == 0;
}

void drainer_order(struct drainer *drainer)
{
    if (drainer->has_thread)
        sem_post(&drainer->ordered);
    else
        journal_collect(drainer->journal);
}

void drainer_end(struct drainer *drainer)
{
    if (!drainer->has_thread)
        return;
    drainer->is_ending = true;
    sem_post(&drainer->ordered);
    pthread_join(drainer->thread, NULL);
    drainer->has_thread = false;
}
