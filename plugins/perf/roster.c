#include "roster.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include <metrihost/helpers.h>

#include "support.h"

struct family;

struct thread {
    pid_t pid, tid;
    char name[THREAD_NAME_SIZE];
    uint32_t handle;
    uint64_t latest;    /* the time of the last values given to the host */
    uint64_t exit_time; /* 0 while it lives */
    struct family *family;
    struct site *timeline;
    bool is_young, was_ticked;
    TAILQ_ENTRY(thread) young;
    UT_hash_handle hh;
    size_t parts;
    struct share shares[]; /* by event: what the kernel told at its exit */
};

/* A task on which the totals were opened, and all that inherited them. */
struct family {
    struct thread *root; /* never gets exit counts, but has had its own counters throughout */
    struct site *totals;
    size_t counters;      /* that each descendant inherits, and reports at its exit */
    size_t uncounted;     /* descendants whose exit counts have not come */
    struct raw counted[]; /* by event: the sum of those that have */
};

struct roster {
    const struct metrihost_host *host;
    struct sites *totals;
    size_t event_count;

    const struct event **followed; /* by event; NULL for one that has no timelines */
    struct plan timeline_plan;
    struct sites timelines;

    struct family **families;
    size_t family_count;
    struct thread *by_tid;
    TAILQ_HEAD(, thread) young; /* oldest first */

    struct share *shares; /* these four are scratch, by event */
    struct sum *sums;
    uint64_t *values;
    uint8_t *flags;

    bool lost, has_strays;
    size_t inexact;
    char why_no_timeline[256];
};

static bool is_root(const struct thread *thread)
{
    return thread->family && thread->family->root == thread;
}

static bool follows_tasks(const struct roster *roster, size_t event)
{
    return !event_is_machine_wide(roster->totals->plan->events[event]);
}

/* The values for the host */

static void clear_sums(struct roster *roster, bool unread)
{
    for (size_t i = 0; i < roster->event_count; i++)
        roster->sums[i] = (struct sum){.unread = unread};
}

static void sum_timeline(struct roster *roster, const struct thread *thread, bool last)
{
    for (size_t i = 0; i < roster->event_count; i++)
        roster->sums[i] = (struct sum){.unread = !thread->timeline || !roster->followed[i]};
    if (thread->timeline)
        site_add_up(&roster->timelines, thread->timeline, last, roster->sums);
}

static void sum_share(struct roster *roster, size_t event, const struct share *share)
{
    roster->sums[event] = (struct sum){.unread = share->parts == 0};
    tally_add(&(struct tally){0}, share, roster->totals->plan->events[event], true,
              &roster->sums[event]);
}

static void report(struct roster *roster, struct thread *thread, uint64_t time, bool is_end)
{
    const struct metrihost_host *host = roster->host;
    for (size_t i = 0; i < roster->event_count; i++) {
        roster->values[i] =
            sum_value(&roster->sums[i], roster->totals->plan->events[i], &roster->flags[i]);
        if (roster->sums[i].fall && !is_end)
            roster->flags[i] = METRIHOST_VALUE_MISSING;
    }
    thread->latest = time > thread->latest ? time : thread->latest;
    (is_end ? host->thread_end : host->thread_values)(host, thread->handle, thread->latest,
                                                      roster->values, roster->flags);
}

/* A thread's life */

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
    struct thread *thread = calloc(1, sizeof *thread + roster->event_count * sizeof(struct share));
    if (thread) {
        thread->pid = pid;
        thread->tid = tid;
    }
    if (thread && enter(roster, thread))
        return thread;
    free(thread);
    roster->lost = true;
    return NULL;
}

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
    report(roster, thread, time, false);
}

static void leave_young(struct roster *roster, struct thread *thread)
{
    if (thread->is_young)
        TAILQ_REMOVE(&roster->young, thread, young);
    thread->is_young = false;
}

/* Takes it out of the table. A root stays with its family. */
static void drop(struct roster *roster, struct thread *thread)
{
    HASH_DELETE(hh, roster->by_tid, thread);
    if (is_root(thread))
        return;
    leave_young(roster, thread);
    if (thread->timeline)
        sites_close(&roster->timelines, thread->timeline);
    free(thread);
}

/* Without exit counts, its timeline is all that is known, and the host learns that it is not all.
 */
