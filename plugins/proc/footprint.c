/*
 * Only smaps_rollup tells how pages are shared, and it walks the page tables under the process's
 * mmap lock. So it is read in a sweep over the tree only when the figure is in doubt, and rarely.
 *
 * Between sweeps, anonymous memory that a process gains is its own. Files and shared memory that it
 * maps may be those of the others, so only the growth of the largest mapper counts, and only as
 * far as it proved new the last time. A fork has added nothing. Copies on write go unseen. All of
 * this is meant to err low, since a figure that is too high would stay as the peak.
 */
#include "plugin.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    /* What a sweep costs, as measured. */
    NS_PER_MIB = 12000,
    NS_PER_PROCESS = 30000,
    FREE_COST_NS = 100000,
    /* Sweeps take 0.2% of a core. A young tree may be all there is to see, so it gets more. */
    REST_PER_COST = 500,
    LEAST_REST_PER_COST = 20,
    PARTS_OF_THE_RUN = 3,
    /* The most that the first reading of processes that already run may spend on one. */
    FIRST_COST_NS = 50000000,

    TOLERATED_PARTS = 50,
    TOLERATED_BYTES = 256 * KIB,
};

struct estimate {
    uint64_t bytes;
    uint64_t doubt; /* how far off it can be */
    uint64_t resident, processes, largest_mapped;
    uint64_t mapped_growth, bytes_without_it;
};

static bool has_memory(const struct tree_member *member)
{
    return member->process.own.known & ONLY(RESIDENT);
}

static uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static uint64_t discount_of(const struct sharing *sharing)
{
    return excess(sharing->anonymous + sharing->mapped, sharing->pss);
}

/* For a process that is new to us, or has called exec. */
static void assume_start(struct tree_member *member, const struct tree_members *members)
{
    const struct proc_process *process = &member->process;
    member->sharing = (struct sharing){.is_known = true, .before_exec = process->before_exec};
    if (!process->before_exec)
        return;
    const struct tree_member *parent = TAILQ_FIRST(members);
    while (parent != member && parent->process.pid != process->parent)
        parent = TAILQ_NEXT(parent, link);
    if (parent != member)
        member->sharing.anonymous = MIN(process->anonymous, parent->process.anonymous);
}

static void add_member(struct estimate *sum, const struct tree_member *member, uint64_t page_size)
{
    const struct proc_process *process = &member->process;
    const struct sharing *then = &member->sharing;
    uint64_t resident = process->own.of[RESIDENT], mapped = resident - process->anonymous;
    sum->bytes += MIN(excess(then->pss + process->anonymous, then->anonymous), resident);

    /* A fault that brought no new page may have copied a shared one. */
    uint64_t faulted = excess(process->own.of[FAULTS], then->faults) * page_size;
    uint64_t copied = excess(faulted, excess(process->anonymous, then->anonymous));
    sum->doubt += then->pss ? MIN(copied, discount_of(then)) : then->anonymous;
    sum->doubt += excess(mapped, then->mapped) + excess(then->mapped, mapped);

    sum->resident += resident;
    sum->processes++;
    sum->largest_mapped = MAX(sum->largest_mapped, mapped);
}

static struct estimate estimate(const struct footprint *footprint, struct tree_members *members)
{
    struct estimate sum = {.doubt = footprint->departed};
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE), largest_anonymous = 0;
    struct tree_member *member;
    TAILQ_FOREACH (member, members, link) {
        if (!has_memory(member))
            continue;
        const struct sharing *sharing = &member->sharing;
        if (!sharing->is_known || sharing->before_exec != member->process.before_exec)
            assume_start(member, members);
        add_member(&sum, member, page_size);
        largest_anonymous = MAX(largest_anonymous, member->process.anonymous);
    }
    sum.bytes_without_it = sum.bytes;
    sum.mapped_growth = excess(sum.largest_mapped, footprint->largest_mapped);
    double new_share = sum.processes > 1 ? 1 - footprint->known_share : 1;
    sum.bytes += (uint64_t)((double)sum.mapped_growth * new_share);
    sum.bytes = MIN(MAX(sum.bytes, largest_anonymous), sum.resident);
    return sum;
}

static bool is_sweep_due(const struct footprint *footprint, const struct estimate *sum,
                         uint64_t now)
{
    if (sum->doubt <= MAX(sum->bytes / TOLERATED_PARTS, TOLERATED_BYTES))
        return false;
    uint64_t cost = sum->resident / KIB / KIB * NS_PER_MIB + sum->processes * NS_PER_PROCESS;
    if (now == footprint->started_at)
        return cost <= FIRST_COST_NS;
    uint64_t rest = excess(cost, FREE_COST_NS) * REST_PER_COST;
    uint64_t age = now - footprint->started_at;
    if (sum->processes > 1)
        rest = MIN(rest, MAX(cost * LEAST_REST_PER_COST, age / PARTS_OF_THE_RUN));
    return now - footprint->swept_at >= rest;
}

