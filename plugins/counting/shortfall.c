#include "counting.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/param.h>

/* A gap is material beyond 2%, and beyond what one small process uses to start and to exit. */
enum { MATERIAL_PARTS = 50, LEAST_GAP_NS = 5000000, LEAST_GAP_SWITCHES = 20 };

static uint64_t cpu_ns(const struct rusage *usage)
{
    return timeval_ns(usage->ru_utime) + timeval_ns(usage->ru_stime);
}

static uint64_t switches(const struct rusage *usage)
{
    return usage->ru_nvcsw + usage->ru_nivcsw;
}

static bool falls_short(uint64_t seen, uint64_t all, uint64_t excused)
{
    return seen + all / MATERIAL_PARTS + excused < all;
}

/* If the command itself is set-user-ID, the counters run only for a part of its exec. */
static bool lost_command(struct counted_total total, const struct rusage *usage)
{
    const uint64_t shortest_program_ns = 100000;
    return total.seen_ns < shortest_program_ns && cpu_ns(usage) > 20 * total.seen_ns;
}

/*
 * The most that exits and wake-ups can have taken. They are system time, but tasks shorter than a
 * tick of the kernel show none: for those, each page must be freed, and each exit is a switch.
 */
static uint64_t unseen_work_ns(const struct rusage *usage)
{
    const uint64_t ns_per_fault = 3000, ns_per_switch = 25000;
    uint64_t work_ns =
        (usage->ru_minflt + usage->ru_majflt) * ns_per_fault + switches(usage) * ns_per_switch;
    uint64_t most_ns = MAX(work_ns, timeval_ns(usage->ru_stime));
    return MIN(most_ns, cpu_ns(usage) / 2);
}

static bool is_software(struct counted_total total, uint64_t config)
{
    return total.type == PERF_TYPE_SOFTWARE && total.config == config;
}

/* Faults, tracepoints and the counts of user mode have little or nothing to lose there. */
static bool misses_exit_work(struct counted_total total)
{
    if (total.type == PERF_TYPE_SOFTWARE || total.type == PERF_TYPE_TRACEPOINT)
        return is_software(total, PERF_COUNT_SW_TASK_CLOCK) ||
               is_software(total, PERF_COUNT_SW_CPU_CLOCK);
    return total.with_kernel;
}

static void mark_share(const struct metrihost_host *host, int32_t id, uint64_t seen, uint64_t all,
                       const char *of_what)
{
    char reason[256];
    snprintf(reason, sizeof reason, "the counters saw %u%% of the command's %s",
             (unsigned)(100.0 * (double)seen / (double)all + 0.5), of_what);
    host->mark(host, id, METRIHOST_MARK_PARTIAL, reason);
}

void shortfall_mark(const struct metrihost_host *host, int32_t id, struct counted_total total,
                    const struct rusage *usage)
{
    uint64_t all_ns = cpu_ns(usage);
    if (lost_command(total, usage))
        host->mark(host, id, METRIHOST_MARK_INVALID,
                   "the counters stopped as the command began; the kernel takes them off "
                   "set-user-ID programs");
    else if (falls_short(total.seen_ns, all_ns, LEAST_GAP_NS + unseen_work_ns(usage)))
        mark_share(host, id, total.seen_ns, all_ns,
                   "CPU time; the kernel takes them off set-user-ID programs");
    else if (misses_exit_work(total) && falls_short(total.seen_ns, all_ns, LEAST_GAP_NS))
        mark_share(host, id, total.seen_ns, all_ns,
                   "CPU time (`-e cpu-time` has all): they miss exits, wake-ups and set-user-ID "
                   "programs");
    else if (is_software(total, PERF_COUNT_SW_CONTEXT_SWITCHES) &&
             falls_short(total.count, switches(usage), LEAST_GAP_SWITCHES))
        mark_share(host, id, total.count, switches(usage),
                   "switches (`-e proc:context-switches` has all): they miss exits and set-user-ID "
                   "programs");
}
