/* CPU time, memory, I/O, faults and switches from /proc and rusage, with no privilege. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "plugin.h"

enum {
    /* A tick this cheap is always taken. Dearer ones are spaced to use 0.5% of a core. */
    FREE_COST_NS = 50000,
    REST_PER_COST = 200,
    /* Rest that can be saved up, so that a few dear ticks leave no hole. */
    SAVED_REST_NS = 2000000000,
    /* The kernel's times move no faster than this. */
    SHORTEST_PERIOD_NS = 1000000,
};

/* A default token: it stands for the metrics that only -a or --cgroup has by default. */
#define TARGETS_OWN "for-this-target"

struct proc_counter {
    const struct entry *entry;
    int cpu; /* for TIME_OF_A_CPU */
};

static struct proc_state {
    const struct metrihost_host *host;
    const struct metrihost_target *target;
    enum metrihost_target_kind kind;

    struct proc_counter *counters;
    size_t counter_count;
    quantity_set wanted;

    struct tree *tree;
    struct tick_shaper shaper;
    uint64_t rest_until;
} state;

/* The host has looked up the extension, so it will ask for `explain`. */
static bool host_explains;

static bool follows_tree(void)
{
    return state.kind == METRIHOST_TARGET_COMMAND || state.kind == METRIHOST_TARGET_PROCESS;
}

static void connect_host(const struct metrihost_host *host, const struct metrihost_target *target)
{
    state.host = host;
    state.kind = target->kind;
    state.target = target;
}

static int32_t initialize(void)
{
    char own[16] = "";
    if (follows_tree() &&
        (readlink("/proc/self", own, sizeof own - 1) < 0 || strtol(own, NULL, 10) != getpid()))
        return metrihost_fail("/proc is absent, or shows another PID namespace; mount one for "
                              "this namespace, as `unshare --mount-proc` does");
    return 0;
}

static void finalize(void)
{
    tree_free(state.tree);
    machine_close();
    network_close();
    cgroup_close();
    free(state.counters);
    procfile_cleanup();
    state = (struct proc_state){0};
}

static bool may_read_io_of_target(void)
{
    for (uint32_t i = 0; i < state.target->pid_count; i++)
        if (!procfile_read(NULL, "/proc/%d/io", state.target->pids[i]))
            return false;
    return true;
}

static const char *why_not_of_cgroup(quantity_set quantity)
{
    if (!(quantity & CGROUP_QUANTITIES))
        return "the kernel does not keep it for a cgroup; measure a command, or use -p";
    if (!(quantity & cgroup_quantities(state.target)))
        return "the controller that counts it is not enabled for this cgroup";
    return NULL;
}

static const char *why_not(const struct entry *entry)
{
    quantity_set quantity = ONLY(entry->quantity);
    if (quantity & NET_COUNTS && state.host)
        return access("/proc/net/dev", R_OK) ? "/proc/net/dev is closed to this user" : NULL;
    if (quantity & ONLY(TIME_OF_A_CPU))
        return state.kind == METRIHOST_TARGET_SYSTEM ? NULL : "it needs -a";
    if (state.kind == METRIHOST_TARGET_CGROUP)
        return why_not_of_cgroup(quantity);
    if (quantity & CGROUP_QUANTITIES & ~TREE_QUANTITIES)
        return "it needs --cgroup";
    if (state.kind == METRIHOST_TARGET_SYSTEM)
        return quantity & MACHINE_QUANTITIES
                   ? NULL
                   : "the kernel keeps it for each process only; measure a command, or use -p";
    if (quantity & ONLY(QUEUE_TIME) && !process_has_schedstat())
        return "this kernel keeps no /proc/PID/schedstat; it needs CONFIG_SCHED_INFO";
    if (quantity & IO_COUNTS && access("/proc/self/io", F_OK))
        return "this kernel keeps no I/O counts; it needs CONFIG_TASK_IO_ACCOUNTING";
    if (quantity & IO_COUNTS && state.kind == METRIHOST_TARGET_PROCESS && !may_read_io_of_target())
        return "the process's /proc/PID/io is closed to this user; run as its owner, or as root";
    return NULL;
}

static void offer_as(SCOREP_Metric_Plugin_MetricProperties **properties, const struct entry *entry,
                     const char *name)
{
    struct metrihost_metric metric = catalog_describe(entry);
    metric.name = name;
    offer_metric(properties, &metric);
}

