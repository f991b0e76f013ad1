/*
 * Nothing is read before the main thread first attends to its sources, some 10 ms into the run. So
 * a short command pays nothing, and a wrapper such as taskset or env has had its effect.
 */
#include "record/conditions.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "model/conditions.h"
#include "record/cgroup.h"
#include "record/kernel_file.h"
#include "record/target.h"

/* Discovery takes a few milliseconds on a small machine, and a hundred on the largest. */
#define WORTH_A_TOPOLOGY_NS (200 * NS_PER_MS)

enum { MOST_CPUS = 8192 }; /* that Linux can be built for */

/* A line of /proc/stat. */
enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, STEAL, CPU_FIELDS };

struct cpu_ticks {
    int cpu;
    uint64_t busy, io_wait, steal;
};

struct machine_counts {
    uint64_t time;                /* 0 until read */
    ARRAY(struct cpu_ticks) cpus; /* those online, in order */
    bool has_swap_ins, has_throttled;
    uint64_t swap_ins, throttled;
};

struct conditions {
    struct source source;
    struct session *session;
    bool has_allowed;
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];
    struct throttling throttling;
    struct machine_counts first, last;
};

static void read_cpus(struct machine_counts *counts)
{
    AUTO_FREE char *text = kernel_file_read("/proc/stat");
    for (char *at = text; (at = strstr(at, "\ncpu"));) {
        int cpu = (int)strtol(at + strlen("\ncpu"), &at, 10);
        uint64_t field[CPU_FIELDS];
        for (int i = 0; i < CPU_FIELDS; i++)
            field[i] = strtoull(at, &at, 10);
        *array_push(&counts->cpus) = (struct cpu_ticks){
            .cpu = cpu,
            .busy = field[USER] + field[NICE] + field[SYSTEM] + field[IRQ] + field[SOFT_IRQ],
            .io_wait = field[IO_WAIT],
            .steal = field[STEAL],
        };
    }
}

static struct machine_counts read_counts(const struct throttling *throttling)
{
    struct machine_counts counts = {.time = clock_now()};
    read_cpus(&counts);
    AUTO_FREE char *vmstat = kernel_file_read("/proc/vmstat");
    counts.has_swap_ins = kernel_file_number(vmstat, "pswpin ", &counts.swap_ins);
    if (throttling->path) {
        AUTO_FREE char *text = kernel_file_read("%s", throttling->path);
        counts.has_throttled = kernel_file_number(text, throttling->key, &counts.throttled);
    }
    return counts;
}

static bool is_allowed(const struct conditions *conditions, int cpu)
{
    return CPU_ISSET_S((size_t)cpu, sizeof conditions->allowed, conditions->allowed);
}

static void record_allowed_cpus(struct conditions *conditions, pid_t pid)
{
    struct channel *channel = &conditions->session->channel;
    if (sched_getaffinity(pid, sizeof conditions->allowed, conditions->allowed) < 0)
        return;
    conditions->has_allowed = true;
    int count = CPU_COUNT_S(sizeof conditions->allowed, conditions->allowed);
    channel_number_fact(channel, FACT_ALLOWED_CPU_COUNT, (uint64_t)count);

    CLEANUP(strings_free) struct strings ranges = {0};
    for (int cpu = 0; cpu < MOST_CPUS; cpu++) {
        if (!is_allowed(conditions, cpu))
            continue;
        int first = cpu;
        while (is_allowed(conditions, cpu + 1))
            cpu++;
        AUTO_FREE char *range = cpu > first ? xasprintf("%d-%d", first, cpu) : xasprintf("%d", cpu);
        strings_add(&ranges, range);
    }
    AUTO_FREE char *list = strings_join(&ranges, ",");
    channel_fact(channel, FACT_ALLOWED_CPUS, list);
}

static void record_settings(struct conditions *conditions)
{
    struct channel *channel = &conditions->session->channel;
    const struct metrihost_target *target = &conditions->session->target;
    struct sysinfo system;
    if (sysinfo(&system) == 0)
        channel_number_fact(channel, FACT_MEMORY_BYTES,
                            (uint64_t)system.totalram * system.mem_unit);
    if (target->kind == METRIHOST_TARGET_CGROUP)
        conditions->throttling = conditions_record_limits(channel, target_cgroup());
    if (!target->pid)
        return;
    record_allowed_cpus(conditions, target->pid);
    conditions_record_environment(channel, target->pid);
    CLEANUP(cgroup_free) struct cgroup cgroup = {0};
    cgroup_of_process(&cgroup, target->pid);
    conditions->throttling = conditions_record_limits(channel, &cgroup);
}

