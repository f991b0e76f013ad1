#include "threads.h"

#include <stdlib.h>

#include <metrihost/helpers.h>

#include "roster.h"
#include "support.h"

enum { LONGEST_BATCH_NS = 1000000 };

struct threads {
    const struct metrihost_host *host;
    uint64_t interval_ns;
    struct roster *roster;
    struct watch *watch;
    pthread_t reader;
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

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* While threads come and go, takes them in growing batches instead of waking for each. */
static void *run_reader(void *argument)
{
    struct threads *threads = argument;
    uint64_t interval = threads->interval_ns, next_tick = watch_now() + interval;
    uint64_t batch_ns = 0; /* while all is quiet */
    for (bool more = true; more;) {
        uint64_t now = watch_now();
        /* The bell can ring a moment before the record is written, so look again after it. */
        bool has_rung = !batch_ns && now < next_tick;
        if (take_notices(threads, now) > 0 || roster_has_young(threads->roster) || has_rung)
            batch_ns = batch_ns ? lesser(2 * batch_ns, LONGEST_BATCH_NS) : ROSTER_GRACE_NS;
        else
            batch_ns = 0;
        bool is_behind = !roster_open_timelines(threads->roster, now);
        if (now >= next_tick) {
            roster_tick(threads->roster);
            next_tick += ((watch_now() - next_tick) / interval + 1) * interval;
        }
        uint64_t deadline = batch_ns ? lesser(now + batch_ns, next_tick) : next_tick;
        more = watch_wait(threads->watch, is_behind ? now : deadline, !batch_ns);
    }
    return NULL;
}

static void stop_reader(struct threads *threads)
{
    if (!threads->reader_runs)
        return;
    watch_stop(threads->watch);
    pthread_join(threads->reader, NULL);
    threads->reader_runs = false;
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
    threads->reader_runs = quiet_thread_create(&threads->reader, run_reader, threads) == 0;
    if (!threads->reader_runs)
        threads->host->problem(threads->host, METRIHOST_LOSS, metrihost_explain());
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
