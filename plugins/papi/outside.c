#include "plugin.h"

#include <stdlib.h>
#include <unistd.h>

static struct outside_state {
    const struct metrihost_host *host;
    const struct papi_event *events;
    int event_count;
    bool multiplexed; /* the events of the CPU component */

    struct event_set *sets; /* for each component, and of the CPU's for each thread or CPU */
    size_t set_count;
    long long highest[MOST_EVENTS]; /* of those that only rise */
    bool fell[MOST_EVENTS];
    const char *why_partial; /* of the events of the CPU component */

    int clock; /* of a command: the CPU time that its counters see; -1 for none */
    bool command_ended;
    struct rusage usage;
} state = {.clock = -1};

int outside_reaches(const struct metrihost_target *target)
{
    if (target->kind == METRIHOST_TARGET_CGROUP)
        return PAPI_ENOSUPP;
    return event_set_try_attachment(target->kind == METRIHOST_TARGET_SYSTEM
                                        ? (struct attachment){ATTACH_CPU, 0}
                                        : (struct attachment){ATTACH_TASK, target->pid});
}

static int open_set(int component, struct attachment where)
{
    struct event_set *set = APPEND(state.sets, state.set_count);
    if (!set)
        return PAPI_ENOMEM;
    int result = event_set_open(set, state.events, state.event_count, component, where);
    state.set_count -= result != PAPI_OK;
    return result;
}

/* Each event has opened alone, so a failure together means that they must take turns. */
static int open_cpu_set(struct attachment where)
{
    where.multiplexed = state.multiplexed;
    int result = open_set(CPU_COMPONENT, where);
    if (result && !where.multiplexed) {
        where.multiplexed = true;
        result = open_set(CPU_COMPONENT, where);
        state.multiplexed = !result;
    }
    return result;
}

/* All are listed first: one that starts later may inherit a set, and must not get a second. */
static int open_for_tasks(const struct metrihost_target *target)
{
    struct tasks tasks;
    int result = tasks_of_target(&tasks, target) ? PAPI_ESYS : PAPI_OK;
    state.why_partial = tasks_why_incomplete();
    for (size_t i = 0; i < tasks.count && !result; i++) {
        int pin = tasks_pin_counters(tasks.items[i].tid);
        result = open_cpu_set((struct attachment){ATTACH_TASK, tasks.items[i].tid});
        tasks_release_pin(pin);
        bool is_foreign = result == PAPI_EPERM && !tasks_is_named_by(tasks.items[i].pid, target);
        if (is_foreign)
            state.why_partial = TASK_OF_ANOTHER_USER;
        if (is_foreign || result == PAPI_ESYS) /* PAPI's word for ESRCH: the thread has ended */
            result = PAPI_OK;
    }
    if (!result && tasks_have_grown(&tasks, target))
        state.why_partial = TASKS_KEPT_STARTING;
    free(tasks.items);
    return !result && state.set_count == 0 ? PAPI_ESYS : result;
}

static int open_for_cpus(void)
{
    int result = PAPI_OK;
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF) && !result; cpu++) {
        result = open_cpu_set((struct attachment){ATTACH_CPU, cpu});
        if (result == PAPI_ENOSUPP && cpu > 0)
            result = PAPI_OK; /* ENODEV: the CPU is offline */
    }
    return result;
}

static int open_component(int component, const struct metrihost_target *target)
{
    if (component != CPU_COMPONENT || target->kind == METRIHOST_TARGET_SELF)
        return open_set(component, (struct attachment){ATTACH_CALLER});
    /*
     * PAPI learns whether a set fits beside the NMI watchdog by enabling it for a moment. On a task
     * that sleeps this proves nothing, as the kernel schedules a group only when its task runs.
     */
    state.multiplexed = event_set_try(state.events, state.event_count, CPU_COMPONENT) != PAPI_OK;
    if (target->kind == METRIHOST_TARGET_COMMAND) {
        state.clock = direct_open_clock((struct attachment){ATTACH_TASK, target->pid});
        return state.clock < 0 ? state.clock
                               : open_cpu_set((struct attachment){ATTACH_TASK, target->pid});
    }
    return target->kind == METRIHOST_TARGET_PROCESS ? open_for_tasks(target) : open_for_cpus();
}

