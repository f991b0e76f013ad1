#include "threads.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include <metrihost/helpers.h>

#include "support.h"
#include "watch.h"

/*
 * A thread that ends younger is spared counters of its own. What an older one did before it got
 * them shows only in its last value.
 */
enum { GRACE_NS = 250000 };

struct family;

struct thread {
    pid_t pid, tid;
    char name[THREAD_NAME_SIZE];
    uint32_t handle;
    uint64_t latest;    /* the time of the last values given to the host */
    uint64_t exit_time; /* 0 while it lives */
    struct family *family;
    struct site *timeline;
    bool is_young;
    TAILQ_ENTRY(thread) young;
    UT_hash_handle hh;
    size_t parts;
    struct share shares[]; /* by event: what the kernel told at its exit */
};

/* A task on which the totals were opened, and all that inherited them. */
struct family {
    struct thread *root; /* never gets exit counts, but has had its own counters throughout */
    struct site *totals;
    size_t uncounted;     /* descendants whose exit counts have not come */
    struct raw counted[]; /* by event: the sum of those that have */
};

struct threads {
    const struct metrihost_host *host;
    uint64_t interval_ns;
    struct sites *totals;
    struct watch *watch;
    size_t event_count, parts_per_thread;

    const struct event **followed; /* by event; NULL for one that has no timelines */
    struct plan timeline_plan;
    struct sites timelines;

    struct family **families; /* by the index of their site */
    size_t family_count;
    struct thread *by_tid;
    TAILQ_HEAD(, thread) young; /* oldest first */

    struct share *shares; /* these four are scratch, by event */
    struct sum *sums;
    uint64_t *values;
    uint8_t *flags;

    pthread_t reader;
    bool reader_runs, lost, has_strays;
    size_t inexact;
    char why_no_timeline[256];
};

static bool is_root(const struct thread *thread)
{
    return thread->family && thread->family->root == thread;
}

static bool follows_tasks(const struct threads *threads, size_t event)
{
    return !event_is_machine_wide(threads->totals->plan->events[event]);
}

/* The values for the host */

static void clear_sums(struct threads *threads, bool unread)
{
    for (size_t i = 0; i < threads->event_count; i++)
        threads->sums[i] = (struct sum){.unread = unread};
}

static void sum_timeline(struct threads *threads, const struct thread *thread, bool last)
{
    for (size_t i = 0; i < threads->event_count; i++)
        threads->sums[i] = (struct sum){.unread = !thread->timeline || !threads->followed[i]};
    if (thread->timeline)
        site_add_up(&threads->timelines, thread->timeline, last, threads->sums);
}

static void sum_share(struct threads *threads, size_t event, const struct share *share)
{
    threads->sums[event] = (struct sum){.unread = share->parts == 0};
    tally_add(&(struct tally){0}, share, threads->totals->plan->events[event], true,
              &threads->sums[event]);
}

static void report(struct threads *threads, struct thread *thread, uint64_t time, bool is_end)
{
    const struct metrihost_host *host = threads->host;
    for (size_t i = 0; i < threads->event_count; i++) {
        threads->values[i] =
            sum_value(&threads->sums[i], threads->totals->plan->events[i], &threads->flags[i]);
        if (threads->sums[i].fall && !is_end)
            threads->flags[i] = METRIHOST_VALUE_MISSING;
    }
    thread->latest = time > thread->latest ? time : thread->latest;
    (is_end ? host->thread_end : host->thread_values)(host, thread->handle, thread->latest,
                                                      threads->values, threads->flags);
}

/* A thread's life */

static struct thread *find(const struct threads *threads, pid_t tid)
{
    struct thread *thread;
    HASH_FIND(hh, threads->by_tid, &tid, sizeof tid, thread);
    return thread;
}

static bool enter(struct threads *threads, struct thread *thread)
{
    HASH_ADD(hh, threads->by_tid, tid, sizeof thread->tid, thread);
    return thread->hh.tbl;
}

