#include "record/drainer.h"

#include <errno.h>
#include <unistd.h>

enum { STACK_SIZE = 256 * 1024 };

static void *serve(void *context)
{
    struct drainer *drainer = context;
    while (TEMP_FAILURE_RETRY(sem_wait(&drainer->ordered)) == 0 && !drainer->is_ending)
        journal_drain(drainer->journal);
    return NULL;
}

void drainer_start(struct drainer *drainer, struct journal *journal)
{
    drainer->journal = journal;
    sem_init(&drainer->ordered, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    drainer->has_thread = pthread_create(&drainer->thread, &attributes, serve, drainer) == 0;
    pthread_attr_destroy(&attributes);
}

void drainer_order(struct drainer *drainer)
{
    if (drainer->has_thread)
        sem_post(&drainer->ordered);
    else
        journal_drain(drainer->journal);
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
