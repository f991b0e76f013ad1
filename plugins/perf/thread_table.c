#include "per_thread.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* A thread that ends younger is spared a timeline. */
enum { GRACE_NS = 250000 };
/* A thread's counts follow its exit within microseconds, unless it loses the CPU in between. */
enum { COUNTS_PATIENCE_NS = 1000000000 };

struct family;
TAILQ_HEAD(thread_queue, counted_thread);

struct counted_thread {
    pid_t pid, tid;
    char name[THREAD_NAME_SIZE];
    uint32_t handle;
    uint64_t latest;    /* the time of the last values given to the host */
    uint64_t exit_time; /* 0 while it lives */
    struct family *family;
    struct counter_set *timeline;
    bool had_timeline, was_ticked;
    struct event_sum *seen; /* by event: all that its closed timeline counted; it follows `told` */
    struct thread_queue *queue; /* that it waits in, if any */
    TAILQ_ENTRY(counted_thread) link;
    UT_hash_handle hh;
    size_t told_count;
    uint64_t told_ns;            /* the longest that any of its counters was enabled */
    struct event_reading told[]; /* by event: its exit counts */
};

/* A task on which the totals were opened, and all that inherited them. */
struct family {
    struct counted_thread *root; /* never gets exit counts, but has had its timeline throughout */
    struct counter_set *totals;
    size_t counters;            /* that each descendant inherits, and reports at its exit */
    size_t uncounted;           /* descendants whose exit counts have not come */
    struct raw_count counted[]; /* by event: the sum of those that have */
};

struct thread_table {
    const struct metrihost_host *host;
    struct counter_sets *totals;
    size_t event_count;
    struct timelines timelines;

    struct family **families;
    size_t family_count;
    struct counted_thread *by_tid;
    struct thread_queue young,
        exited; /* oldest first: waiting for a timeline, and for exit counts */

    struct event_reading *readings; /* these four are scratch, by event */
    struct event_sum *sums;
    uint64_t *values;
    uint8_t *flags;

    bool lost, has_strays;
    size_t outliving, untold; /* threads that ended inexact: still running, and exited */
};

static bool is_root(const struct counted_thread *thread)
{
    return thread->family && thread->family->root == thread;
}

/* The values for the host */

static void clear_sums(struct thread_table *table, bool unread)
{
    for (size_t i = 0; i < table->event_count; i++)
        table->sums[i] = (struct event_sum){.unread = unread};
}

static void sum_reading(struct thread_table *table, size_t event,
                        const struct event_reading *reading)
{
    table->sums[event] = (struct event_sum){.unread = reading->parts == 0};
    scaling_add(&(struct scaling){0}, reading, table->totals->plan->events[event], true,
                &table->sums[event]);
}

static void report(struct thread_table *table, struct counted_thread *thread,
                   const struct event_sum *sums, uint64_t time, bool is_end)
{
    const struct metrihost_host *host = table->host;
    for (size_t i = 0; i < table->event_count; i++) {
        table->values[i] = sum_value(&sums[i], table->totals->plan->events[i], &table->flags[i]);
        if (sums[i].fall && !is_end)
            table->flags[i] = METRIHOST_VALUE_MISSING;
    }
    thread->latest = MAX(time, thread->latest);
    (is_end ? host->thread_end : host->thread_values)(host, thread->handle, thread->latest,
                                                      table->values, table->flags);
}

/* Its exit counts exceed its timeline by what it did before that was opened. */
static void report_head_start(struct thread_table *table, const struct counted_thread *thread)
{
    for (size_t i = 0; i < table->event_count; i++) {
        const struct event_sum *seen = &thread->seen[i];
        uint64_t all = thread->told[i].raw.count;
        bool known = !seen->unread && !seen->scaled && !table->timelines.followed[i]->scale;
        table->values[i] = known && all > seen->count ? all - seen->count : 0;
        table->flags[i] = METRIHOST_VALUE_MISSING | METRIHOST_VALUE_HEAD_START;
    }
    table->host->thread_values(table->host, thread->handle, thread->latest, table->values,
                               table->flags);
}

/* The table */