static struct thread *add_thread(struct threads *threads, pid_t pid, pid_t tid)
{
    struct thread *thread = calloc(1, sizeof *thread + threads->event_count * sizeof(struct share));
    if (thread) {
        thread->pid = pid;
        thread->tid = tid;
    }
    if (thread && enter(threads, thread))
        return thread;
    free(thread);
    threads->lost = true;
    return NULL;
}

static void set_name(const struct threads *threads, struct thread *thread, const char *name)
{
    snprintf(thread->name, sizeof thread->name, "%s", name);
    threads->host->thread_name(threads->host, thread->handle, thread->name);
}

/* Begins it with the values in `sums`. */
static void begin(struct threads *threads, struct thread *thread, uint64_t time, const char *name)
{
    thread->handle = threads->host->thread_begin(threads->host, thread->pid, thread->tid, time);
    if (*name)
        set_name(threads, thread, name);
    report(threads, thread, time, false);
}

static void leave_young(struct threads *threads, struct thread *thread)
{
    if (thread->is_young)
        TAILQ_REMOVE(&threads->young, thread, young);
    thread->is_young = false;
}

/* Takes it out of the table. A root stays with its family. */
static void drop(struct threads *threads, struct thread *thread)
{
    HASH_DELETE(hh, threads->by_tid, thread);
    if (is_root(thread))
        return;
    leave_young(threads, thread);
    if (thread->timeline)
        sites_close(&threads->timelines, thread->timeline);
    free(thread);
}

/* Without exit counts, its timeline is all that is known, and the host learns that it is not all.
 */
static void end_inexact(struct threads *threads, struct thread *thread, uint64_t now)
{
    uint64_t time = thread->exit_time ? thread->exit_time : now;
    if (thread->timeline) {
        site_fetch(thread->timeline);
        sum_timeline(threads, thread, true);
        report(threads, thread, time, false);
    }
    clear_sums(threads, true);
    report(threads, thread, time, true);
    threads->inexact++;
}

static void join_family(struct thread *thread, struct family *family)
{
    thread->family = family;
    family->uncounted++;
}

static struct thread *begin_descendant(struct threads *threads, const struct notice *notice,
                                       const struct thread *parent)
{
    struct thread *thread = add_thread(threads, notice->pid, notice->tid);
    if (!thread)
        return NULL;
    if (parent && parent->family)
        join_family(thread, parent->family);
    else
        threads->has_strays = true;
    clear_sums(threads, false);
    begin(threads, thread, notice->time, parent ? parent->name : "");
    return thread;
}

static void on_started(struct threads *threads, const struct notice *notice)
{
    struct thread *namesake = find(threads, notice->tid);
    if (namesake && is_root(namesake))
        return; /* it started while we were attaching */
    if (namesake) {
        end_inexact(threads, namesake, notice->time);
        drop(threads, namesake);
    }
    struct thread *thread = begin_descendant(threads, notice, find(threads, notice->parent_tid));
    if (thread && threads->timeline_plan.count > 0) {
        thread->is_young = true;
        TAILQ_INSERT_TAIL(&threads->young, thread, young);
    }
}

static void on_counted(struct threads *threads, struct thread *thread, const struct notice *notice)
{
    if (notice->site >= threads->family_count || (thread && is_root(thread)))
        return;
    if (!thread && !(thread = begin_descendant(threads, notice, NULL)))
        return;
    if (!thread->family)
        join_family(thread, threads->families[notice->site]);
    if (!thread->exit_time)
        thread->exit_time = notice->time;
    share_add(&thread->shares[notice->event], &notice->raw, true);
    if (++thread->parts < threads->parts_per_thread)
        return;
    for (size_t i = 0; i < threads->event_count; i++) {
        sum_share(threads, i, &thread->shares[i]);
        raw_add(&thread->family->counted[i], &thread->shares[i].raw);
    }
    thread->family->uncounted--;
    report(threads, thread, thread->exit_time, true);
    drop(threads, thread);
}

