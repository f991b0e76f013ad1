#include "internal.h"

#include <unistd.h>

static const uint64_t PERIOD_NS = 10 * MILLISECOND_NS;
enum { ENOUGH_MOVES = 3 };

static struct {
    pthread_t thread;
    bool started;
    atomic_bool stopped;
} watch;

/* A counter that may stand still for good, or already has, can show no more. */
static bool is_in_doubt(const struct sensor *sensor)
{
    const struct pace *pace = &sensor->pace;
    return sensor->active && !sensor->may_rest && !sensor->may_be_dead &&
           pace->moves < ENOUGH_MOVES && pace->standstill_ns < 2 * SECOND_NS && !sensor->error;
}

static bool any_in_doubt(void)
{
    catalog_for_each (sensor)
        if (is_in_doubt(sensor))
            return true;
    return false;
}

static void *run(void *lock)
{
    for (bool goes_on = true; goes_on;) {
        usleep(PERIOD_NS / 1000);
        pthread_mutex_lock(lock);
        goes_on = !watch.stopped && any_in_doubt();
        if (goes_on)
            sweep_tick(NULL);
        pthread_mutex_unlock(lock);
    }
    return NULL;
}

void pace_watch_start(pthread_mutex_t *lock)
{
    if (catalog_target()->interval_ns <= PERIOD_NS)
        return;
    watch.stopped = false;
    watch.started = quiet_thread_create(&watch.thread, run, lock) == 0;
}

void pace_watch_stop(void)
{
    watch.stopped = true;
}

void pace_watch_join(void)
{
    if (watch.started)
        pthread_join(watch.thread, NULL);
    watch.started = false;
}
