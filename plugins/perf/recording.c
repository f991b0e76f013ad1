#include "recording.h"

#include <errno.h>
#include <stdlib.h>

#include <metrihost/helpers.h>

#include "../counting/shortfall.h"
#include "../counting/support.h"
#include "../counting/tasks.h"
#include "site.h"
#include "threads.h"

enum { ATTACH_TRIES = 4 };

struct recording {
    const struct metrihost_host *host;
    const struct metrihost_target *target;
    const int32_t *ids;
    const struct event **events;
    size_t count;
    struct plan plan;
    struct sites sites;
    struct threads *threads; /* with --per-thread */
    struct sum *sums;
    bool *has_fallen;
    const char *why_partial; /* of everything that follows tasks */
    bool command_ended;
    struct rusage usage;
};

static void close_counters(struct recording *recording)
{
    threads_free(recording->threads);
    recording->threads = NULL;
    sites_close_all(&recording->sites);
}

static int open_tasks_on(struct recording *recording, const struct tasks *tasks, int cpu)
{
    for (size_t i = 0; i < tasks->count; i++) {
        struct task task = tasks->items[i];
        int error = recording->threads
                        ? threads_open_root(recording->threads, task, cpu)
                        : sites_open(&recording->sites, (struct place){task.tid, cpu}, NULL);
        if ((error == -EACCES || error == -EPERM) &&
            !tasks_is_named_by(task.pid, recording->target))
            recording->why_partial = TASK_OF_ANOTHER_USER;
        else if (error && error != -ESRCH)
            return -1;
    }
    return 0;
}

static bool counts_tasks(const struct recording *recording)
{
    for (size_t i = 0; i < recording->count; i++)
        if (!event_is_machine_wide(recording->events[i]))
            return true;
    return false;
}

static int open_tasks(struct recording *recording, const struct tasks *tasks)
{
    if (!recording->target->per_thread || !counts_tasks(recording))
        return open_tasks_on(recording, tasks, -1);
    struct cpus cpus;
    if (cpus_online(&cpus))
        return -1;
    recording->threads =
        threads_new(recording->host, recording->target->interval_ns, &recording->sites, &cpus);
    int error = recording->threads ? 0 : -1;
    for (int cpu = cpus_next(&cpus, 0); !error && cpu >= 0; cpu = cpus_next(&cpus, cpu + 1))
        error = open_tasks_on(recording, tasks, cpu);
    return error;
}

/* A thread that starts meanwhile may or may not have inherited counters, so then begin again. */
static int attach(struct recording *recording)
{
    recording->why_partial = tasks_why_incomplete();
    for (int tries = 1;; tries++) {
        struct tasks tasks;
        int error = tasks_of_target(&tasks, recording->target) || open_tasks(recording, &tasks);
        bool grew = !error && tasks_have_grown(&tasks, recording->target);
        free(tasks.items);
        if (!grew)
            return error;
        if (tries == ATTACH_TRIES) {
            recording->why_partial = TASKS_KEPT_STARTING;
            return 0;
        }
        close_counters(recording);
    }
}

static int open_counters(struct recording *recording)
{
    struct sites *sites = &recording->sites;
    struct task command = {recording->target->pid, recording->target->pid};
    bool has_heirs = recording->target->kind == METRIHOST_TARGET_COMMAND ||
                     recording->target->kind == METRIHOST_TARGET_PROCESS;
    if (has_heirs && plan_add_timekeeper(&recording->plan, recording->target->per_thread))
        return -1;
    sites->style.inherit = has_heirs;
    switch (recording->target->kind) {
    case METRIHOST_TARGET_COMMAND:
        sites->style.enable_on_exec = 1;
        return open_tasks(recording, &(struct tasks){&command, 1});
    case METRIHOST_TARGET_PROCESS:
        return attach(recording);
    case METRIHOST_TARGET_SYSTEM:
        sites->whole_system = true;
        return 0;
    default:
        return sites_open(sites, CALLING_THREAD, NULL);
    }
}

static int set_up(struct recording *recording, const struct events *events)
{
    size_t count = recording->count;
    recording->events = calloc(count + 1, sizeof *recording->events);
    recording->sums = calloc(count + 1, sizeof *recording->sums);
    recording->has_fallen = calloc(count + 1, sizeof *recording->has_fallen);
    if (!recording->events || !recording->sums || !recording->has_fallen)
        return out_of_memory();
    for (size_t i = 0; i < count; i++)
        recording->events[i] = &events->items[recording->ids[i]];
    recording->sites.plan = &recording->plan;
    return plan_make(&recording->plan, recording->events, count) || open_counters(recording) ||
           sites_open_cpus(&recording->sites);
}