/* A thread that calls exec outlives the main one, and takes over its id. */
static struct thread *find_heir(struct threads *threads, pid_t pid)
{
    struct thread *thread = threads->by_tid;
    while (thread && (thread->pid != pid || thread->exit_time))
        thread = thread->hh.next;
    if (!thread)
        return NULL;
    HASH_DELETE(hh, threads->by_tid, thread);
    thread->tid = pid;
    threads->lost |= !enter(threads, thread);
    return thread;
}

static void on_notice(struct threads *threads, const struct notice *notice)
{
    struct thread *thread = find(threads, notice->tid);
    if (notice->kind == NOTICE_EXEC && !thread)
        thread = find_heir(threads, notice->pid);
    if (notice->kind == NOTICE_STARTED) {
        on_started(threads, notice);
    } else if (notice->kind == NOTICE_COUNTED) {
        on_counted(threads, thread, notice);
    } else if (thread && notice->kind == NOTICE_EXITED) {
        thread->exit_time = notice->time;
        leave_young(threads, thread);
        if (is_root(thread))
            drop(threads, thread);
    } else if (thread) {
        set_name(threads, thread, notice->name);
    }
}

/* The reader */

static size_t take_notices(struct threads *threads, uint64_t until)
{
    size_t count;
    const struct notice *notices = watch_collect(threads->watch, until, &count);
    for (size_t i = 0; i < count; i++)
        on_notice(threads, &notices[i]);
    return count;
}

/* Returns after a while at the latest, so that the rings do not wait for a crowd of threads. */
static void open_timelines(struct threads *threads, uint64_t now)
{
    struct thread *thread;
    while ((thread = TAILQ_FIRST(&threads->young)) && thread->latest + GRACE_NS <= now &&
           watch_now() < now + 4 * GRACE_NS) {
        leave_young(threads, thread);
        struct place place = {thread->tid, -1};
        int error = sites_open(&threads->timelines, place, &thread->timeline);
        if (error && error != -ESRCH)
            snprintf(threads->why_no_timeline, sizeof threads->why_no_timeline, "%s",
                     metrihost_explain());
    }
}

static void tick(struct threads *threads)
{
    sites_fetch(&threads->timelines, false);
    uint64_t now = watch_now();
    for (struct thread *thread = threads->by_tid; thread; thread = thread->hh.next) {
        if (!thread->timeline || thread->exit_time)
            continue;
        sum_timeline(threads, thread, false);
        report(threads, thread, now, false);
    }
}

static void *run_reader(void *argument)
{
    struct threads *threads = argument;
    uint64_t interval = threads->interval_ns, next_tick = watch_now() + interval;
    for (bool more = true; more;) {
        uint64_t now = watch_now();
        bool busy = take_notices(threads, now) > 0 || !TAILQ_EMPTY(&threads->young);
        open_timelines(threads, now);
        if (now >= next_tick) {
            tick(threads);
            next_tick += ((watch_now() - next_tick) / interval + 1) * interval;
        }
        /* While threads come and go, take them in batches instead of waking for each. */
        bool soon = busy && now + GRACE_NS < next_tick;
        more = watch_wait(threads->watch, soon ? now + GRACE_NS : next_tick, !busy);
    }
    return NULL;
}

/* The run */

void threads_start(struct threads *threads)
{
    sites_fetch(&threads->timelines, true);
    uint64_t now = watch_now();
    for (size_t i = 0; i < threads->family_count; i++) {
        struct thread *root = threads->families[i]->root;
        char name[THREAD_NAME_SIZE + 1] = "";
        metrihost_read_text(name, sizeof name, "/proc/%d/task/%d/comm", root->pid, root->tid);
        site_shares(threads->families[i]->totals, threads->shares, threads->event_count);
        sum_timeline(threads, root, false);
        for (size_t j = 0; j < threads->event_count; j++)
            if (!threads->followed[j] || sum_never_ran(&threads->sums[j]))
                threads->sums[j] = (struct sum){.count = threads->shares[j].raw.count};
        begin(threads, root, now, name);
    }
    threads->reader_runs = quiet_thread_create(&threads->reader, run_reader, threads) == 0;
    if (!threads->reader_runs)
        threads->host->problem(threads->host, METRIHOST_LOSS, metrihost_explain());
}