/* Leaves next_sharing unknown if the process has ended, or hides its memory from us. */
static void read_rollup(struct tree_member *member)
{
    const struct proc_process *process = &member->process;
    const char *text =
        procfile_read(NULL, "/proc/%d/task/%d/smaps_rollup", process->pid, process->memory_tid);
    uint64_t rss, pss, anonymous;
    if (text && procfile_find(text, "Rss:", &rss) && procfile_find(text, "Pss:", &pss) &&
        procfile_find(text, "Anonymous:", &anonymous))
        member->next_sharing = (struct sharing){
            .is_known = true,
            .before_exec = process->before_exec,
            .pss = pss * KIB,
            .anonymous = anonymous * KIB,
            .mapped = excess(rss, anonymous) * KIB,
            .faults = process->own.of[FAULTS],
        };
}

/* What its end can add to the pss of the others. */
static uint64_t bequest_of(const struct sharing *sharing)
{
    return MIN(sharing->pss, discount_of(sharing));
}

/* By its exit or an exec, which statm shows as soon as they begin. */
static bool has_dropped_memory(const struct tree_member *member)
{
    const struct proc_process *process = &member->process;
    const char *text =
        procfile_read(NULL, "/proc/%d/task/%d/statm", process->pid, process->memory_tid);
    uint64_t pages[2];
    if (!text || procfile_numbers(text, pages, 2) < 2)
        return true;
    const struct sharing *sharing = &member->next_sharing;
    return pages[1] * (uint64_t)sysconf(_SC_PAGESIZE) < (sharing->anonymous + sharing->mapped) / 2;
}

/* A process that ends during the sweep has its share counted again in those that are read later. */
static bool is_consistent(struct tree_members *members, uint64_t tolerated)
{
    uint64_t twice = 0;
    const struct tree_member *member;
    TAILQ_FOREACH (member, members, link) {
        uint64_t bequest = bequest_of(&member->next_sharing);
        if (bequest > TOLERATED_BYTES && has_dropped_memory(member))
            twice += bequest;
    }
    return twice <= tolerated;
}

/* Returns whether its figures could be used. */
static bool sweep(struct footprint *footprint, struct tree_members *members,
                  const struct estimate *before)
{
    struct tree_member *member;
    TAILQ_FOREACH (member, members, link) {
        member->next_sharing = (struct sharing){0};
        if (has_memory(member))
            read_rollup(member);
    }
    footprint->swept_at = monotonic_now();
    if (before->processes > 1 && !is_consistent(members, before->bytes / TOLERATED_PARTS))
        return false;

    footprint->departed = footprint->largest_mapped = 0;
    TAILQ_FOREACH (member, members, link) {
        if (!member->next_sharing.is_known)
            continue;
        const struct proc_process *process = &member->process;
        member->sharing = member->next_sharing;
        footprint->most_discount = MAX(footprint->most_discount, discount_of(&member->sharing));
        footprint->largest_mapped =
            MAX(footprint->largest_mapped,
                MAX(member->sharing.mapped, process->own.of[RESIDENT] - process->anonymous));
    }
    return true;
}

static void learn_share(struct footprint *footprint, const struct estimate *before, uint64_t bytes)
{
    if (before->mapped_growth <= TOLERATED_BYTES)
        return;
    uint64_t new_bytes = MIN(excess(bytes, before->bytes_without_it), before->mapped_growth);
    footprint->known_share = 1 - (double)new_bytes / (double)before->mapped_growth;
}

static void raise_peak(struct footprint *footprint, uint64_t bytes, bool is_sure)
{
    footprint->peak = MAX(footprint->peak, bytes);
    if (is_sure)
        footprint->sure_peak = MAX(footprint->sure_peak, bytes);
}

void footprint_read(struct footprint *footprint, struct tree_members *members, struct usage *usage)
{
    enum { SURE_PARTS = 4 };
    uint64_t now = monotonic_now();
    if (!footprint->started_at)
        footprint->started_at = footprint->swept_at = now;
    struct estimate sum = estimate(footprint, members);
    if (is_sweep_due(footprint, &sum, now) && sweep(footprint, members, &sum)) {
        struct estimate before = sum;
        sum = estimate(footprint, members);
        learn_share(footprint, &before, sum.bytes);
    }
    if (sum.processes) {
        usage_set(usage, FOOTPRINT, sum.bytes);
        raise_peak(footprint, sum.bytes, sum.processes == 1 || sum.doubt <= sum.bytes / SURE_PARTS);
    }
    /* The kernel keeps the peak of each process, so that one cannot fall between two readings. */
    if (usage->known & ONLY(PEAK_RESIDENT))
        raise_peak(footprint, excess(usage->of[PEAK_RESIDENT], footprint->most_discount), true);
    if (footprint->peak)
        usage_set(usage, PEAK_FOOTPRINT, footprint->peak);
}

void footprint_note_departure(struct footprint *footprint, const struct tree_member *member)
{
    footprint->departed += bequest_of(&member->sharing);
}

bool footprint_is_unsure(const struct footprint *footprint)
{
    enum { PARTS = 4, LEAST_BYTES = 64 * KIB * KIB };
    return footprint->peak - footprint->sure_peak > MAX(footprint->peak / PARTS, LEAST_BYTES);
}
