#include "roster.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include <metrihost/helpers.h>

#include "../counting/support.h"
#include "timelines.h"

/* A thread that ends younger is spared a timeline. */
enum { GRACE_NS = 250000 };
/* A thread's counts follow its exit within microseconds, unless it loses the CPU in between. */
enum { COUNTS_PATIENCE_NS = 1000000000 };

struct family;
TAILQ_HEAD(queue, thread);

struct thread {
    pid_t pid, tid;
    char name[THREAD_NAME_SIZE];
    uint32_t handle;
    uint64_t latest;    /* the time of the last values given to the host */
    uint64_t exit_time; /* 0 while it lives */
    struct family *family;
    struct site *timeline;
    bool had_timeline, was_ticked;
    struct sum *seen;    /* by event: all that its closed timeline counted; it follows `told` */
    struct queue *queue; /* that it waits in, if any */
    TAILQ_ENTRY(thread) link;
    UT_hash_handle hh;
    size_t told_count;
    uint64_t told_ns;    /* the longest that any of its counters was enabled */
    struct share told[]; /* by event: its exit counts */
};

/* A task on which the totals were opened, and all that inherited them. */
struct family {
    struct thread *root; /* never gets exit counts, but has had its timeline throughout */
    struct site *totals;
    size_t counters;      /* that each descendant inherits, and reports at its exit */
    size_t uncounted;     /* descendants whose exit counts have not come */
    struct raw counted[]; /* by event: the sum of those that have */
};

struct roster {
    const struct metrihost_host *host;
    struct sites *totals;
    size_t event_count;
    struct timelines timelines;

    struct family **families;
    size_t family_count;
    struct thread *by_tid;
    struct queue young, exited; /* oldest first: waiting for a timeline, and for exit counts */

    struct share *shares; /* these four are scratch, by event */
    struct sum *sums;
    uint64_t *values;
    uint8_t *flags;

    bool lost, has_strays;
    size_t outliving, untold; /* threads that ended inexact: still running, and exited */
};

static bool is_root(const struct thread *thread)
{
    return thread->family && thread->family->root == thread;
}

/* The values for the host */

static void clear_sums(struct roster *roster, bool unread)
{
    for (size_t i = 0; i < roster->event_count; i++)
        roster->sums[i] = (struct sum){.unread = unread};
}

static void sum_share(struct roster *roster, size_t event, const struct share *share)
{
    roster->sums[event] = (struct sum){.unread = share->parts == 0};
    tally_add(&(struct tally){0}, share, roster->totals->plan->events[event], true,
              &roster->sums[event]);
}

static void report(struct roster *roster, struct thread *thread, const struct sum *sums,
                   uint64_t time, bool is_end)
{
    const struct metrihost_host *host = roster->host;
    for (size_t i = 0; i < roster->event_count; i++) {
        roster->values[i] = sum_value(&sums[i], roster->totals->plan->events[i], &roster->flags[i]);
        if (sums[i].fall && !is_end)
            roster->flags[i] = METRIHOST_VALUE_MISSING;
    }
    thread->latest = MAX(time, thread->latest);
    (is_end ? host->thread_end : host->thread_values)(host, thread->handle, thread->latest,
                                                      roster->values, roster->flags);
}

/* Its exit counts exceed its timeline by what it did before that was opened. */
static void report_head_start(struct roster *roster, const struct thread *thread)
{
    for (size_t i = 0; i < roster->event_count; i++) {
        const struct sum *seen = &thread->seen[i];
        uint64_t all = thread->told[i].raw.count;
        bool known = !seen->unread && !seen->scaled && !roster->timelines.followed[i]->scale;
        roster->values[i] = known && all > seen->count ? all - seen->count : 0;
        roster->flags[i] = METRIHOST_VALUE_MISSING | METRIHOST_VALUE_HEAD_START;
    }
    roster->host->thread_values(roster->host, thread->handle, thread->latest, roster->values,
                                roster->flags);
}

/* The table */

static struct thread *find(const struct roster *roster, pid_t tid)
{
    struct thread *thread;
    HASH_FIND(hh, roster->by_tid, &tid, sizeof tid, thread);
    return thread;
}

static bool enter(struct roster *roster, struct thread *thread)
{
    HASH_ADD(hh, roster->by_tid, tid, sizeof thread->tid, thread);
    return thread->hh.tbl;
}

static struct thread *add_thread(struct roster *roster, pid_t pid, pid_t tid)
{
    size_t count = roster->event_count;
    struct thread *thread =
        calloc(1, sizeof *thread + count * (sizeof *thread->told + sizeof *thread->seen));
    if (thread) {
        thread->seen = (struct sum *)&thread->told[count];
        thread->pid = pid;
        thread->tid = tid;
    }
    if (thread && enter(roster, thread))
        return thread;
    free(thread);
    roster->lost = true;
    return NULL;
}