static void stop_reader(struct threads *threads)
{
    if (!threads->reader_runs)
        return;
    watch_stop(threads->watch);
    pthread_join(threads->reader, NULL);
    threads->reader_runs = false;
}

/* Sets `shares` to what the family counted besides the threads that have given their counts. */
static void find_remainder(struct threads *threads, const struct family *family)
{
    site_shares(family->totals, threads->shares, threads->event_count);
    for (size_t i = 0; i < threads->event_count; i++)
        raw_subtract(&threads->shares[i].raw, &family->counted[i]);
}

static bool knows_all_members(const struct threads *threads)
{
    return !threads->lost && !threads->has_strays;
}

/* The only descendant that lives on has counted what no one else has. */
static void end_last_descendant(struct threads *threads, struct thread *thread, uint64_t now)
{
    const struct site *root = thread->family->root->timeline;
    find_remainder(threads, thread->family);
    if (root)
        site_shares(root, thread->shares, threads->event_count);
    sum_timeline(threads, thread, true);
    for (size_t i = 0; i < threads->event_count; i++) {
        raw_subtract(&threads->shares[i].raw, &thread->shares[i].raw);
        /* The root ran on between the two reads, so the remainder can be a little short. */
        if (threads->followed[i] && threads->shares[i].raw.count >= threads->sums[i].count)
            sum_share(threads, i, &threads->shares[i]);
    }
    report(threads, thread, now, true);
}

static void end_root(struct threads *threads, const struct family *family, uint64_t now)
{
    struct thread *root = family->root;
    find_remainder(threads, family);
    sum_timeline(threads, root, true);
    for (size_t i = 0; i < threads->event_count; i++)
        if (!threads->followed[i] && family->uncounted == 0 && knows_all_members(threads))
            sum_share(threads, i, &threads->shares[i]);
    report(threads, root, root->exit_time ? root->exit_time : now, true);
}

static void report_problems(const struct threads *threads)
{
    const struct metrihost_host *host = threads->host;
    char text[512];
    if (threads->lost) {
        host->problem(host, METRIHOST_LOSS,
                      "threads started or ended faster than their records could be taken: some "
                      "threads or their totals are missing. The run's totals are whole");
    } else if (threads->inexact > 0) {
        snprintf(text, sizeof text,
                 "%zu threads were still running at the end: the totals of each lack its first "
                 "moments. The run's totals are whole",
                 threads->inexact);
        host->problem(host, METRIHOST_WARNING, text);
    }
    if (threads->why_no_timeline[0]) {
        snprintf(text, sizeof text, "some threads have no timeline: %s", threads->why_no_timeline);
        host->problem(host, METRIHOST_WARNING, text);
    }
    for (size_t i = 0; i < threads->event_count; i++) {
        if (threads->followed[i] || !follows_tasks(threads, i))
            continue;
        host->problem(host, METRIHOST_NOTE,
                      "threads have totals but no timelines of the hardware events, which would "
                      "take twice the counters: count fewer to get them");
        break;
    }
}

void threads_finish(struct threads *threads)
{
    stop_reader(threads);
    sites_fetch(&threads->timelines, true);
    uint64_t now = watch_now();
    take_notices(threads, now);
    threads->lost |= watch_has_lost(threads->watch);
    for (struct thread *thread = threads->by_tid; thread; thread = thread->hh.next) {
        if (is_root(thread))
            continue;
        if (knows_all_members(threads) && thread->family->uncounted == 1)
            end_last_descendant(threads, thread, now);
        else
            end_inexact(threads, thread, now);
    }
    for (size_t i = 0; i < threads->family_count; i++)
        end_root(threads, threads->families[i], now);
    report_problems(threads);
}