/* `only` is a CPU, or -1 for all. */
static void offer_cpus(SCOREP_Metric_Plugin_MetricProperties **properties,
                       const struct entry *entry, int only)
{
    struct cpus cpus;
    if (cpus_online(&cpus))
        return;
    if (only >= 0 && !cpus_has(&cpus, only))
        metrihost_fail("CPU %d is not online", only);
    for (int cpu = cpus_next(&cpus, 0); cpu >= 0; cpu = cpus_next(&cpus, cpu + 1)) {
        char name[32];
        snprintf(name, sizeof name, CPU_NAME_FORMAT, cpu);
        if (only < 0 || cpu == only)
            offer_as(properties, entry, name);
    }
}

static void offer(SCOREP_Metric_Plugin_MetricProperties **properties, const char *name)
{
    const struct entry *entry = catalog_find(name);
    const char *reason = why_not(entry);
    /* A listing has no target either, but must name what a run can count. */
    if (!reason && state.kind == METRIHOST_TARGET_SELF &&
        !(ONLY(entry->quantity) & (SELF_QUANTITIES | (state.host ? NET_COUNTS : 0))))
        reason = "it is counted only from outside the program; use `metrihost run`";
    if (reason)
        metrihost_fail("%s", reason);
    else if (entry->kind == ENTRY_EACH_CPU)
        offer_cpus(properties, entry, catalog_cpu_of(name));
    else
        offer_as(properties, entry, entry->name);
}

static void offer_targets_own(SCOREP_Metric_Plugin_MetricProperties **properties)
{
    if (state.kind == METRIHOST_TARGET_SYSTEM) {
        offer(properties, "net-receive");
        offer(properties, "net-send");
        offer(properties, "each-cpu");
    } else if (state.kind == METRIHOST_TARGET_CGROUP) {
        offer(properties, "throttled-time");
        offer(properties, "charged-memory");
    } else if (state.kind == METRIHOST_TARGET_SELF) {
        metrihost_fail("it stands for the metrics that only -a and --cgroup have");
    }
}

static SCOREP_Metric_Plugin_MetricProperties *get_event_info(char *token)
{
    metrihost_fail_clear();
    SCOREP_Metric_Plugin_MetricProperties *properties = metrihost_properties_new();
    if (catalog_find(token)) {
        offer(&properties, token);
    } else if (!strcmp(token, TARGETS_OWN)) {
        offer_targets_own(&properties);
    } else if (!strcasecmp(token, "all")) {
        for (const struct entry *entry = catalog; entry->name; entry++)
            if (entry->kind == ENTRY_RUSAGE)
                offer(&properties, entry->name);
    } else if (catalog_is_unkept(token)) {
        metrihost_fail(
            "Linux does not keep this field of rusage, and always gives 0; leave it out");
    }
    if (!host_explains && properties && !properties->name)
        metrihost_print_refusal("metrihost_proc", token);
    return properties;
}

static int32_t add_counter(char *name)
{
    const struct entry *entry = catalog_find(name);
    if (!entry)
        return metrihost_fail("proc has no metric '%s'; see `metrihost list`", name);
    struct proc_counter *counter = APPEND(state.counters, state.counter_count);
    if (!counter)
        return -1;
    *counter = (struct proc_counter){.entry = entry, .cpu = catalog_cpu_of(name)};
    state.wanted |= ONLY(entry->quantity);
    return (int32_t)(counter - state.counters);
}

static struct usage read_usage(enum metrihost_reading reading, quantity_set wanted)
{
    struct usage usage = {0};
    quantity_set of_target = wanted & ~NET_COUNTS;
    if (state.tree)
        usage = tree_read(state.tree, reading);
    else if (state.kind == METRIHOST_TARGET_SYSTEM)
        usage = machine_read(of_target);
    else if (state.kind == METRIHOST_TARGET_CGROUP)
        usage = cgroup_read(state.target, of_target);
    else if (state.kind == METRIHOST_TARGET_SELF)
        usage = self_read(of_target);
    if (wanted & NET_COUNTS)
        network_read(&usage);
    return usage;
}

static enum usage_field quantity_of(size_t id)
{
    return state.counters[id].entry->quantity;
}

