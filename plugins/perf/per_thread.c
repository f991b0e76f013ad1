#include "thread_table.h"

#include <metrihost/moments.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

/*
 * A wakeup_events of 1 would cost the target an interrupt for each record, so the reader polls:
 * often while threads come and go, and ever less often while they do not.
 */
enum { SHORTEST_REST_NS = 1000000, LONGEST_REST_NS = 5000000 };

struct per_thread {
    const struct metrihost_host *host;
    uint64_t longest_rest_ns; /* so that a new thread misses at most a tick or so */
    struct thread_table *table;
    struct task_watch *watch;
    pthread_mutex_t table_lock; /* for those two, while the reader runs */
    atomic_bool tick_is_due;    /* one found the table in use */
    pthread_t reader;
    pthread_mutex_t lock; /* for the next two */
    pthread_cond_t stopping;
    bool reader_runs;
};

static size_t take_task_events(struct per_thread *threads, uint64_t until)
{
    struct task_events events =
        task_watch_collect(threads->watch, until, thread_table_wants_switches(threads->table));
    thread_table_take(threads->table, &events, until);
    return events.count;
}

/* False once the reader is to stop. */
static bool rest_until(struct per_thread *threads, uint64_t deadline)
{
    pthread_mutex_lock(&threads->lock);
    if (threads->reader_runs)
        condition_wait_until(&threads->stopping, &threads->lock, deadline);
    bool goes_on = threads->reader_runs;
    pthread_mutex_unlock(&threads->lock);
    return goes_on;
}

static void *run_reader(void *argument)
{
    struct per_thread *threads = argument;
    uint64_t rest_ns = SHORTEST_REST_NS, deadline;
    do {
        pthread_mutex_lock(&threads->table_lock);
        uint64_t now = monotonic_now();
        bool is_busy = take_task_events(threads, now) > 0;
        rest_ns = is_busy ? SHORTEST_REST_NS : MIN(2 * rest_ns, threads->longest_rest_ns);
        thread_table_give_up_on_counts(threads->table, now);
        bool is_behind = !thread_table_open_timelines(threads->table, now);
        if (atomic_exchange(&threads->tick_is_due, false))
            thread_table_tick(threads->table);
        pthread_mutex_unlock(&threads->table_lock);
        deadline = is_behind ? now : metrihost_next_moment(now, rest_ns);
    } while (rest_until(threads, deadline));
    return NULL;
}

static void stop_reader(struct per_thread *threads)
{
    pthread_mutex_lock(&threads->lock);
    bool ran = threads->reader_runs;
    threads->reader_runs = false;
    pthread_cond_signal(&threads->stopping);
    pthread_mutex_unlock(&threads->lock);
    if (ran)
        pthread_join(threads->reader, NULL);
}

struct per_thread *per_thread_new(const struct metrihost_host *host, uint64_t interval_ns,
                                  struct counter_sets *totals, const struct cpus *cpus)
{
    struct per_thread *threads = malloc(sizeof *threads);
    if (!threads) {
        out_of_memory();
        return NULL;
    }
    *threads = (struct per_thread){.host = host,
                                   .longest_rest_ns =
                                       MIN(MAX(interval_ns, SHORTEST_REST_NS), LONGEST_REST_NS),
                                   .table = thread_table_new(host, totals)};
    condition_init(&threads->stopping);
    pthread_mutex_init(&threads->lock, NULL);
    pthread_mutex_init(&threads->table_lock, NULL);
    if (threads->table)
        threads->watch = task_watch_new(totals, cpus);
    if (threads->watch)
        return threads;
    per_thread_free(threads);
    return NULL;
}

int per_thread_open_root(struct per_thread *threads, struct target_task task, int cpu)
{
    return thread_table_open_root(threads->table, task, cpu);
}

void per_thread_start(struct per_thread *threads)
{
    thread_table_begin(threads->table);
    threads->reader_runs = true;
    if (quiet_thread_create(&threads->reader, run_reader, threads)) {
        threads->reader_runs = false;
        threads->host->problem(threads->host, METRIHOST_LOSS, metrihost_explain());
    }
}

/* On the host's thread, whose schedule stretches if ticks cost too much. A tick never waits. */
void per_thread_tick(struct per_thread *threads)
{
    atomic_store(&threads->tick_is_due, true);
    if (pthread_mutex_trylock(&threads->table_lock) != 0)
        return;
    if (atomic_exchange(&threads->tick_is_due, false))
        thread_table_tick(threads->table);
    pthread_mutex_unlock(&threads->table_lock);
}

void per_thread_finish(struct per_thread *threads)
{
    stop_reader(threads);
    take_task_events(threads, monotonic_now());
    thread_table_end(threads->table, task_watch_has_lost(threads->watch));
}

void per_thread_free(struct per_thread *threads)
{
    if (!threads)
        return;
    stop_reader(threads);
    thread_table_free(threads->table);
    task_watch_free(threads->watch);
    free(threads);
}