static int add_family(struct threads *threads, struct task task, struct site *totals,
                      struct site *timeline)
{
    struct family *family = calloc(1, sizeof *family + threads->event_count * sizeof(struct raw));
    struct family **slot = family ? APPEND(threads->families, threads->family_count) : NULL;
    if (!slot) {
        free(family);
        return out_of_memory();
    }
    *slot = family;
    family->totals = totals;
    family->root = add_thread(threads, task.pid, task.tid);
    if (!family->root)
        return out_of_memory();
    family->root->family = family;
    family->root->timeline = timeline;
    return 0;
}

int threads_open_root(struct threads *threads, struct task task)
{
    struct place place = {task.tid, -1};
    struct site *timeline, *totals;
    threads->timelines.style.enable_on_exec = threads->totals->style.enable_on_exec;
    int error = sites_open(&threads->timelines, place, &timeline);
    threads->timelines.style.enable_on_exec = 0;
    if (!error)
        error = sites_open(threads->totals, place, &totals);
    if (!error && totals)
        return add_family(threads, task, totals, timeline) ? -ENOMEM : 0;
    if (timeline)
        sites_close(&threads->timelines, timeline);
    return error;
}

/* Timelines must never make the totals multiplex. */
static int plan_timelines(struct threads *threads)
{
    const struct plan *plan = threads->totals->plan;
    bool with_hardware = plan_fits_twice(plan);
    for (size_t i = 0; i < plan->event_count; i++) {
        if (!follows_tasks(threads, i))
            continue;
        threads->parts_per_thread += plan->events[i]->encoding_count;
        if (with_hardware || event_is_software(plan->events[i]))
            threads->followed[i] = plan->events[i];
    }
    threads->timelines.plan = &threads->timeline_plan;
    return plan_make(&threads->timeline_plan, threads->followed, plan->event_count);
}

static int set_up(struct threads *threads, size_t task_count)
{
    size_t count = threads->event_count;
    TAILQ_INIT(&threads->young);
    threads->followed = calloc(count, sizeof *threads->followed);
    threads->shares = calloc(count, sizeof *threads->shares);
    threads->sums = calloc(count, sizeof *threads->sums);
    threads->values = calloc(count, sizeof *threads->values);
    threads->flags = calloc(count, sizeof *threads->flags);
    if (!threads->followed || !threads->shares || !threads->sums || !threads->values ||
        !threads->flags)
        return out_of_memory();
    return plan_timelines(threads) || !(threads->watch = watch_new(threads->totals, task_count));
}

struct threads *threads_new(const struct metrihost_host *host, uint64_t interval_ns,
                            struct sites *totals, size_t task_count)
{
    struct threads *threads = malloc(sizeof *threads);
    if (!threads) {
        out_of_memory();
        return NULL;
    }
    *threads =
        (struct threads){host, interval_ns, totals, .event_count = totals->plan->event_count};
    if (set_up(threads, task_count)) {
        threads_free(threads);
        return NULL;
    }
    return threads;
}

void threads_free(struct threads *threads)
{
    if (!threads)
        return;
    stop_reader(threads);
    while (threads->by_tid)
        drop(threads, threads->by_tid);
    for (size_t i = 0; i < threads->family_count; i++) {
        free(threads->families[i]->root);
        free(threads->families[i]);
    }
    sites_close_all(&threads->timelines);
    plan_free(&threads->timeline_plan);
    watch_free(threads->watch);
    free(threads->families);
    free(threads->followed);
    free(threads->shares);
    free(threads->sums);
    free(threads->values);
    free(threads->flags);
    free(threads);
}