/* `queue` may be NULL. */
static void move_to(struct thread *thread, struct queue *queue)
{
    if (thread->queue)
        TAILQ_REMOVE(thread->queue, thread, link);
    if (queue)
        TAILQ_INSERT_TAIL(queue, thread, link);
    thread->queue = queue;
}

/* A root stays with its family. */
static void drop(struct roster *roster, struct thread *thread)
{
    HASH_DELETE(hh, roster->by_tid, thread);
    if (is_root(thread))
        return;
    move_to(thread, NULL);
    timelines_close(&roster->timelines, thread->timeline);
    free(thread);
}

/* A thread's life */

static void set_name(const struct roster *roster, struct thread *thread, const char *name)
{
    snprintf(thread->name, sizeof thread->name, "%s", name);
    roster->host->thread_name(roster->host, thread->handle, thread->name);
}

/* Begins it with the values in `sums`. */
static void begin(struct roster *roster, struct thread *thread, uint64_t time, const char *name)
{
    thread->handle = roster->host->thread_begin(roster->host, thread->pid, thread->tid, time);
    if (*name)
        set_name(roster, thread, name);
    report(roster, thread, roster->sums, time, false);
}

static void join_family(struct thread *thread, struct family *family)
{
    thread->family = family;
    family->uncounted++;
}

static struct thread *begin_descendant(struct roster *roster, const struct notice *notice,
                                       const struct thread *parent)
{
    struct thread *thread = add_thread(roster, notice->pid, notice->tid);
    if (!thread)
        return NULL;
    if (parent && parent->family)
        join_family(thread, parent->family);
    else
        roster->has_strays = true;
    clear_sums(roster, false);
    begin(roster, thread, notice->time, parent ? parent->name : "");
    return thread;
}

static void close_timeline(struct roster *roster, struct thread *thread)
{
    if (!thread->timeline)
        return;
    site_fetch(thread->timeline);
    timelines_sum(&roster->timelines, thread->timeline, true, thread->seen);
    timelines_close(&roster->timelines, thread->timeline);
    thread->timeline = NULL;
    thread->had_timeline = true;
}

/* With `sums`. Two counters of one event differ a little, and its values must not fall. */
static void end_whole(struct roster *roster, struct thread *thread, uint64_t now)
{
    close_timeline(roster, thread);
    for (size_t i = 0; thread->was_ticked && i < roster->event_count; i++)
        roster->sums[i].count = MAX(roster->sums[i].count, thread->seen[i].count);
    report(roster, thread, roster->sums, thread->exit_time ?: now, true);
    drop(roster, thread);
}

/* Its timeline is all that is known, and the host learns that it is not all. */
static void end_inexact(struct roster *roster, struct thread *thread, uint64_t now)
{
    close_timeline(roster, thread);
    if (thread->had_timeline)
        report(roster, thread, thread->seen, thread->exit_time ?: now, false);
    clear_sums(roster, true);
    report(roster, thread, roster->sums, thread->exit_time ?: now, true);
    ++*(thread->exit_time ? &roster->untold : &roster->outliving);
    drop(roster, thread);
}

static void on_started(struct roster *roster, const struct notice *notice, struct thread *namesake)
{
    if (namesake && is_root(namesake))
        return; /* it started while we were attaching */
    if (namesake)
        end_inexact(roster, namesake, notice->time);
    struct thread *thread = begin_descendant(roster, notice, find(roster, notice->parent_tid));
    if (thread && roster->timelines.plan.count > 0)
        move_to(thread, &roster->young);
}

static void on_exited(struct roster *roster, const struct notice *notice, struct thread *thread)
{
    thread->exit_time = notice->time;
    if (is_root(thread)) {
        drop(roster, thread);
        return;
    }
    close_timeline(roster, thread);
    move_to(thread, &roster->exited);
}

static void on_counted(struct roster *roster, const struct notice *notice, struct thread *thread)
{
    bool ended_before_the_run = !thread && notice->raw.enabled_ns == 0;
    if (ended_before_the_run || (thread && is_root(thread)))
        return;
    if (!thread && !(thread = begin_descendant(roster, notice, NULL)))
        return;
    if (!thread->family)
        join_family(thread, notice->site->owner);
    if (!thread->exit_time)
        on_exited(roster, notice, thread);
    share_add(&thread->told[notice->event], &notice->raw, true);
    thread->told_ns = MAX(thread->told_ns, notice->raw.enabled_ns);
    if (++thread->told_count < thread->family->counters)
        return;
    if (thread->was_ticked)
        report_head_start(roster, thread);
    for (size_t i = 0; i < roster->event_count; i++) {
        /* Otherwise the kernel may have swapped the times of its idle counters with another's. */
        if (roster->totals->plan->multiplexed)
            share_correct_time(&thread->told[i], thread->told_ns);
        sum_share(roster, i, &thread->told[i]);
        raw_add(&thread->family->counted[i], &thread->told[i].raw);
    }
    thread->family->uncounted--;
    end_whole(roster, thread, notice->time);
}