static void attend(struct source *source)
{
    struct conditions *conditions = (struct conditions *)source;
    if (conditions->first.time)
        return;
    record_settings(conditions);
    conditions->first = read_counts(&conditions->throttling);
}

static void stop(struct source *source, const struct rusage *usage)
{
    struct conditions *conditions = (struct conditions *)source;
    if (conditions->first.time)
        conditions->last = read_counts(&conditions->throttling);
}

/* The kernel's iowait can fall. */
static uint64_t growth(uint64_t first, uint64_t last)
{
    return last > first ? last - first : 0;
}

static void record_cpu_times(const struct conditions *conditions)
{
    const struct machine_counts *first = &conditions->first, *last = &conditions->last;
    const uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t busy = 0, allowed_busy = 0, io_wait = 0, steal = 0;
    CLEANUP(strings_free) struct strings by_cpu = {0};
    size_t at = 0;
    array_for_each (now, &last->cpus) {
        while (at < first->cpus.count && first->cpus.items[at].cpu < now->cpu)
            at++;
        if (at == first->cpus.count || first->cpus.items[at].cpu != now->cpu)
            continue;
        const struct cpu_ticks *then = &first->cpus.items[at];
        uint64_t busy_ns = growth(then->busy, now->busy) * tick_ns;
        busy += busy_ns;
        allowed_busy += is_allowed(conditions, now->cpu) ? busy_ns : 0;
        io_wait += growth(then->io_wait, now->io_wait) * tick_ns;
        steal += growth(then->steal, now->steal) * tick_ns;
        AUTO_FREE char *entry = xasprintf("%d:%" PRIu64, now->cpu, busy_ns / NS_PER_MS);
        if (busy_ns)
            strings_add(&by_cpu, entry);
    }

    struct channel *channel = &conditions->session->channel;
    AUTO_FREE char *list = strings_join(&by_cpu, ",");
    channel_number_fact(channel, FACT_BUSY_NS, busy);
    channel_fact(channel, FACT_BUSY_MS_BY_CPU, list);
    if (conditions->has_allowed)
        channel_number_fact(channel, FACT_ALLOWED_BUSY_NS, allowed_busy);
    channel_number_fact(channel, FACT_IO_WAIT_NS, io_wait);
    channel_number_fact(channel, FACT_STEAL_NS, steal);
}

static void finish(struct source *source)
{
    const struct conditions *conditions = (struct conditions *)source;
    const struct machine_counts *first = &conditions->first, *last = &conditions->last;
    struct session *session = conditions->session;
    struct channel *channel = &session->channel;
    if (!last->time)
        return;
    channel_number_fact(channel, FACT_WATCHED_NS, last->time - first->time);
    if (first->cpus.count && last->cpus.count)
        record_cpu_times(conditions);
    if (first->has_swap_ins && last->has_swap_ins)
        channel_number_fact(channel, FACT_SWAP_IN_BYTES,
                            growth(first->swap_ins, last->swap_ins) * (uint64_t)getpagesize());
    if (first->has_throttled && last->has_throttled)
        channel_number_fact(channel, FACT_THROTTLED_NS,
                            growth(first->throttled, last->throttled) *
                                conditions->throttling.unit_ns);

    const struct job_hooks *job = session->options->job_hooks;
    if (last->time - first->time >= WORTH_A_TOPOLOGY_NS && !session->is_hurried &&
        (!job || job->is_first_rank))
        conditions_record_topology(channel);
}

static void free_source(struct source *source)
{
    struct conditions *conditions = (struct conditions *)source;
    free(conditions->throttling.path);
    free(conditions->first.cpus.items);
    free(conditions->last.cpus.items);
    free(conditions);
}

void conditions_prepare(struct session *session)
{
    static const struct source_methods methods = {
        .attend = attend, .stop = stop, .finish = finish, .free = free_source};
    struct conditions *conditions = xcalloc(1, sizeof *conditions);
    conditions->source = (struct source){.methods = &methods, .fd = -1};
    conditions->session = session;
    session_add_source(session, &conditions->source);
}