struct recording *recording_start(const struct metrihost_host *host,
                                  const struct metrihost_target *target,
                                  const struct events *events, const int32_t *ids, size_t count)
{
    struct recording *recording = malloc(sizeof *recording);
    if (!recording) {
        out_of_memory();
        return NULL;
    }
    *recording = (struct recording){.host = host, .target = target, .ids = ids, .count = count};
    if (set_up(recording, events)) {
        recording_free(recording);
        return NULL;
    }
    return recording;
}

void recording_command_ended(struct recording *recording, const struct rusage *usage)
{
    recording->command_ended = true;
    recording->usage = *usage;
}

static void mark(const struct recording *recording, size_t index, enum metrihost_mark kind,
                 const char *reason)
{
    recording->host->mark(recording->host, recording->ids[index], kind, reason);
}

static void judge_counter(const struct recording *recording, size_t index)
{
    const struct sum *sum = &recording->sums[index];
    if (sum->running_ns < sum->enabled_ns)
        recording->host->coverage(recording->host, recording->ids[index],
                                  (double)sum->running_ns / (double)sum->enabled_ns);
    if (sum->unread)
        mark(recording, index, METRIHOST_MARK_PARTIAL, "the kernel refused the last reading");
    else if (sum_never_ran(sum))
        mark(recording, index, METRIHOST_MARK_INVALID,
             "it never got a hardware counter: count fewer events, use smaller groups, or stop "
             "what else uses the PMU");
    else if (sum->scaled)
        mark(recording, index, METRIHOST_MARK_ESTIMATE,
             "multiplexed: scaled up from the time in which it had a hardware counter");
    else if (sum->running_ns < sum->enabled_ns)
        mark(recording, index, METRIHOST_MARK_PARTIAL, "only one kind of core counts it");
}

/* A top-down count is a share of the slots, and can really fall. */
static void judge_falls(const struct recording *recording, size_t index)
{
    const struct event *event = recording->events[index];
    const struct sum *sum = &recording->sums[index];
    bool may_fall = kernel_needs_slots(&event->encodings[0]) || event_is_machine_wide(event);
    if (may_fall && sum->fall > sum->count / 100)
        mark(recording, index, METRIHOST_MARK_INVALID, "the kernel's count fell");
    else if (may_fall)
        mark(recording, index, METRIHOST_MARK_ESTIMATE,
             "the kernel's count fell at times; those readings are left out");
    else if (sum->fall)
        mark(recording, index, METRIHOST_MARK_ESTIMATE, COUNTED_TWICE);
}

static void judge_reach(const struct recording *recording, size_t index)
{
    const struct perf_event_attr *attr = &recording->events[index]->encodings[0].attr;
    const struct sum *sum = &recording->sums[index];
    struct counted_total total = {attr->type, attr->config, !attr->exclude_kernel, sum->count,
                                  sum->enabled_ns};
    if (recording->why_partial)
        mark(recording, index, METRIHOST_MARK_PARTIAL, recording->why_partial);
    else if (recording->command_ended && !sum->unread && !recording->events[index]->is_level)
        shortfall_mark(recording->host, recording->ids[index], total, &recording->usage);
}

static void judge(const struct recording *recording, size_t index)
{
    judge_counter(recording, index);
    if (recording->has_fallen[index])
        judge_falls(recording, index);
    if (!event_is_machine_wide(recording->events[index]))
        judge_reach(recording, index);
}

enum metrihost_read_result recording_read(struct recording *recording,
                                          enum metrihost_reading reading, uint64_t *values,
                                          uint8_t *flags)
{
    bool last = reading == METRIHOST_READING_LAST, any = false;
    if (reading == METRIHOST_READING_FIRST && recording->target->kind == METRIHOST_TARGET_PROCESS)
        sites_excuse_past(&recording->sites);
    sites_read(&recording->sites, reading != METRIHOST_READING_TICK, recording->sums);
    for (size_t i = 0; i < recording->count; i++) {
        const struct sum *sum = &recording->sums[i];
        values[i] = sum_value(sum, recording->events[i], &flags[i]);
        if (reading == METRIHOST_READING_FIRST && !sum->unread)
            flags[i] = 0; /* a counter that awaits its first turn has counted 0 */
        if (sum->fall && !last)
            flags[i] = METRIHOST_VALUE_MISSING;
        recording->has_fallen[i] |= sum->fall > 0;
        any |= !sum->unread;
        if (last)
            judge(recording, i);
    }
    if (recording->threads && reading == METRIHOST_READING_FIRST)
        threads_start(recording->threads);
    if (recording->threads && last)
        threads_finish(recording->threads);
    return any ? METRIHOST_READ_DONE : METRIHOST_READ_FAILED;
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    close_counters(recording);
    plan_free(&recording->plan);
    free(recording->events);
    free(recording->sums);
    free(recording->has_fallen);
    free(recording);
}