/* A thread that calls exec outlives the main one, and takes over its id. */
static struct thread *find_heir(struct roster *roster, pid_t pid, struct thread *main_thread)
{
    if (main_thread)
        end_inexact(roster, main_thread, main_thread->exit_time);
    struct thread *thread = roster->by_tid;
    while (thread && (thread->pid != pid || thread->exit_time))
        thread = thread->hh.next;
    if (!thread)
        return NULL;
    HASH_DELETE(hh, roster->by_tid, thread);
    thread->tid = pid;
    roster->lost |= !enter(roster, thread);
    return thread;
}

void roster_take(struct roster *roster, const struct notice *notice)
{
    struct thread *thread = find(roster, notice->tid);
    if (notice->kind == NOTICE_EXEC && (!thread || thread->exit_time))
        thread = find_heir(roster, notice->pid, thread);
    if (notice->kind == NOTICE_STARTED)
        on_started(roster, notice, thread);
    else if (notice->kind == NOTICE_COUNTED)
        on_counted(roster, notice, thread);
    else if (thread && notice->kind == NOTICE_EXITED)
        on_exited(roster, notice, thread);
    else if (thread)
        set_name(roster, thread, notice->name);
}

/* Then its counts are what no one else has counted. */
static bool is_only_uncounted(const struct roster *roster, const struct thread *thread)
{
    return !roster->lost && !roster->has_strays && thread->family->uncounted == !is_root(thread);
}

void roster_give_up_on_counts(struct roster *roster, uint64_t now)
{
    struct thread *thread;
    while ((thread = TAILQ_FIRST(&roster->exited)) &&
           thread->exit_time + COUNTS_PATIENCE_NS < now && !is_only_uncounted(roster, thread))
        end_inexact(roster, thread, now);
}

/* Timelines */

bool roster_open_timelines(struct roster *roster, uint64_t now)
{
    const uint64_t limit_ns = 1000000;
    struct thread *thread;
    while ((thread = TAILQ_FIRST(&roster->young)) && thread->latest + GRACE_NS <= now) {
        move_to(thread, NULL);
        thread->timeline = timelines_open(&roster->timelines, thread->tid);
        if (watch_now() > now + limit_ns)
            return false;
    }
    return true;
}

void roster_tick(struct roster *roster)
{
    sites_fetch(&roster->timelines.sites, false);
    uint64_t now = watch_now();
    for (struct thread *thread = roster->by_tid; thread; thread = thread->hh.next) {
        if (!thread->timeline)
            continue;
        timelines_sum(&roster->timelines, thread->timeline, false, roster->sums);
        report(roster, thread, roster->sums, now, false);
        thread->was_ticked = true;
    }
}

/* The run */

void roster_begin(struct roster *roster)
{
    sites_fetch(&roster->timelines.sites, true);
    uint64_t now = watch_now();
    for (size_t i = 0; i < roster->family_count; i++) {
        struct thread *root = roster->families[i]->root;
        char name[THREAD_NAME_SIZE + 1] = "";
        metrihost_read_text(name, sizeof name, "/proc/%d/task/%d/comm", root->pid, root->tid);
        site_shares(roster->families[i]->totals, roster->shares, roster->event_count);
        timelines_sum(&roster->timelines, root->timeline, false, roster->sums);
        for (size_t j = 0; j < roster->event_count; j++) {
            roster->families[i]->counters += roster->shares[j].parts;
            if (!roster->timelines.followed[j] || sum_never_ran(&roster->sums[j]))
                roster->sums[j] = (struct sum){.count = roster->shares[j].raw.count};
        }
        begin(roster, root, now, name);
    }
}

/* Sets `shares` to what the family counted besides the threads that have given their counts. */
static void find_remainder(struct roster *roster, const struct family *family)
{
    site_shares(family->totals, roster->shares, roster->event_count);
    for (size_t i = 0; i < roster->event_count; i++)
        raw_subtract(&roster->shares[i].raw, &family->counted[i]);
}

static void end_last_descendant(struct roster *roster, struct thread *thread, uint64_t now)
{
    const struct site *root = thread->family->root->timeline;
    struct share *of_root = thread->told; /* which it has no other use for */
    find_remainder(roster, thread->family);
    if (root)
        site_shares(root, of_root, roster->event_count);
    clear_sums(roster, true);
    for (size_t i = 0; i < roster->event_count; i++) {
        raw_subtract(&roster->shares[i].raw, &of_root[i].raw);
        if (roster->timelines.followed[i])
            sum_share(roster, i, &roster->shares[i]);
    }
    end_whole(roster, thread, now);
}

