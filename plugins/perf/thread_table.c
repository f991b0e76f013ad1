/* Follows the threads through their task events. */
#include "thread_table.h"

#include <stdlib.h>
#include <sys/param.h>

/* A thread gets a timeline at this age, so that the shortest cost no perf_event_open. */
enum { GRACE_NS = 250000 };
/* PERF_RECORD_READ follows PERF_RECORD_EXIT within microseconds, unless preempted in between. */
enum { COUNTS_PATIENCE_NS = 1000000000 };

struct counted_thread *thread_find(const struct thread_table *table, pid_t tid)
{
    struct counted_thread *thread;
    HASH_FIND(hh, table->by_tid, &tid, sizeof tid, thread);
    return thread;
}

static bool enter(struct thread_table *table, struct counted_thread *thread)
{
    HASH_ADD(hh, table->by_tid, tid, sizeof thread->tid, thread);
    return thread->hh.tbl;
}

struct counted_thread *thread_add(struct thread_table *table, pid_t pid, pid_t tid)
{
    size_t count = table->event_count;
    struct counted_thread *thread = calloc(
        1, sizeof *thread + count * (sizeof *thread->exit_counts + sizeof *thread->timeline_sums));
    if (thread) {
        thread->timeline_sums = (struct event_sum *)&thread->exit_counts[count];
        thread->pid = pid;
        thread->tid = tid;
    }
    if (thread && enter(table, thread))
        return thread;
    free(thread);
    table->lost = true;
    return NULL;
}

/* `queue` may be NULL. */
static void move_to(struct counted_thread *thread, struct thread_queue *queue)
{
    if (thread->queue)
        TAILQ_REMOVE(thread->queue, thread, link);
    if (queue)
        TAILQ_INSERT_TAIL(queue, thread, link);
    thread->queue = queue;
}

/* A root is freed only with its family, which needs its timeline at the end. */
void thread_drop(struct thread_table *table, struct counted_thread *thread)
{
    HASH_DELETE(hh, table->by_tid, thread);
    if (is_root(thread))
        return;
    move_to(thread, NULL);
    counter_sets_close(&table->timelines.sets, thread->timeline);
    free(thread);
}

static void join_family(struct counted_thread *thread, struct family *family)
{
    thread->family = family;
    family->uncounted++;
}

static struct counted_thread *begin_descendant(struct thread_table *table,
                                               const struct task_event *event,
                                               const struct counted_thread *parent)
{
    struct counted_thread *thread = thread_add(table, event->pid, event->tid);
    if (!thread)
        return NULL;
    if (parent && parent->family)
        join_family(thread, parent->family);
    else
        table->has_untracked_child = true;
    thread_table_clear_sums(table, false);
    thread_begin(table, thread, event->time, parent ? parent->name : "");
    return thread;
}

static void on_started(struct thread_table *table, const struct task_event *event,
                       struct counted_thread *same_tid)
{
    if (same_tid && is_root(same_tid))
        return; /* it started while we were attaching */
    if (same_tid)
        thread_end_inexact(table, same_tid, event->time);
    struct counted_thread *thread =
        begin_descendant(table, event, thread_find(table, event->parent_tid));
    if (!thread || table->timelines.plan.count == 0)
        return;
    move_to(thread, &table->young);
    thread->head.is_known = table->has_switches;
    thread->head.end = UINT64_MAX;
}

static void pause_head(struct counted_thread *thread, uint64_t time)
{
    uint64_t since = thread->head.running_since, until = MIN(time, thread->head.end);
    if (since && until > since)
        thread->head.ns += until - since;
    thread->head.running_since = 0;
}

static void on_exited(struct thread_table *table, const struct task_event *event,
                      struct counted_thread *thread)
{
    thread->exit_time = event->time;
    pause_head(thread, event->time);
    if (is_root(thread)) {
        thread_drop(table, thread);
        return;
    }
    thread_close_timeline(table, thread);
    move_to(thread, &table->exited);
}

static void on_counted(struct thread_table *table, const struct task_event *event,
                       struct counted_thread *thread)
{
    bool ended_before_the_run = !thread && event->raw.enabled_ns == 0;
    if (ended_before_the_run || (thread && is_root(thread)))
        return;
    if (!thread && !(thread = begin_descendant(table, event, NULL)))
        return;
    if (!thread->family)
        join_family(thread, event->set->owner);
    if (!thread->exit_time)
        on_exited(table, event, thread);
    reading_add(&thread->exit_counts[event->event], &event->raw, true);
    thread->enabled_ns = MAX(thread->enabled_ns, event->raw.enabled_ns);
    if (++thread->exit_records < thread->family->counters)
        return;
    if (thread->was_ticked)
        thread_report_head_start(table, thread);
    for (size_t i = 0; i < table->event_count; i++) {
        /* Only then is swapping off: otherwise `enabled_ns` may be that of another thread. */
        if (table->totals->plan->multiplexed)
            reading_correct_time(&thread->exit_counts[i], thread->enabled_ns);
        thread_table_set_sum(table, i, &thread->exit_counts[i]);
        raw_add(&thread->family->counted[i], &thread->exit_counts[i].raw);
    }
    thread->family->uncounted--;
    thread_end_exact(table, thread, event->time);
}

