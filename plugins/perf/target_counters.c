#include "plugin.h"

#include <errno.h>
#include <stdlib.h>

#include "per_thread.h"

enum { ATTACH_TRIES = 4 };

/* Less may be the skew between the readings of a task's groups. */
enum { TELLING_WAIT_NS = 2000000 };

struct target_counters {
    const struct metrihost_host *host;
    const struct metrihost_target *target;
    const int32_t *ids;
    const struct event **events;
    size_t count;
    struct group_plan plan;
    struct counter_sets sets;
    struct per_thread *threads; /* with --per-thread */
    struct event_sum *sums;
    bool *has_fallen;
    const char *why_partial; /* of everything that follows tasks */
    bool has_made_room;
    bool command_ended;
    struct rusage usage;
};

static void close_counters(struct target_counters *counters)
{
    per_thread_free(counters->threads);
    counters->threads = NULL;
    counter_sets_close_all(&counters->sets);
}

static int open_tasks_on(struct target_counters *counters, const struct tasks *tasks, int cpu)
{
    for (size_t i = 0; i < tasks->count; i++) {
        struct target_task task = tasks->items[i];
        int error = counters->threads
                        ? per_thread_open_root(counters->threads, task, cpu)
                        : counter_sets_open(&counters->sets, (struct place){task.tid, cpu}, NULL);
        if ((error == -EACCES || error == -EPERM) && !tasks_is_named_by(task.pid, counters->target))
            counters->why_partial = TASK_OF_ANOTHER_USER;
        else if (error && error != -ESRCH)
            return -1;
    }
    return 0;
}

static bool counts_tasks(const struct target_counters *counters)
{
    for (size_t i = 0; i < counters->count; i++)
        if (!event_is_machine_wide(counters->events[i]))
            return true;
    return false;
}

static int open_tasks(struct target_counters *counters, const struct tasks *tasks)
{
    if (!counters->target->per_thread || !counts_tasks(counters))
        return open_tasks_on(counters, tasks, -1);
    struct cpus cpus;
    if (cpus_online(&cpus))
        return -1;
    counters->threads =
        per_thread_new(counters->host, counters->target->interval_ns, &counters->sets, &cpus);
    int error = counters->threads ? 0 : -1;
    for (int cpu = cpus_next(&cpus, 0); !error && cpu >= 0; cpu = cpus_next(&cpus, cpu + 1))
        error = open_tasks_on(counters, tasks, cpu);
    return error;
}

/* A thread that starts meanwhile may or may not have inherited counters, so then begin again. */
static int attach(struct target_counters *counters)
{
    counters->why_partial = tasks_why_incomplete();
    for (int tries = 1;; tries++) {
        struct tasks tasks;
        int error = tasks_of_target(&tasks, counters->target) || open_tasks(counters, &tasks);
        bool grew = !error && tasks_have_grown(&tasks, counters->target);
        free(tasks.items);
        if (!grew)
            return error;
        if (tries == ATTACH_TRIES) {
            counters->why_partial = TASKS_KEPT_STARTING;
            return 0;
        }
        close_counters(counters);
    }
}

static int open_counters(struct target_counters *counters)
{
    struct counter_sets *sets = &counters->sets;
    struct target_task command = {counters->target->pid, counters->target->pid};
    bool has_heirs = counters->target->kind == METRIHOST_TARGET_COMMAND ||
                     counters->target->kind == METRIHOST_TARGET_PROCESS;
    if (has_heirs && plan_add_timekeeper(&counters->plan, counters->target->per_thread))
        return -1;
    sets->style.inherit = has_heirs;
    switch (counters->target->kind) {
    case METRIHOST_TARGET_COMMAND:
        sets->style.enable_on_exec = 1;
        return open_tasks(counters, &(struct tasks){&command, 1});
    case METRIHOST_TARGET_PROCESS:
        return attach(counters);
    case METRIHOST_TARGET_CGROUP:
        sets->cgroup = target_cgroup_folder(counters->target);
        sets->whole_system = true;
        return 0;
    case METRIHOST_TARGET_SYSTEM:
        sets->whole_system = true;
        return 0;
    default:
        return counter_sets_open(sets, CALLING_THREAD, NULL);
    }
}

static int set_up(struct target_counters *counters, const struct events *events)
{
    size_t count = counters->count;
    counters->events = calloc(count + 1, sizeof *counters->events);
    counters->sums = calloc(count + 1, sizeof *counters->sums);
    counters->has_fallen = calloc(count + 1, sizeof *counters->has_fallen);
    if (!counters->events || !counters->sums || !counters->has_fallen)
        return out_of_memory();
    for (size_t i = 0; i < count; i++)
        counters->events[i] = &events->items[counters->ids[i]];
    counters->sets.plan = &counters->plan;
    return plan_make(&counters->plan, counters->events, count) || open_counters(counters) ||
           counter_sets_open_cpus(&counters->sets);
}

struct target_counters *target_counters_start(const struct metrihost_host *host,
                                              const struct metrihost_target *target,
                                              const struct events *events, const int32_t *ids,
                                              size_t count)
{
    struct target_counters *counters = malloc(sizeof *counters);
    if (!counters) {
        out_of_memory();
        return NULL;
    }
    *counters =
        (struct target_counters){.host = host, .target = target, .ids = ids, .count = count};
    if (set_up(counters, events)) {
        target_counters_free(counters);
        return NULL;
    }
    return counters;
}

void target_counters_command_ended(struct target_counters *counters, const struct rusage *usage)
{
    counters->command_ended = true;
    counters->usage = *usage;
}

