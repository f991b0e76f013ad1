/*
 * Nothing is read before the main thread first attends to its sources, some 10 ms into the run. So
 * a short command pays nothing, and a wrapper such as taskset or env has had its effect.
 */
#include "record/conditions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "model/conditions.h"
#include "record/cgroup.h"
#include "record/cpus.h"
#include "record/kernel_file.h"
#include "record/target.h"

/* Discovery takes a few milliseconds on a small machine, and a hundred on the largest. */
#define WORTH_A_TOPOLOGY_NS (200 * NS_PER_MS)

struct machine_counts {
    uint64_t time; /* 0 until read */
    struct cpu_times cpus;
    bool has_swap_ins, has_throttled;
    uint64_t swap_ins, throttled;
};

struct conditions {
    struct source source;
    struct session *session;
    bool has_allowed;
    struct cpu_mask allowed;
    struct throttling throttling;
    struct machine_counts first, last;
};

static struct machine_counts read_counts(const struct throttling *throttling)
{
    struct machine_counts counts = {.time = clock_now(), .cpus = cpu_times_read()};
    AUTO_FREE char *vmstat = kernel_file_read("/proc/vmstat");
    counts.has_swap_ins = kernel_file_number(vmstat, "pswpin ", &counts.swap_ins);
    if (throttling->path) {
        AUTO_FREE char *text = kernel_file_read("%s", throttling->path);
        counts.has_throttled = kernel_file_number(text, throttling->key, &counts.throttled);
    }
    return counts;
}

static void record_allowed_cpus(struct conditions *conditions, pid_t pid)
{
    struct channel *channel = &conditions->session->channel;
    if (!cpu_mask_of(pid, &conditions->allowed))
        return;
    conditions->has_allowed = true;
    int count = cpu_mask_count(&conditions->allowed);
    channel_number_fact(channel, FACT_ALLOWED_CPU_COUNT, (uint64_t)count);

    AUTO_FREE char *list = cpu_list_text(conditions->allowed.bits, sizeof conditions->allowed.bits);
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

static void record_cpu_times(const struct conditions *conditions)
{
    CLEANUP(cpu_times_free)
    struct cpu_times spent = cpu_times_between(&conditions->first.cpus, &conditions->last.cpus);
    uint64_t busy = 0, allowed_busy = 0, io_wait = 0, steal = 0;
    CLEANUP(strings_free) struct strings by_cpu = {0};
    array_for_each (time, &spent) {
        busy += time->busy_ns;
        allowed_busy += cpu_mask_has(&conditions->allowed, time->cpu) ? time->busy_ns : 0;
        io_wait += time->io_wait_ns;
        steal += time->steal_ns;
        if (time->busy_ns)
            strings_format(&by_cpu, "%d:%" PRIu64, time->cpu, time->busy_ns / NS_PER_MS);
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
                            count_growth(first->swap_ins, last->swap_ins) *
                                (uint64_t)getpagesize());
    if (first->has_throttled && last->has_throttled)
        channel_number_fact(channel, FACT_THROTTLED_NS,
                            count_growth(first->throttled, last->throttled) *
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
    cpu_times_free(&conditions->first.cpus);
    cpu_times_free(&conditions->last.cpus);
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