static bool value_of(const struct proc_counter *counter, const struct usage *usage, uint64_t *value)
{
    const struct entry *entry = counter->entry;
    if (entry->quantity == TIME_OF_A_CPU)
        return counter->cpu >= 0 && machine_time_of_cpu(counter->cpu, value);
    *value = usage->of[entry->quantity] / (entry->divisor ? entry->divisor : 1);
    return usage->known & ONLY(entry->quantity);
}

static bool get_optional_value(int32_t id, uint64_t *value)
{
    struct usage usage = read_usage(METRIHOST_READING_TICK, ONLY(quantity_of(id)));
    return value_of(&state.counters[id], &usage, value);
}

static uint32_t describe(int32_t id)
{
    /* A thread's figures vanish from /proc as it exits, so its totals could not be exact. */
    uint32_t traits = METRIHOST_TRAIT_NO_THREADS;
    if (ONLY(quantity_of(id)) & PEAK_LEVELS)
        traits |= METRIHOST_TRAIT_PEAK;
    if (ONLY(quantity_of(id)) & NET_COUNTS)
        traits |= METRIHOST_TRAIT_HOST;
    return traits;
}

static int start(void)
{
    if (state.target->per_thread && state.wanted & (SPAN(FAULTS, MAJOR_FAULTS) | SWITCH_COUNTS))
        state.host->problem(state.host, METRIHOST_NOTE,
                            "faults and switches from /proc have no figures for single threads; "
                            "perf's have, with kernel.perf_event_paranoid at 1 or less");
    if (state.kind != METRIHOST_TARGET_SELF)
        procfile_allow_keeping();
    if (!follows_tree() || !(state.wanted & TREE_QUANTITIES))
        return 0;
    state.tree = tree_new(state.target, state.wanted);
    return state.tree
               ? 0
               : metrihost_fail("cannot follow process %d: out of memory", state.target->pid);
}

static void mark_doubts(void)
{
    static const char *const reasons[GAP_COUNT] = {
        [GAP_UNWAITED] =
            "a process that no measured parent waited for counts up to its last sample",
        [GAP_UNREADABLE] = "a process's files in /proc could not be read, as with a setuid program",
        [GAP_ENDED_TASKS] = "if a thread or process ends, it counts only up to its last sample",
        [GAP_SHORT_TASKS] =
            "it lacks the waits of threads and processes that ended between samples",
    };
    struct tree_doubts doubts = tree_doubts(state.tree);
    if (doubts.switches_come_late)
        state.host->problem(
            state.host, METRIHOST_NOTE,
            "most context switches were those of short-lived threads: the total has "
            "them, but the timeline shows them only at its end");
    for (int32_t id = 0; id < (int32_t)state.counter_count; id++) {
        enum usage_field quantity = quantity_of(id);
        enum tree_gap gap = 0;
        while (gap < GAP_COUNT && !(doubts.gaps[gap] & ONLY(quantity)))
            gap++;
        if (gap < GAP_COUNT)
            state.host->mark(state.host, id, METRIHOST_MARK_PARTIAL, reasons[gap]);
        if (ONLY(quantity) & PEAK_LEVELS && doubts.peak_is_bound)
            state.host->mark(state.host, id, METRIHOST_MARK_ESTIMATE,
                             "an upper bound: the process was about as large before its exec");
        if (ONLY(quantity) & FOOTPRINT_LEVELS && doubts.footprint_is_unsure)
            state.host->mark(
                state.host, id, METRIHOST_MARK_ESTIMATE,
                "may be too low: the peak passed before its shared pages were counted");
    }
    if (state.wanted & ONLY(QUEUE_TIME)) {
        char number[24];
        snprintf(number, sizeof number, "%" PRIu64, doubts.seen_cpu_ns);
        state.host->fact(state.host, "proc.queue_seen_cpu_ns", number);
    }
}

static void mark_removed_cgroup(void)
{
    for (int32_t id = 0; id < (int32_t)state.counter_count; id++)
        if (quantity_of(id) < FIRST_LEVEL && ONLY(quantity_of(id)) & CGROUP_QUANTITIES)
            state.host->mark(state.host, id, METRIHOST_MARK_PARTIAL,
                             "the cgroup was removed, and counts up to its last sample");
}

/* The cost is CPU time, so that a busy machine does not thin the samples. */
static struct usage read_and_plan_rest(void)
{
    uint64_t before = metrihost_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct usage usage = read_usage(METRIHOST_READING_TICK, state.wanted);
    uint64_t cost = metrihost_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    if (cost > FREE_COST_NS) {
        uint64_t now = monotonic_now();
        if (state.rest_until + SAVED_REST_NS < now)
            state.rest_until = now - SAVED_REST_NS;
        state.rest_until += (cost - FREE_COST_NS) * REST_PER_COST;
    }
    return usage;
}