static void end_root(struct roster *roster, struct thread *root, uint64_t now)
{
    find_remainder(roster, root->family);
    timelines_sum(&roster->timelines, root->timeline, true, roster->sums);
    for (size_t i = 0; i < roster->event_count; i++)
        if (!roster->timelines.followed[i] && is_only_uncounted(roster, root))
            sum_share(roster, i, &roster->shares[i]);
    report(roster, root, roster->sums, root->exit_time ?: now, true);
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

static void report_problems(const struct roster *roster)
{
    const struct metrihost_host *host = roster->host;
    if (roster->lost) {
        host->problem(host, METRIHOST_LOSS,
                      "threads started or ended faster than their records could be taken: some "
                      "threads or their totals are missing. The run's totals are whole");
    } else {
        warn_of_inexact(host, roster->outliving, "threads were still running at the end");
        warn_of_inexact(host, roster->untold,
                        "the kernel did not hand over the counts of threads as they exited (most "
                        "from Linux 5.13 to 6.18 never do)");
    }
    timelines_report(&roster->timelines, host);
}

void roster_end(struct roster *roster, bool lost)
{
    sites_fetch(&roster->timelines.sites, true);
    uint64_t now = watch_now();
    roster->lost |= lost;
    struct thread *thread, *next;
    HASH_ITER (hh, roster->by_tid, thread, next) {
        if (is_root(thread))
            continue;
        if (is_only_uncounted(roster, thread))
            end_last_descendant(roster, thread, now);
        else
            end_inexact(roster, thread, now);
    }
    for (size_t i = 0; i < roster->family_count; i++)
        end_root(roster, roster->families[i]->root, now);
    report_problems(roster);
}

static int add_family(struct roster *roster, struct task task, struct site *totals,
                      struct site *timeline)
{
    struct family *family = calloc(1, sizeof *family + roster->event_count * sizeof(struct raw));
    struct family **slot = family ? APPEND(roster->families, roster->family_count) : NULL;
    if (!slot) {
        free(family);
        return out_of_memory();
    }
    *slot = family;
    family->totals = totals;
    totals->owner = family;
    family->root = add_thread(roster, task.pid, task.tid);
    if (!family->root)
        return out_of_memory();
    family->root->family = family;
    family->root->timeline = timeline;
    return 0;
}

static int open_family(struct roster *roster, struct task task, int cpu)
{
    struct site *timeline, *totals;
    int error = timelines_open_root(&roster->timelines, task.tid,
                                    roster->totals->style.enable_on_exec, &timeline);
    if (!error)
        error = sites_open(roster->totals, (struct place){task.tid, cpu}, &totals);
    if (!error)
        return add_family(roster, task, totals, timeline) ? -ENOMEM : 0;
    timelines_close(&roster->timelines, timeline);
    return error;
}

int roster_open_root(struct roster *roster, struct task task, int cpu)
{
    const struct thread *root = find(roster, task.tid);
    if (!root)
        return open_family(roster, task, cpu);
    struct site *part;
    int error = sites_open(roster->totals, (struct place){task.tid, cpu}, &part);
    if (error)
        return error;
    part->owner = root->family;
    site_add_part(root->family->totals, part);
    return 0;
}

struct roster *roster_new(const struct metrihost_host *host, struct sites *totals)
{
    size_t count = totals->plan->event_count;
    struct roster *roster = malloc(sizeof *roster);
    if (!roster) {
        out_of_memory();
        return NULL;
    }
    *roster = (struct roster){
        .host = host,
        .totals = totals,
        .event_count = count,
        .young = TAILQ_HEAD_INITIALIZER(roster->young),
        .exited = TAILQ_HEAD_INITIALIZER(roster->exited),
        .shares = calloc(count, sizeof *roster->shares),
        .sums = calloc(count, sizeof *roster->sums),
        .values = calloc(count, sizeof *roster->values),
        .flags = calloc(count, sizeof *roster->flags),
    };
    if (!roster->shares || !roster->sums || !roster->values || !roster->flags)
        out_of_memory();
    else if (timelines_plan(&roster->timelines, totals->plan) == 0)
        return roster;
    roster_free(roster);
    return NULL;
}

void roster_free(struct roster *roster)
{
    if (!roster)
        return;
    while (roster->by_tid)
        drop(roster, roster->by_tid);
    for (size_t i = 0; i < roster->family_count; i++) {
        free(roster->families[i]->root);
        free(roster->families[i]);
    }
    timelines_free(&roster->timelines);
    free(roster->families);
    free(roster->shares);
    free(roster->sums);
    free(roster->values);
    free(roster->flags);
    free(roster);
}