/* A thread that calls exec outlives the main one, and takes over its id. */
static struct counted_thread *find_exec_caller(struct thread_table *table, pid_t pid,
                                               struct counted_thread *main_thread)
{
    if (main_thread)
        thread_end_inexact(table, main_thread, main_thread->exit_time);
    struct counted_thread *thread = table->by_tid;
    while (thread && (thread->pid != pid || thread->exit_time))
        thread = thread->hh.next;
    if (!thread)
        return NULL;
    HASH_DELETE(hh, table->by_tid, thread);
    thread->tid = pid;
    table->lost |= !enter(table, thread);
    return thread;
}

static void take_event(struct thread_table *table, const struct task_event *event)
{
    struct counted_thread *thread = thread_find(table, event->tid);
    if (event->kind == TASK_EXEC && (!thread || thread->exit_time))
        thread = find_exec_caller(table, event->pid, thread);
    if (event->kind == TASK_STARTED)
        on_started(table, event, thread);
    else if (event->kind == TASK_COUNTED)
        on_counted(table, event, thread);
    else if (thread && event->kind == TASK_EXITED)
        on_exited(table, event, thread);
    else if (thread && event->kind == TASK_RESUMED)
        thread->head.running_since = event->time;
    else if (thread && event->kind == TASK_PAUSED)
        pause_head(thread, event->time);
    else if (thread)
        thread_set_name(table, thread, event->name);
}

bool thread_table_wants_switches(const struct thread_table *table)
{
    return !TAILQ_EMPTY(&table->young) || !TAILQ_EMPTY(&table->switching);
}

void thread_table_take(struct thread_table *table, const struct task_events *events, uint64_t until)
{
    struct counted_thread *thread, *next;
    table->has_switches = events->has_switches;
    if (!events->has_switches) {
        TAILQ_FOREACH (thread, &table->young, link)
            thread->head.is_known = false;
        TAILQ_FOREACH (thread, &table->switching, link)
            thread->head.is_known = false;
    }
    for (size_t i = 0; i < events->count; i++)
        take_event(table, &events->items[i]);
    for (thread = TAILQ_FIRST(&table->switching); thread; thread = next) {
        next = TAILQ_NEXT(thread, link);
        if (thread->head.is_known && thread->head.end > until)
            continue;
        pause_head(thread, until);
        move_to(thread, NULL);
    }
}

void thread_table_give_up_on_counts(struct thread_table *table, uint64_t now)
{
    struct counted_thread *thread;
    while ((thread = TAILQ_FIRST(&table->exited)) && thread->exit_time + COUNTS_PATIENCE_NS < now &&
           !thread_is_only_uncounted(table, thread))
        thread_end_inexact(table, thread, now);
}

bool thread_table_open_timelines(struct thread_table *table, uint64_t now)
{
    const uint64_t limit_ns = 1000000;
    struct counted_thread *thread;
    while ((thread = TAILQ_FIRST(&table->young)) && thread->latest + GRACE_NS <= now) {
        move_to(thread, &table->switching);
        thread->timeline = timelines_open(&table->timelines, thread->tid);
        if (thread->timeline) {
            thread->timeline->owner = thread;
            thread->head.end = monotonic_now();
        }
        if (monotonic_now() > now + limit_ns)
            return false;
    }
    return true;
}

void thread_table_tick(struct thread_table *table)
{
    counter_sets_fetch(&table->timelines.sets, false);
    uint64_t now = monotonic_now();
    for (size_t i = 0; i < table->timelines.sets.count; i++) {
        struct counted_thread *thread = table->timelines.sets.items[i]->owner;
        if (!thread->exit_time)
            thread_report_tick(table, thread, now);
    }
}

struct thread_table *thread_table_new(const struct metrihost_host *host,
                                      struct counter_sets *totals)
{
    size_t count = totals->plan->event_count;
    struct thread_table *table = malloc(sizeof *table);
    if (!table) {
        out_of_memory();
        return NULL;
    }
    *table = (struct thread_table){
        .host = host,
        .totals = totals,
        .event_count = count,
        .young = TAILQ_HEAD_INITIALIZER(table->young),
        .switching = TAILQ_HEAD_INITIALIZER(table->switching),
        .exited = TAILQ_HEAD_INITIALIZER(table->exited),
        .readings = calloc(count, sizeof *table->readings),
        .sums = calloc(count, sizeof *table->sums),
        .values = calloc(count, sizeof *table->values),
        .flags = calloc(count, sizeof *table->flags),
    };
    if (!table->readings || !table->sums || !table->values || !table->flags)
        out_of_memory();
    else if (timelines_plan(&table->timelines, totals->plan) == 0)
        return table;
    thread_table_free(table);
    return NULL;
}

void thread_table_free(struct thread_table *table)
{
    if (!table)
        return;
    while (table->by_tid)
        thread_drop(table, table->by_tid);
    for (size_t i = 0; i < table->family_count; i++) {
        free(table->families[i]->root);
        free(table->families[i]);
    }
    timelines_free(&table->timelines);
    free(table->families);
    free(table->readings);
    free(table->sums);
    free(table->values);
    free(table->flags);
    free(table);
}
