#include "threads.h"

#include <stdlib.h>
#include <sys/param.h>

#include <metrihost/helpers.h>

#include "../counting/support.h"
#include "roster.h"

/*
 * To be woken by the kernel would cost the target an interrupt for each notice, so the reader looks
 * by itself: often while threads come and go, and ever less often while they do not.
 */
enum { SHORTEST_REST_NS = 1000000, LONGEST_REST_NS = 5000000, SECOND_NS = 1000000000 };

struct threads {
    const struct metrihost_host *host;
    uint64_t interval_ns;
    struct roster *roster;
    struct watch *watch;
    pthread_t reader;
    pthread_mutex_t lock; /* for the next two */
    pthread_cond_t stopping;
    bool reader_runs;
};

static size_t take_notices(struct threads *threads, uint64_t until)
{
    size_t count;
    const struct notice *notices = watch_collect(threads->watch, until, &count);
    for (size_t i = 0; i < count; i++)
        roster_take(threads->roster, &notices[i]);
    return count;
}

/* False once the reader is to stop. */
static bool rest_until(struct threads *threads, uint64_t deadline)
{
    const struct timespec until = {deadline / SECOND_NS, deadline % SECOND_NS};
    pthread_mutex_lock(&threads->lock);
    if (threads->reader_runs)
        pthread_cond_timedwait(&threads->stopping, &threads->lock, &until);
    bool goes_on = threads->reader_runs;
    pthread_mutex_unlock(&threads->lock);
    return goes_on;
}

static void *run_reader(void *argument)
{
    struct threads *threads = argument;
    uint64_t interval = threads->interval_ns, next_tick = watch_now() + interval;
    uint64_t rest_ns = SHORTEST_REST_NS, deadline;
    do {
        uint64_t now = watch_now();
        bool is_busy = take_notices(threads, now) > 0;
        rest_ns = is_busy ? SHORTEST_REST_NS : MIN(2 * rest_ns, LONGEST_REST_NS);
        roster_give_up_on_counts(threads->roster, now);
        bool is_behind = !roster_open_timelines(threads->roster, now);
        if (now >= next_tick) {
            roster_tick(threads->roster);
            next_tick += ((watch_now() - next_tick) / interval + 1) * interval;
        }
        deadline = is_behind ? now : MIN(now + rest_ns, next_tick);
    } while (rest_until(threads, deadline));
    return NULL;
}

static void stop_reader(struct threads *threads)
{
    pthread_mutex_lock(&threads->lock);
    bool ran = threads->reader_runs;
    threads->reader_runs = false;
    pthread_cond_signal(&threads->stopping);
    pthread_mutex_unlock(&threads->lock);
    if (ran)
        pthread_join(threads->reader, NULL);
}

struct threads *threads_new(const struct metrihost_host *host, uint64_t interval_ns,
                            struct sites *totals, const struct cpus *cpus)
{
    struct threads *threads = malloc(sizeof *threads);
    if (!threads) {
        out_of_memory();
        return NULL;
    }
    *threads = (struct threads){host, interval_ns, roster_new(host, totals)};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&threads->stopping, &monotonic);
    pthread_mutex_init(&threads->lock, NULL);
    if (threads->roster)
        threads->watch = watch_new(totals, cpus);
    if (threads->watch)
        return threads;
    threads_free(threads);
    return NULL;
}

int threads_open_root(struct threads *threads, struct task task, int cpu)
{
    return roster_open_root(threads->roster, task, cpu);
}

void threads_start(struct threads *threads)
{
    roster_begin(threads->roster);
    threads->reader_runs = true;
    if (quiet_thread_create(&threads->reader, run_reader, threads)) {
        threads->reader_runs = false;
        threads->host->problem(threads->host, METRIHOST_LOSS, metrihost_explain());
    }
}

void threads_finish(struct threads *threads)
{
    stop_reader(threads);
    take_notices(threads, watch_now());
    roster_end(threads->roster, watch_has_lost(threads->watch));
}

void threads_free(struct threads *threads)
{
    if (!threads)
        return;
    stop_reader(threads);
    roster_free(threads->roster);
    watch_free(threads->watch);
    free(threads);
}
