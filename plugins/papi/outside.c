#include "outside.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "counters.h"

static struct state {
    const struct metrihost_host *host;
    const struct event *events;
    int event_count;
    bool multiplexed; /* the events of the CPU component */

    struct counters *sets; /* for each component, and of the CPU's for each thread or CPU */
    size_t set_count;
    long long previous[MOST_EVENTS];
    bool fell[MOST_EVENTS];
} state;

int outside_reaches(const struct metrihost_target *target)
{
    return counters_try_scope(target->kind == METRIHOST_TARGET_SYSTEM
                                  ? (struct scope){SCOPE_CPU, 0}
                                  : (struct scope){SCOPE_TASK, target->pid});
}

static int open_set(int component, struct scope scope)
{
    struct counters *sets = reallocarray(state.sets, state.set_count + 1, sizeof *sets);
    if (!sets)
        return PAPI_ENOMEM;
    state.sets = sets;
    int result =
        counters_open(&sets[state.set_count], state.events, state.event_count, component, scope);
    state.set_count += !result;
    return result;
}

/* Each event has opened alone, so a failure together means that they must take turns. */
static int open_cpu_set(struct scope scope)
{
    scope.multiplexed = state.multiplexed;
    int result = open_set(CPU_COMPONENT, scope);
    if (result && !scope.multiplexed) {
        scope.multiplexed = true;
        result = open_set(CPU_COMPONENT, scope);
        state.multiplexed = !result;
    }
    return result;
}

static int is_numbered(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* All are listed first: one that starts later may inherit a set, and must not get a second. */
static int open_for_threads(pid_t pid)
{
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d/task", pid);
    struct dirent **tasks = NULL;
    int count = scandir(folder, &tasks, is_numbered, NULL);
    int result = count > 0 ? PAPI_OK : PAPI_ESYS;
    for (int i = 0; i < count; i++) {
        pid_t tid = (pid_t)strtol(tasks[i]->d_name, NULL, 10);
        result = result ?: open_cpu_set((struct scope){SCOPE_TASK, tid});
        if (result == PAPI_ESYS)
            result = PAPI_OK; /* PAPI's word for ESRCH: the thread has ended */
        free(tasks[i]);
    }
    free(tasks);
    return result ?: state.set_count ? PAPI_OK : PAPI_ESYS;
}

static int open_for_cpus(void)
{
    int result = PAPI_OK;
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF) && !result; cpu++) {
        result = open_cpu_set((struct scope){SCOPE_CPU, cpu});
        if (result == PAPI_ENOSUPP && cpu > 0)
            result = PAPI_OK; /* ENODEV: the CPU is offline */
    }
    return result;
}

static int open_component(int component, const struct metrihost_target *target)
{
    if (component != CPU_COMPONENT || target->kind == METRIHOST_TARGET_SELF)
        return open_set(component, (struct scope){SCOPE_CALLER});
    if (target->kind == METRIHOST_TARGET_COMMAND)
        return open_cpu_set((struct scope){SCOPE_TASK, target->pid});
    return target->kind == METRIHOST_TARGET_PROCESS ? open_for_threads(target->pid)
                                                    : open_for_cpus();
}

int outside_start(const struct metrihost_host *host, const struct metrihost_target *target,
                  const struct event *events, int event_count)
{
    state = (struct state){.host = host, .events = events, .event_count = event_count};
    if (event_count && library_enter())
        return -1;
    for (int i = 0; i < event_count; i++) {
        int result = counters_is_first_of_component(events, i)
                         ? open_component(events[i].component, target)
                         : PAPI_OK;
        if (result)
            return metrihost_fail("PAPI cannot start %s with the other events (%s); ask for fewer, "
                                  "or raise `ulimit -n`",
                                  events[i].name, PAPI_strerror(result));
    }
    return 0;
}

/* PAPI does not say which counters an event uses, so all of a set get its lowest coverage. */
static void mark_doubts(void)
{
    double coverage[MOST_EVENTS];
    for (int id = 0; id < MOST_EVENTS; id++)
        coverage[id] = 1;
    for (const struct counters *set = state.sets; set < state.sets + state.set_count; set++) {
        double share = descriptors_coverage(&set->descriptors, set->multiplexed);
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
            host->mark(host, id, METRIHOST_MARK_INVALID,
                       "the count fell; if it is a level, put '!' before its name");
    }
}

enum metrihost_read_result outside_read(enum metrihost_reading reading, uint64_t *values,
                                        uint8_t *flags)
{
    long long counts[MOST_EVENTS] = {0};
    for (size_t i = 0; i < state.set_count; i++)
        if (counters_add(&state.sets[i], counts))
            return METRIHOST_READ_FAILED;

    for (int id = 0; id < state.event_count; id++) {
        const struct event *event = &state.events[id];
        values[id] = counts[id];
        if (state.multiplexed && event->component == CPU_COMPONENT)
            flags[id] = METRIHOST_VALUE_SCALED;
        else if (event_only_rises(event) && counts[id] < state.previous[id])
            state.fell[id] = true;
        state.previous[id] = counts[id];
    }
    if (reading == METRIHOST_READING_LAST)
        mark_doubts();
    return METRIHOST_READ_DONE;
}

void outside_stop(void)
{
    if (state.set_count && !library_enter())
        for (size_t i = 0; i < state.set_count; i++)
            counters_close(&state.sets[i]);
    free(state.sets);
    state = (struct state){0};
}