static struct counted_thread *find(const struct thread_table *table, pid_t tid)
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

static struct counted_thread *add_thread(struct thread_table *table, pid_t pid, pid_t tid)
{
    size_t count = table->event_count;
    struct counted_thread *thread =
        calloc(1, sizeof *thread + count * (sizeof *thread->told + sizeof *thread->seen));
    if (thread) {
        thread->seen = (struct event_sum *)&thread->told[count];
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

/* A root stays with its family. */
static void drop(struct thread_table *table, struct counted_thread *thread)
{
    HASH_DELETE(hh, table->by_tid, thread);
    if (is_root(thread))
        return;
    move_to(thread, NULL);
    timelines_close(&table->timelines, thread->timeline);
    free(thread);
}

/* A thread's life */

static void set_name(const struct thread_table *table, struct counted_thread *thread,
                     const char *name)
{
    snprintf(thread->name, sizeof thread->name, "%s", name);
    table->host->thread_name(table->host, thread->handle, thread->name);
}

/* Begins it with the values in `sums`. */
static void begin(struct thread_table *table, struct counted_thread *thread, uint64_t time,
                  const char *name)
{
    thread->handle = table->host->thread_begin(table->host, thread->pid, thread->tid, time);
    if (*name)
        set_name(table, thread, name);
    report(table, thread, table->sums, time, false);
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
    struct counted_thread *thread = add_thread(table, event->pid, event->tid);
    if (!thread)
        return NULL;
    if (parent && parent->family)
        join_family(thread, parent->family);
    else
        table->has_strays = true;
    clear_sums(table, false);
    begin(table, thread, event->time, parent ? parent->name : "");
    return thread;
}

static void close_timeline(struct thread_table *table, struct counted_thread *thread)
{
    if (!thread->timeline)
        return;
    counter_set_fetch(thread->timeline);
    timelines_sum(&table->timelines, thread->timeline, true, thread->seen);
    timelines_close(&table->timelines, thread->timeline);
    thread->timeline = NULL;
    thread->had_timeline = true;
}

/* With `sums`. Two counters of one event differ a little, and its values must not fall. */
static void end_whole(struct thread_table *table, struct counted_thread *thread, uint64_t now)
{
    close_timeline(table, thread);
    for (size_t i = 0; thread->was_ticked && i < table->event_count; i++)
        table->sums[i].count = MAX(table->sums[i].count, thread->seen[i].count);
    report(table, thread, table->sums, thread->exit_time ?: now, true);
    drop(table, thread);
}

/* Its timeline is all that is known, and the host learns that it is not all. */
static void end_inexact(struct thread_table *table, struct counted_thread *thread, uint64_t now)
{
    close_timeline(table, thread);
    if (thread->had_timeline)
        report(table, thread, thread->seen, thread->exit_time ?: now, false);
    clear_sums(table, true);
    report(table, thread, table->sums, thread->exit_time ?: now, true);
    ++*(thread->exit_time ? &table->untold : &table->outliving);
    drop(table, thread);
}

static void on_started(struct thread_table *table, const struct task_event *event,
                       struct counted_thread *namesake)
{
    if (namesake && is_root(namesake))
        return; /* it started while we were attaching */
    if (namesake)
        end_inexact(table, namesake, event->time);
    struct counted_thread *thread = begin_descendant(table, event, find(table, event->parent_tid));
    if (thread && table->timelines.plan.count > 0)
        move_to(thread, &table->young);
}

static void on_exited(struct thread_table *table, const struct task_event *event,
                      struct counted_thread *thread)
{
    thread->exit_time = event->time;
    if (is_root(thread)) {
        drop(table, thread);
        return;
    }
    close_timeline(table, thread);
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
    reading_add(&thread->told[event->event], &event->raw, true);
    thread->told_ns = MAX(thread->told_ns, event->raw.enabled_ns);
    if (++thread->told_count < thread->family->counters)
        return;
    if (thread->was_ticked)
        report_head_start(table, thread);
    for (size_t i = 0; i < table->event_count; i++) {
        /* Otherwise the kernel may have swapped the times of its idle counters with another's. */
        if (table->totals->plan->multiplexed)
            reading_correct_time(&thread->told[i], thread->told_ns);
        sum_reading(table, i, &thread->told[i]);
        raw_add(&thread->family->counted[i], &thread->told[i].raw);
    }
    thread->family->uncounted--;
    end_whole(table, thread, event->time);
}

/* A thread that calls exec outlives the main one, and takes over its id. */
static struct counted_thread *find_heir(struct thread_table *table, pid_t pid,
                                        struct counted_thread *main_thread)
{
    if (main_thread)
        end_inexact(table, main_thread, main_thread->exit_time);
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

void thread_table_take(struct thread_table *table, const struct task_event *event)
{
    struct counted_thread *thread = find(table, event->tid);
    if (event->kind == TASK_EXEC && (!thread || thread->exit_time))
        thread = find_heir(table, event->pid, thread);
    if (event->kind == TASK_STARTED)
        on_started(table, event, thread);
    else if (event->kind == TASK_COUNTED)
        on_counted(table, event, thread);
    else if (thread && event->kind == TASK_EXITED)
        on_exited(table, event, thread);
    else if (thread)
        set_name(table, thread, event->name);
}

/* Then its counts are what no one else has counted. */
static bool is_only_uncounted(const struct thread_table *table, const struct counted_thread *thread)
{
    return !table->lost && !table->has_strays && thread->family->uncounted == !is_root(thread);
}

void thread_table_give_up_on_counts(struct thread_table *table, uint64_t now)
{
    struct counted_thread *thread;
    while ((thread = TAILQ_FIRST(&table->exited)) && thread->exit_time + COUNTS_PATIENCE_NS < now &&
           !is_only_uncounted(table, thread))
        end_inexact(table, thread, now);
}

/* Timelines */

bool thread_table_open_timelines(struct thread_table *table, uint64_t now)
{
    const uint64_t limit_ns = 1000000;
    struct counted_thread *thread;
    while ((thread = TAILQ_FIRST(&table->young)) && thread->latest + GRACE_NS <= now) {
        move_to(thread, NULL);
        thread->timeline = timelines_open(&table->timelines, thread->tid);
        if (task_watch_now() > now + limit_ns)
            return false;
    }
    return true;
}

void thread_table_tick(struct thread_table *table)
{
    counter_sets_fetch(&table->timelines.sets, false);
    uint64_t now = task_watch_now();
    for (struct counted_thread *thread = table->by_tid; thread; thread = thread->hh.next) {
        if (!thread->timeline)
            continue;
        timelines_sum(&table->timelines, thread->timeline, false, table->sums);
        report(table, thread, table->sums, now, false);
        thread->was_ticked = true;
    }
}

/* The run */

void thread_table_begin(struct thread_table *table)
{
    counter_sets_fetch(&table->timelines.sets, true);
    uint64_t now = task_watch_now();
    for (size_t i = 0; i < table->family_count; i++) {
        struct counted_thread *root = table->families[i]->root;
        char name[THREAD_NAME_SIZE + 1] = "";
        metrihost_read_text(name, sizeof name, "/proc/%d/task/%d/comm", root->pid, root->tid);
        counter_set_readings(table->families[i]->totals, table->readings, table->event_count);
        timelines_sum(&table->timelines, root->timeline, false, table->sums);
        for (size_t j = 0; j < table->event_count; j++) {
            table->families[i]->counters += table->readings[j].parts;
            if (!table->timelines.followed[j] || sum_never_ran(&table->sums[j]))
                table->sums[j] = (struct event_sum){.count = table->readings[j].raw.count};
        }
        begin(table, root, now, name);
    }
}

/* Sets `shares` to what the family counted besides the threads that have given their counts. */
static void find_remainder(struct thread_table *table, const struct family *family)
{
    counter_set_readings(family->totals, table->readings, table->event_count);
    for (size_t i = 0; i < table->event_count; i++)
        raw_subtract(&table->readings[i].raw, &family->counted[i]);
}

static void end_last_descendant(struct thread_table *table, struct counted_thread *thread,
                                uint64_t now)
{
    const struct counter_set *root = thread->family->root->timeline;
    struct event_reading *of_root = thread->told; /* which it has no other use for */
    find_remainder(table, thread->family);
    if (root)
        counter_set_readings(root, of_root, table->event_count);
    clear_sums(table, true);
    for (size_t i = 0; i < table->event_count; i++) {
        raw_subtract(&table->readings[i].raw, &of_root[i].raw);
        if (table->timelines.followed[i])
            sum_reading(table, i, &table->readings[i]);
    }
    end_whole(table, thread, now);
}

static void end_root(struct thread_table *table, struct counted_thread *root, uint64_t now)
{
    find_remainder(table, root->family);
    timelines_sum(&table->timelines, root->timeline, true, table->sums);
    for (size_t i = 0; i < table->event_count; i++)
        if (!table->timelines.followed[i] && is_only_uncounted(table, root))
            sum_reading(table, i, &table->readings[i]);
    report(table, root, table->sums, root->exit_time ?: now, true);
}

static void warn_of_inexact(const struct metrihost_host *host, size_t count, const char *cause)
{
    char text[320];
    snprintf(text, sizeof text,
             "%s: the totals of %zu of them lack their first milliseconds, or are unknown. The "
             "run's totals are whole",
             cause, count);
    if (count > 0)
        host->problem(host, METRIHOST_WARNING, text);
}

static void report_problems(const struct thread_table *table)
{
    const struct metrihost_host *host = table->host;
    if (table->lost) {
        host->problem(host, METRIHOST_LOSS,
                      "threads started or ended faster than their records could be taken: some "
                      "threads or their totals are missing. The run's totals are whole");
    } else {
        warn_of_inexact(host, table->outliving, "threads were still running at the end");
        warn_of_inexact(host, table->untold,
                        "the kernel did not hand over the counts of threads as they exited (most "
                        "from Linux 5.13 to 6.18 never do)");
    }
    timelines_report(&table->timelines, host);
}

void thread_table_end(struct thread_table *table, bool lost)
{
    counter_sets_fetch(&table->timelines.sets, true);
    uint64_t now = task_watch_now();
    table->lost |= lost;
    struct counted_thread *thread, *next;
    HASH_ITER (hh, table->by_tid, thread, next) {
        if (is_root(thread))
            continue;
        if (is_only_uncounted(table, thread))
            end_last_descendant(table, thread, now);
        else
            end_inexact(table, thread, now);
    }
    for (size_t i = 0; i < table->family_count; i++)
        end_root(table, table->families[i]->root, now);
    report_problems(table);
}

static int add_family(struct thread_table *table, struct target_task task,
                      struct counter_set *totals, struct counter_set *timeline)
{
    struct family *family =
        calloc(1, sizeof *family + table->event_count * sizeof(struct raw_count));
    struct family **slot = family ? APPEND(table->families, table->family_count) : NULL;
    if (!slot) {
        free(family);
        return out_of_memory();
    }
    *slot = family;
    family->totals = totals;
    totals->owner = family;
    family->root = add_thread(table, task.pid, task.tid);
    if (!family->root)
        return out_of_memory();
    family->root->family = family;
    family->root->timeline = timeline;
    return 0;
}

static int open_family(struct thread_table *table, struct target_task task, int cpu)
{
    struct counter_set *timeline, *totals;
    int error = timelines_open_root(&table->timelines, task.tid,
                                    table->totals->style.enable_on_exec, &timeline);
    if (!error)
        error = counter_sets_open(table->totals, (struct place){task.tid, cpu}, &totals);
    if (!error)
        return add_family(table, task, totals, timeline) ? -ENOMEM : 0;
    timelines_close(&table->timelines, timeline);
    return error;
}

int thread_table_open_root(struct thread_table *table, struct target_task task, int cpu)
{
    const struct counted_thread *root = find(table, task.tid);
    if (!root)
        return open_family(table, task, cpu);
    struct counter_set *part;
    int error = counter_sets_open(table->totals, (struct place){task.tid, cpu}, &part);
    if (error)
        return error;
    part->owner = root->family;
    counter_set_add_part(root->family->totals, part);
    return 0;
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
        drop(table, table->by_tid);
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
