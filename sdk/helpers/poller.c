#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <metrihost/helpers.h>
#include <metrihost/moments.h>

#define NS_PER_S UINT64_C(1000000000)

struct metrihost_poller {
    void (*poll)(void *context);
    void *context;
    uint64_t period_ns;
    pthread_t thread;
    pid_t process; /* in which it runs: a forked child has no such thread */
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool stopping;
};

uint64_t metrihost_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* False if it was told to stop. */
static bool sleep_until(struct metrihost_poller *poller, uint64_t due_ns)
{
    struct timespec due = {due_ns / NS_PER_S, due_ns % NS_PER_S};
    pthread_mutex_lock(&poller->lock);
    while (!poller->stopping &&
           pthread_cond_timedwait(&poller->wake, &poller->lock, &due) != ETIMEDOUT)
        continue;
    bool goes_on = !poller->stopping;
    pthread_mutex_unlock(&poller->lock);
    return goes_on;
}

static void *run(void *argument)
{
    struct metrihost_poller *poller = argument;
    const uint64_t period_ns = poller->period_ns;
    uint64_t due_ns = metrihost_next_moment(metrihost_clock_ns(CLOCK_MONOTONIC), period_ns);
    while (sleep_until(poller, due_ns)) {
        poller->poll(poller->context);
        uint64_t now_ns = metrihost_clock_ns(CLOCK_MONOTONIC);
        due_ns =
            metrihost_next_moment(MAX(due_ns + period_ns / 2, now_ns) - period_ns / 2, period_ns);
    }
    return NULL;
}

static int start_thread(struct metrihost_poller *poller)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&poller->wake, &monotonic);
    pthread_mutex_init(&poller->lock, NULL);

    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int error = pthread_create(&poller->thread, NULL, run, poller);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return error;
}

int metrihost_poller_start(struct metrihost_poller **poller, void (*poll)(void *context),
                           void *context, uint64_t period_ns)
{
    if (*poller)
        return 0;
    if (!period_ns)
        return metrihost_fail("the time between polls is 0; give a longer one");
    struct metrihost_poller *made = malloc(sizeof *made);
    if (!made)
        return metrihost_fail("cannot start a thread: out of memory");
    /* So that no deadline wraps round. */
    period_ns = MIN(period_ns, INT64_MAX / 2);
    *made = (struct metrihost_poller){
        .poll = poll, .context = context, .period_ns = period_ns, .process = getpid()};
    int error = start_thread(made);
    if (error) {
        free(made);
        return metrihost_fail("cannot start a thread: %s", strerror(error));
    }
    *poller = made;
    return 0;
}

void metrihost_poller_stop(struct metrihost_poller **poller)
{
    struct metrihost_poller *running = *poller;
    if (running && running->process == getpid()) {
        pthread_mutex_lock(&running->lock);
        running->stopping = true;
        pthread_cond_signal(&running->wake);
        pthread_mutex_unlock(&running->lock);
        pthread_join(running->thread, NULL);
    }
    free(running);
    *poller = NULL;
}