static void end_inexact(struct roster *roster, struct thread *thread, uint64_t now)
{
    uint64_t time = thread->exit_time ? thread->exit_time : now;
    if (thread->timeline) {
        site_fetch(thread->timeline);
        sum_timeline(roster, thread, true);
        report(roster, thread, time, false);
    }
    clear_sums(roster, true);
    report(roster, thread, time, true);
    roster->inexact++;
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

static void on_started(struct roster *roster, const struct notice *notice)
{
    struct thread *namesake = find(roster, notice->tid);
    if (namesake && is_root(namesake))
        return; /* it started while we were attaching */
    if (namesake) {
        end_inexact(roster, namesake, notice->time);
        drop(roster, namesake);
    }
    struct thread *thread = begin_descendant(roster, notice, find(roster, notice->parent_tid));
    if (thread && roster->timeline_plan.count > 0) {
        thread->is_young = true;
        TAILQ_INSERT_TAIL(&roster->young, thread, young);
    }
}

/* Its exit counts exceed its timeline by what it did before that was opened. */
static void report_head_start(struct roster *roster, struct thread *thread)
{
    site_fetch(thread->timeline);
    sum_timeline(roster, thread, true);
    for (size_t i = 0; i < roster->event_count; i++) {
        const struct sum *seen = &roster->sums[i];
        uint64_t all = thread->shares[i].raw.count;
        bool known = !seen->unread && !seen->scaled && !roster->followed[i]->scale;
        roster->values[i] = known && all > seen->count ? all - seen->count : 0;
        roster->flags[i] = METRIHOST_VALUE_MISSING | METRIHOST_VALUE_HEAD_START;
    }
    roster->host->thread_values(roster->host, thread->handle, thread->latest, roster->values,
                                roster->flags);
}

static void on_counted(struct roster *roster, struct thread *thread, const struct notice *notice)
{
    bool ended_before_the_run = !thread && notice->raw.enabled_ns == 0;
    if (ended_before_the_run || (thread && is_root(thread)))
        return;
    if (!thread && !(thread = begin_descendant(roster, notice, NULL)))
        return;
    if (!thread->family)
        join_family(thread, notice->site->owner);
    if (!thread->exit_time)
        thread->exit_time = notice->time;
    share_add(&thread->shares[notice->event], &notice->raw, true);
    if (++thread->parts < thread->family->counters)
        return;
    if (thread->was_ticked)
        report_head_start(roster, thread);
    for (size_t i = 0; i < roster->event_count; i++) {
        sum_share(roster, i, &thread->shares[i]);
        raw_add(&thread->family->counted[i], &thread->shares[i].raw);
    }
    thread->family->uncounted--;
    report(roster, thread, thread->exit_time, true);
    drop(roster, thread);
}

/* A thread that calls exec outlives the main one, and takes over its id. */
static struct thread *find_heir(struct roster *roster, pid_t pid)
{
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
    if (notice->kind == NOTICE_EXEC && !thread)
        thread = find_heir(roster, notice->pid);
    if (notice->kind == NOTICE_STARTED) {
        on_started(roster, notice);
    } else if (notice->kind == NOTICE_COUNTED) {
        on_counted(roster, thread, notice);
    } else if (thread && notice->kind == NOTICE_EXITED) {
        thread->exit_time = notice->time;
        leave_young(roster, thread);
        if (is_root(thread))
            drop(roster, thread);
    } else if (thread) {
        set_name(roster, thread, notice->name);
    }
}

/* Timelines */

bool roster_has_young(const struct roster *roster)
{
    return !TAILQ_EMPTY(&roster->young);
}

bool roster_open_timelines(struct roster *roster, uint64_t now)
{
    const uint64_t limit_ns = 1000000;
    struct thread *thread;
    while ((thread = TAILQ_FIRST(&roster->young)) && thread->latest + ROSTER_GRACE_NS <= now) {
        leave_young(roster, thread);
        struct place place = {thread->tid, -1};
        int error = sites_open(&roster->timelines, place, &thread->timeline);
        if (error && error != -ESRCH)
            snprintf(roster->why_no_timeline, sizeof roster->why_no_timeline, "%s",
                     metrihost_explain());
        if (watch_now() > now + limit_ns)
            return false;
    }
    return true;
}

void roster_tick(struct roster *roster)
{
    sites_fetch(&roster->timelines, false);
    uint64_t now = watch_now();
    for (struct thread *thread = roster->by_tid; thread; thread = thread->hh.next) {
        if (!thread->timeline || thread->exit_time)
            continue;
        sum_timeline(roster, thread, false);
        report(roster, thread, now, false);
        thread->was_ticked = true;
    }
}

/* The run */

void roster_begin(struct roster *roster)
{
    sites_fetch(&roster->timelines, true);
    uint64_t now = watch_now();
    for (size_t i = 0; i < roster->family_count; i++) {
        struct thread *root = roster->families[i]->root;
        char name[THREAD_NAME_SIZE + 1] = "";
        metrihost_read_text(name, sizeof name, "/proc/%d/task/%d/comm", root->pid, root->tid);
        site_shares(roster->families[i]->totals, roster->shares, roster->event_count);
        sum_timeline(roster, root, false);
        for (size_t j = 0; j < roster->event_count; j++) {
            roster->families[i]->counters += roster->shares[j].parts;
            if (!roster->followed[j] || sum_never_ran(&roster->sums[j]))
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

static bool knows_all_members(const struct roster *roster)
{
    return !roster->lost && !roster->has_strays;
}

/* The only descendant that lives on has counted what no one else has. */
static void end_last_descendant(struct roster *roster, struct thread *thread, uint64_t now)
{
    const struct site *root = thread->family->root->timeline;
    find_remainder(roster, thread->family);
    if (root)
        site_shares(root, thread->shares, roster->event_count);
    sum_timeline(roster, thread, true);
    for (size_t i = 0; i < roster->event_count; i++) {
        raw_subtract(&roster->shares[i].raw, &thread->shares[i].raw);
        /* The root ran on between the two reads, so the remainder can be a little short. */
        if (roster->followed[i] && roster->shares[i].raw.count >= roster->sums[i].count)
            sum_share(roster, i, &roster->shares[i]);
    }
    report(roster, thread, now, true);
}

static void end_root(struct roster *roster, const struct family *family, uint64_t now)
{
    struct thread *root = family->root;
    find_remainder(roster, family);
    sum_timeline(roster, root, true);
    for (size_t i = 0; i < roster->event_count; i++)
        if (!roster->followed[i] && family->uncounted == 0 && knows_all_members(roster))
            sum_share(roster, i, &roster->shares[i]);
    report(roster, root, root->exit_time ? root->exit_time : now, true);
}

static void report_problems(const struct roster *roster)
{
    const struct metrihost_host *host = roster->host;
    char text[512];
    if (roster->lost) {
        host->problem(host, METRIHOST_LOSS,
                      "threads started or ended faster than their records could be taken: some "
                      "threads or their totals are missing. The run's totals are whole");
    } else if (roster->inexact > 0) {
        snprintf(text, sizeof text,
                 "%zu threads were still running at the end, or started during attaching: the "
                 "totals of each lack its first moments. The run's totals are whole",
                 roster->inexact);
        host->problem(host, METRIHOST_WARNING, text);
    }
    if (roster->why_no_timeline[0]) {
        snprintf(text, sizeof text, "some threads have no timeline: %s", roster->why_no_timeline);
        host->problem(host, METRIHOST_WARNING, text);
    }
    for (size_t i = 0; i < roster->event_count; i++) {
        if (roster->followed[i] || !follows_tasks(roster, i))
            continue;
        host->problem(host, METRIHOST_NOTE,
                      "threads have totals but no timelines of the hardware events, which would "
                      "take twice the counters: count fewer to get them");
        break;
    }
}

void roster_end(struct roster *roster, bool lost)
{
    sites_fetch(&roster->timelines, true);
    uint64_t now = watch_now();
    roster->lost |= lost;
    for (struct thread *thread = roster->by_tid; thread; thread = thread->hh.next) {
        if (is_root(thread))
            continue;
        if (knows_all_members(roster) && thread->family->uncounted == 1)
            end_last_descendant(roster, thread, now);
        else
            end_inexact(roster, thread, now);
    }
    for (size_t i = 0; i < roster->family_count; i++)
        end_root(roster, roster->families[i], now);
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
    roster->timelines.style.enable_on_exec = roster->totals->style.enable_on_exec;
    int error = sites_open(&roster->timelines, (struct place){task.tid, -1}, &timeline);
    roster->timelines.style.enable_on_exec = 0;
    if (!error)
        error = sites_open(roster->totals, (struct place){task.tid, cpu}, &totals);
    if (!error)
        return add_family(roster, task, totals, timeline) ? -ENOMEM : 0;
    if (timeline)
        sites_close(&roster->timelines, timeline);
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

/* Timelines must never make the totals multiplex. */
static int plan_timelines(struct roster *roster)
{
    const struct plan *plan = roster->totals->plan;
    bool with_hardware = plan_fits_twice(plan);
    for (size_t i = 0; i < plan->event_count; i++) {
        if (follows_tasks(roster, i) && (with_hardware || event_is_software(plan->events[i])))
            roster->followed[i] = plan->events[i];
    }
    roster->timelines.plan = &roster->timeline_plan;
    return plan_make(&roster->timeline_plan, roster->followed, plan->event_count);
}

static int set_up(struct roster *roster)
{
    size_t count = roster->event_count;
    TAILQ_INIT(&roster->young);
    roster->followed = calloc(count, sizeof *roster->followed);
    roster->shares = calloc(count, sizeof *roster->shares);
    roster->sums = calloc(count, sizeof *roster->sums);
    roster->values = calloc(count, sizeof *roster->values);
    roster->flags = calloc(count, sizeof *roster->flags);
    if (!roster->followed || !roster->shares || !roster->sums || !roster->values || !roster->flags)
        return out_of_memory();
    return plan_timelines(roster);
}

struct roster *roster_new(const struct metrihost_host *host, struct sites *totals)
{
    struct roster *roster = malloc(sizeof *roster);
    if (!roster) {
        out_of_memory();
        return NULL;
    }
    *roster = (struct roster){host, totals, .event_count = totals->plan->event_count};
    if (set_up(roster)) {
        roster_free(roster);
        return NULL;
    }
    return roster;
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
    sites_close_all(&roster->timelines);
    plan_free(&roster->timeline_plan);
    free(roster->families);
    free(roster->followed);
    free(roster->shares);
    free(roster->sums);
    free(roster->values);
    free(roster->flags);
    free(roster);
}
