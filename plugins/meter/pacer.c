#include "pacer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include <metrihost/helpers.h>

#include "counter.h"

static struct {
    void (*tick)(void);
    uint64_t period_ns;
    pthread_t thread;
    pid_t process; /* in which it runs: a forked child has no such thread */
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool stopping;
} pacer;

uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

/* False if it was told to stop. */
static bool sleep_until(uint64_t due_ns)
{
    struct timespec due = {due_ns / SECOND_NS, due_ns % SECOND_NS};
    pthread_mutex_lock(&pacer.lock);
    while (!pacer.stopping && pthread_cond_timedwait(&pacer.wake, &pacer.lock, &due) != ETIMEDOUT)
        continue;
    bool goes_on = !pacer.stopping;
    pthread_mutex_unlock(&pacer.lock);
    return goes_on;
}

static void *run(void *unused)
{
    uint64_t due_ns = clock_ns(CLOCK_MONOTONIC) + pacer.period_ns;
    while (sleep_until(due_ns)) {
        pacer.tick();
        due_ns += ((clock_ns(CLOCK_MONOTONIC) - due_ns) / pacer.period_ns + 1) * pacer.period_ns;
    }
    return NULL;
}

int pacer_start(void (*tick)(void), uint64_t period_ns)
{
    pacer.tick = tick;
    pacer.period_ns = period_ns;
    pacer.stopping = false;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&pacer.wake, &monotonic);
    pthread_mutex_init(&pacer.lock, NULL);

    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int error = pthread_create(&pacer.thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (error)
        return metrihost_fail("cannot start a thread: %s", strerror(error));
    pacer.process = getpid();
    return 0;
}

void pacer_stop(void)
{
    if (!pacer.process || pacer.process != getpid())
        return;
    pthread_mutex_lock(&pacer.lock);
    pacer.stopping = true;
    pthread_cond_signal(&pacer.wake);
    pthread_mutex_unlock(&pacer.lock);
    pthread_join(pacer.thread, NULL);
    pacer.process = 0;
}