static void shape_timelines(struct usage *usage, uint8_t *flags)
{
    quantity_set left_out = shape_tick(&state.shaper, monotonic_now(), usage,
                                       state.wanted & ONLY(CPU_TIME) ? state.tree : NULL);
    if (state.tree && tree_lacks_switches(state.tree))
        left_out |= SWITCH_COUNTS;
    for (size_t id = 0; id < state.counter_count; id++) {
        quantity_set quantity = ONLY(quantity_of(id));
        if (quantity & left_out)
            flags[id] = METRIHOST_VALUE_MISSING | METRIHOST_VALUE_DECLINED;
        else if (quantity & LAGGING_COUNTS)
            flags[id] = METRIHOST_VALUE_LAGS;
    }
}

static enum metrihost_read_result read_all(enum metrihost_reading reading, uint64_t *values,
                                           uint8_t *flags)
{
    bool tick = reading == METRIHOST_READING_TICK;
    if (tick && monotonic_now() < state.rest_until)
        return METRIHOST_READ_SKIPPED;
    struct usage usage = tick ? read_and_plan_rest() : read_usage(reading, state.wanted);
    if (state.tree && state.wanted & FOOTPRINT_LEVELS)
        tree_read_footprint(state.tree, &usage);
    if (reading == METRIHOST_READING_FIRST)
        state.shaper = (struct tick_shaper){.now = monotonic_now()};
    if (tick)
        shape_timelines(&usage, flags);
    if (reading == METRIHOST_READING_LAST && state.tree)
        usage_scale_times(&usage);
    for (size_t id = 0; id < state.counter_count; id++)
        if (!value_of(&state.counters[id], &usage, &values[id]))
            flags[id] |= METRIHOST_VALUE_MISSING;
    if (reading == METRIHOST_READING_LAST && state.tree)
        mark_doubts();
    if (reading == METRIHOST_READING_LAST && cgroup_is_gone())
        mark_removed_cgroup();
    return METRIHOST_READ_DONE;
}

static void command_ended(const struct rusage *usage)
{
    if (state.tree)
        tree_root_ended(state.tree, usage);
}

static void list(const struct metrihost_lister *lister)
{
    for (const struct entry *entry = catalog; entry->name; entry++) {
        bool is_common = entry->kind == ENTRY_COMMON || entry->kind == ENTRY_EACH_CPU;
        if (!is_common && lister->depth == METRIHOST_LIST_COMMON)
            continue;
        struct metrihost_metric metric = catalog_describe(entry);
        lister->add(lister, &(struct metrihost_listing){.size = sizeof(struct metrihost_listing),
                                                        .name = metric.name,
                                                        .description = metric.description,
                                                        .unit = metric.unit,
                                                        .why_not = why_not(entry)});
    }
}

SCOREP_METRIC_PLUGIN_ENTRY(metrihost_proc)
{
    return (SCOREP_Metric_Plugin_Info){
        .plugin_version = SCOREP_METRIC_PLUGIN_VERSION,
        .run_per = SCOREP_METRIC_PER_PROCESS,
        .sync = SCOREP_METRIC_SYNC,
        .initialize = initialize,
        .finalize = finalize,
        .get_event_info = get_event_info,
        .add_counter = add_counter,
        .get_optional_value = get_optional_value,
    };
}

METRIHOST_EXTENSION_ENTRY(metrihost_proc)
{
    static const struct metrihost_extension extension = {
        .size = sizeof extension,
        .flags = METRIHOST_PLUGIN_FOLLOWS_TARGET | METRIHOST_PLUGIN_SLOW,
        .min_period_ns = SHORTEST_PERIOD_NS,
        /* A narrow live line shows the first of each unit. */
        .default_tokens = "task-clock,user-time,system-time,queue-time,pss,rss,peak-pss,peak-rss,"
                          "io-read,io-write,disk-read,disk-write,page-faults,major-faults,"
                          "context-switches,threads," TARGETS_OWN,
        .connect = connect_host,
        .explain = metrihost_explain,
        .describe = describe,
        .start = start,
        .read = read_all,
        .command_ended = command_ended,
        .list = list,
    };
    host_explains = true;
    return &extension;
}