int outside_start(const struct metrihost_host *host, const struct metrihost_target *target,
                  const struct papi_event *events, int event_count)
{
    state = (struct outside_state){
        .host = host, .events = events, .event_count = event_count, .clock = -1};
    if (event_count && library_enter())
        return -1;
    for (int i = 0; i < event_count; i++) {
        int result = event_set_is_first_of_component(events, i)
                         ? open_component(events[i].component, target)
                         : PAPI_OK;
        if (result)
            return metrihost_fail("PAPI cannot start %s with the other events (%s); ask for fewer, "
                                  "or raise `ulimit -n`",
                                  events[i].name, PAPI_strerror(result));
    }
    return 0;
}

void outside_command_ended(const struct rusage *usage)
{
    state.command_ended = true;
    state.usage = *usage;
}

/* To count each exiting thread twice can at most double a reading. */
static void mark_fall(int id, long long count)
{
    const struct metrihost_host *host = state.host;
    if (state.events[id].component == CPU_COMPONENT && count >= state.highest[id] / 2)
        host->mark(host, id, METRIHOST_MARK_ESTIMATE, COUNTED_TWICE);
    else
        host->mark(host, id, METRIHOST_MARK_INVALID,
                   "the count fell; if it is a level, put '!' before its name");
}

static void mark_shortfall(int id, long long count)
{
    const struct papi_event *event = &state.events[id];
    struct counted_total total = {.type = event->perf_type,
                                  .config = event->perf_config,
                                  .with_kernel = event->with_kernel,
                                  .count = count};
    if (event->component != CPU_COMPONENT || event->level)
        return;
    if (state.why_partial)
        state.host->mark(state.host, id, METRIHOST_MARK_PARTIAL, state.why_partial);
    else if (state.command_ended && read(state.clock, &total.seen_ns, sizeof total.seen_ns) > 0)
        shortfall_mark(state.host, id, total, &state.usage);
}

/* PAPI does not say which counters an event uses, so all of a set get its lowest coverage. */
static void mark_doubts(const long long *counts)
{
    double coverage[MOST_EVENTS];
    for (int id = 0; id < MOST_EVENTS; id++)
        coverage[id] = 1;
    for (const struct event_set *set = state.sets; set < state.sets + state.set_count; set++) {
        double share =
            set->lost_its_place ? 0 : descriptors_coverage(&set->descriptors, set->multiplexed);
        for (int i = 0; i < set->count; i++)
            if (share < coverage[set->event_index[i]])
                coverage[set->event_index[i]] = share;
    }

    const struct metrihost_host *host = state.host;
    for (int id = 0; id < state.event_count; id++) {
        if (coverage[id] < 1)
            host->coverage(host, id, coverage[id]);
        if (coverage[id] == 0)
            host->mark(host, id, METRIHOST_MARK_INVALID,
                       "an event of its set found no free counter; ask for fewer events");
        else if (state.fell[id])
            mark_fall(id, counts[id]);
        mark_shortfall(id, counts[id]);
    }
}

enum metrihost_read_result outside_read(enum metrihost_reading reading, uint64_t *values,
                                        uint8_t *flags)
{
    long long counts[MOST_EVENTS] = {0};
    for (size_t i = 0; i < state.set_count; i++)
        if (event_set_add(&state.sets[i], counts))
            return METRIHOST_READ_FAILED;

    for (int id = 0; id < state.event_count; id++) {
        const struct papi_event *event = &state.events[id];
        values[id] = counts[id];
        if (state.multiplexed && event->component == CPU_COMPONENT)
            flags[id] = METRIHOST_VALUE_SCALED;
        else if (event_only_rises(event) && counts[id] > state.highest[id])
            state.highest[id] = counts[id];
        state.fell[id] |= state.highest[id] > 0 && counts[id] < state.highest[id];
    }
    if (reading == METRIHOST_READING_LAST)
        mark_doubts(counts);
    return METRIHOST_READ_DONE;
}

void outside_stop(void)
{
    if (state.set_count && !library_enter())
        for (size_t i = 0; i < state.set_count; i++)
            event_set_close(&state.sets[i]);
    free(state.sets);
    if (state.clock >= 0)
        close(state.clock);
    state = (struct outside_state){.clock = -1};
}