static bool was_stopped(const struct target_counters *counters, size_t index)
{
    return counters->has_made_room && counters->events[index]->needs_room;
}

/* Counters that were free at the start may be wanted later, as by the program itself. */
static void make_room_if_crowded(struct target_counters *counters)
{
    for (size_t i = 0; !counters->has_made_room && i < counters->count; i++) {
        const struct event_sum *sum = &counters->sums[i];
        if (counters->events[i]->needs_room && sum->scaled &&
            sum->enabled_ns - sum->running_ns >= TELLING_WAIT_NS) {
            counter_sets_make_room(&counters->sets);
            counters->has_made_room = true;
        }
    }
}

static void mark(const struct target_counters *counters, size_t index, enum metrihost_mark kind,
                 const char *reason)
{
    counters->host->mark(counters->host, counters->ids[index], kind, reason);
}

static void judge_counter(const struct target_counters *counters, size_t index)
{
    const struct event_sum *sum = &counters->sums[index];
    if (sum->running_ns < sum->enabled_ns)
        counters->host->coverage(counters->host, counters->ids[index],
                                 (double)sum->running_ns / (double)sum->enabled_ns);
    if (sum->unread)
        mark(counters, index, METRIHOST_MARK_PARTIAL, "the kernel refused the last reading");
    else if (sum_never_ran(sum))
        mark(counters, index, METRIHOST_MARK_INVALID,
             "it never got a hardware counter: count fewer events, use smaller groups, or stop "
             "what else uses the PMU");
    else if (sum->scaled)
        mark(counters, index, METRIHOST_MARK_ESTIMATE,
             "multiplexed: scaled up from the time in which it had a hardware counter");
    else if (sum->running_ns < sum->enabled_ns)
        mark(counters, index, METRIHOST_MARK_PARTIAL, "only one kind of core counts it");
}

/* A top-down count is a share of the slots, and can really fall. */
static void judge_falls(const struct target_counters *counters, size_t index)
{
    const struct event *event = counters->events[index];
    const struct event_sum *sum = &counters->sums[index];
    bool may_fall = kernel_needs_slots(&event->encodings[0]) || event_is_machine_wide(event);
    if (may_fall && sum->fall > sum->count / 100)
        mark(counters, index, METRIHOST_MARK_INVALID, "the kernel's count fell");
    else if (may_fall)
        mark(counters, index, METRIHOST_MARK_ESTIMATE,
             "the kernel's count fell at times; those readings are left out");
    else if (sum->fall)
        mark(counters, index, METRIHOST_MARK_ESTIMATE, COUNTED_TWICE);
}

static void judge_reach(const struct target_counters *counters, size_t index)
{
    const struct perf_event_attr *attr = &counters->events[index]->encodings[0].attr;
    const struct event_sum *sum = &counters->sums[index];
    struct counted_total total = {.type = attr->type,
                                  .config = attr->config,
                                  .with_kernel = !attr->exclude_kernel,
                                  .count = sum->count,
                                  .seen_ns = sum->enabled_ns};
    if (counters->why_partial)
        mark(counters, index, METRIHOST_MARK_PARTIAL, counters->why_partial);
    else if (counters->command_ended && !sum->unread && !counters->events[index]->is_level)
        shortfall_mark(counters->host, counters->ids[index], total, &counters->usage);
}

static void judge(const struct target_counters *counters, size_t index)
{
    if (was_stopped(counters, index)) {
        mark(counters, index, METRIHOST_MARK_PARTIAL,
             "it was stopped when something else needed the hardware counters");
        return;
    }
    judge_counter(counters, index);
    if (counters->has_fallen[index])
        judge_falls(counters, index);
    if (!event_is_machine_wide(counters->events[index]))
        judge_reach(counters, index);
}

enum metrihost_read_result target_counters_read(struct target_counters *counters,
                                                enum metrihost_reading reading, uint64_t *values,
                                                uint8_t *flags)
{
    bool last = reading == METRIHOST_READING_LAST, any = false;
    if (reading == METRIHOST_READING_FIRST && counters->target->kind == METRIHOST_TARGET_PROCESS)
        counter_sets_excuse_past(&counters->sets);
    counter_sets_read(&counters->sets, reading != METRIHOST_READING_TICK, counters->sums);
    for (size_t i = 0; i < counters->count; i++) {
        const struct event_sum *sum = &counters->sums[i];
        values[i] = sum_value(sum, counters->events[i], &flags[i]);
        if (reading == METRIHOST_READING_FIRST && !sum->unread)
            flags[i] = 0; /* a counter that awaits its first turn has counted 0 */
        if ((sum->fall && !last) || was_stopped(counters, i))
            flags[i] = METRIHOST_VALUE_MISSING;
        counters->has_fallen[i] |= sum->fall > 0;
        any |= !sum->unread;
        if (last)
            judge(counters, i);
    }
    if (reading == METRIHOST_READING_TICK)
        make_room_if_crowded(counters);
    if (counters->threads && reading == METRIHOST_READING_FIRST)
        per_thread_start(counters->threads);
    if (counters->threads && reading == METRIHOST_READING_TICK)
        per_thread_tick(counters->threads);
    if (counters->threads && last)
        per_thread_finish(counters->threads);
    return any ? METRIHOST_READ_DONE : METRIHOST_READ_FAILED;
}

void target_counters_free(struct target_counters *counters)
{
    if (!counters)
        return;
    close_counters(counters);
    plan_free(&counters->plan);
    free(counters->events);
    free(counters->sums);
    free(counters->has_fallen);
    free(counters);
}
