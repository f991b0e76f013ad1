/* The rules for a program that waits: for a CPU, for I/O, or for its own pages. */
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnosis/rules.h"
#include "base/quantity.h"
#include "model/conditions.h"
#include "model/roles.h"

/* Busy threads that may use the same CPUs; or, with no `threads`, a tree of short processes. */
struct contenders {
    const char *cpus;
    size_t threads;
    double cpu, queue;
};

/* An ARRAY. */
struct groups {
    struct contenders *items;
    size_t count;
};

/* Takes "0-3" or "8" off the front of a list of CPUs. */
static bool next_range(const char **list, unsigned long *first, unsigned long *last)
{
    if (!*list || !**list)
        return false;
    char *end;
    *first = strtoul(*list, &end, 10);
    *last = *end == '-' ? strtoul(end + 1, &end, 10) : *first;
    *list = end + (*end != '\0');
    return true;
}

/* Counts the CPUs of `list` that lie from `low` to `high`. */
static size_t count_listed(const char *list, unsigned long low, unsigned long high)
{
    size_t count = 0;
    for (unsigned long first, last; next_range(&list, &first, &last);) {
        first = first > low ? first : low;
        last = last < high ? last : high;
        count += last >= first ? last - first + 1 : 0;
    }
    return count;
}

size_t cpu_list_count(const char *list)
{
    return count_listed(list, 0, UINT16_MAX);
}

static bool cpu_lists_overlap(const char *a, const char *b)
{
    for (unsigned long first, last; next_range(&a, &first, &last);)
        if (count_listed(b, first, last))
            return true;
    return false;
}

static double busy_seconds_on(const struct node_load *node, const char *cpus)
{
    const char *pairs = facts_text(node->facts, FACT_BUSY_MS_BY_CPU);
    double seconds = pairs ? 0 : NAN;
    for (char *end; pairs && *pairs; pairs = end + (*end != '\0')) {
        unsigned long cpu = strtoul(pairs, &end, 10);
        double ms = *end == ':' ? strtod(end + 1, &end) : 0;
        seconds += (double)count_listed(cpus, cpu, cpu) * ms / 1e3;
    }
    return seconds;
}

static bool is_on(const struct listed_thread *listed, const struct node_load *node)
{
    return strcmp(listed->origin.host, node->host) == 0;
}

static char *place_of(const struct summary *summary, const struct node_load *node)
{
    return summary->job.nodes.count > 1 ? xasprintf(" on %s", node->host) : xstrdup("");
}

/* Of the sampled CPU time, the share in which ranks and OpenMP threads wait for each other. */
static double spinning_share(const struct profile *profile)
{
    double seconds = 0;
    array_for_each (rank, &profile->ranks)
        seconds += rank->mpi_seconds;
    array_for_each (thread, &profile->threads)
        seconds += thread->barrier_seconds - thread->asleep_seconds;
    return seconds > 0 ? fmin(seconds / profile->all.seconds, 1) : 0;
}

/* Fewer threads would have the same work to do on the same CPUs. They only save the spinning. */
static void add_oversubscription(struct summary *summary, const struct contenders *group,
                                 const char *symptom, double seconds)
{
    double spinning = spinning_share(&summary->profile);
    double wasted = spinning * group->cpu / (double)cpu_list_count(group->cpus);
    if (wasted >= LEAST_SHARE_AT_STAKE * summary->seconds)
        finding_add(summary, FINDING_OVERSUBSCRIBED, wasted,
                    "%s. They spend %.0f%% of their CPU time waiting for each other. Start no "
                    "more ranks and threads than there are CPUs; see OMP_NUM_THREADS.",
                    symptom, 100 * spinning);
    else
        finding_add(summary, FINDING_OVERSUBSCRIBED, seconds,
                    "%s. Give them more CPUs. Fewer threads or jobs would help only if they spin "
                    "or crowd the caches.",
                    symptom);
}

/* Of the `seconds` at stake, `starved` are due to other processes. */
static void add_contention(struct summary *summary, const struct node_load *node,
                           const struct contenders *group, double seconds, double starved)
{
    size_t width = cpu_list_count(group->cpus);
    double percent = 100 * group->queue / (group->cpu + group->queue);
    double idle = (double)facts_number(node->facts, FACT_MACHINE_CPUS, 0) -
                  fact_seconds(node->facts, FACT_BUSY_NS) / summary->seconds;
    size_t given = cpu_list_count(facts_text(node->facts, FACT_ALLOWED_CPUS));
    AUTO_FREE char *place = place_of(summary, node);
    AUTO_FREE char *who = group->threads
                              ? xasprintf("%zu busy threads", group->threads)
                              : xasprintf("On average %.1f busy processes",
                                          (group->cpu + group->queue) / summary->seconds);
    bool is_confined =
        width < given || (width == 1 && facts_number(node->facts, FACT_MACHINE_CPUS, 0) > 1);
    if (!is_confined) {
        AUTO_FREE char *symptom =
            xasprintf("%s compete for %zu CPU%s%s and waited %.0f%% of the time", who, width,
                      text_plural(width), place, percent);
        add_oversubscription(summary, group, symptom, seconds - starved);
        return;
    }
    AUTO_FREE char *spare = idle >= 1.5   ? xasprintf("; %.0f CPUs are idle", idle)
                            : idle >= 0.5 ? xstrdup("; 1 CPU is idle")
                                          : xstrdup("");
    finding_add(summary, FINDING_SHARED_CPU, seconds,
                "%s share CPU%s %s%s and waited %.0f%% of the time%s. Check %s.", who,
                width == 1 ? "" : "s", group->cpus, place, percent, spare,
                summary->job.ranks ? "the launcher's binding: mpirun's --bind-to, or srun's -c"
                                   : "taskset, OMP_PROC_BIND and mpirun's --bind-to");
}

static void add_starvation(struct summary *summary, const struct node_load *node,
                           const struct contenders *group, double others, double seconds)
{
    size_t width = cpu_list_count(group->cpus);
    double percent = 100 * group->queue / (group->cpu + group->queue);
    double used = others / summary->seconds;
    AUTO_FREE char *place = place_of(summary, node);
    AUTO_FREE char *part = width == 1 ? xasprintf("%.0f%% of CPU %s", 100 * used, group->cpus)
                                      : xasprintf("%.1f of its %zu CPUs", used, width);
    finding_add(summary, FINDING_CPU_STARVED, seconds,
                "The program waited for a CPU %.0f%% of the time that it wanted one, while other "
                "processes used %s%s. See `top`, or ask for an exclusive node.",
                percent, part, place);
}

/* The CPU time of other processes on the group's CPUs. Ranks bound elsewhere took none of those. */
static double others_on(const struct node_load *node, const struct contenders *group,
                        const struct groups *groups)
{
    double elsewhere = 0;
    array_for_each (other, groups)
        elsewhere += cpu_lists_overlap(group->cpus, other->cpus) ? 0 : other->cpu;
    double own = (node->cpu + node->recorders) * (1 - elsewhere / node->cpu);
    return busy_seconds_on(node, group->cpus) - own;
}

static void judge_contenders(struct summary *summary, const struct node_load *node,
                             const struct contenders *group, const struct groups *groups)
{
    double wanted = group->cpu + group->queue, share = group->queue / wanted;
    double seconds = share * fmin(wanted, summary->seconds);
    if (!(share >= 0.2))
        return;
    double width = (double)cpu_list_count(group->cpus);
    double others = others_on(node, group, groups);
    /* A runtime's helper threads may overlap its main thread now and then. */
    double demand = wanted / summary->seconds / width;
    bool are_too_many = width > 0 && demand >= 1.4;
    bool is_own_doing = wanted - width * summary->seconds >= group->queue / 2;
    /* The run cannot gain more time than others took from each of its CPUs. */
    double starved = fmin(seconds, fmax(others, 0) / width);
    if (are_too_many && (is_own_doing || !(others > group->cpu)))
        add_contention(summary, node, group, seconds, starved);
    if (others >= fmin(group->queue, group->cpu) / 2)
        add_starvation(summary, node, group, others, starved);
}

/* Time in which a cgroup is throttled is also in its threads' queue time. */
static bool find_quota(struct summary *summary, const struct node_load *node)
{
    double quota = (double)facts_number(node->facts, FACT_CPU_QUOTA_MILLI, 0) / 1e3;
    double throttled = fact_seconds(node->facts, FACT_THROTTLED_NS);
    double share = node->queue / (node->cpu + node->queue);
    if (quota <= 0 || !(throttled >= node->queue / 3) || !(share >= 0.2))
        return false;
    finding_add(summary, FINDING_CPU_STARVED,
                share * fmin(node->cpu + node->queue, summary->seconds),
                "The program waited for a CPU %.0f%% of the time that it wanted one, because its "
                "cgroup has a quota of %g CPU%s. Raise that (cpu.max, docker's --cpus), or start "
                "fewer threads.",
                100 * share, quota, quota == 1 ? "" : "s");
    return true;
}

void find_cpu_waits(struct summary *summary, const struct node_load *node)
{
    if (find_quota(summary, node))
        return;
    struct groups groups = {0};
    double covered = 0;
    array_for_each (listed, &summary->tasks.threads) {
        const struct task_thread *thread = &listed->thread;
        if (!is_on(listed, node) || !thread->allowed_cpus ||
            !thread_is_busy(thread, summary->seconds))
            continue;
        struct contenders *group = NULL;
        array_for_each (known, &groups)
            if (strcmp(known->cpus, thread->allowed_cpus) == 0)
                group = known;
        if (!group)
            group = array_push(&groups);
        struct time_split split = thread_time_split(thread);
        double cpu = split.computing + fmax(split.kernel, 0);
        group->cpus = thread->allowed_cpus;
        group->threads++;
        group->cpu += cpu;
        group->queue += split.queued;
        covered += cpu;
    }
    array_for_each (group, &groups)
        judge_contenders(summary, node, group, &groups);
    /* The waits of processes that ended between samples are taken to be like the others'. */
    double seen = summary->job.ranks ? NAN : fact_seconds(node->facts, FACT_QUEUE_SEEN_CPU_NS);
    double scale = seen >= node->cpu / 5 ? fmax(node->cpu / seen, 1) : 1;
    if (covered < 0.9 * node->cpu)
        judge_contenders(summary, node,
                         &(struct contenders){.cpus = facts_text(node->facts, FACT_ALLOWED_CPUS),
                                              .cpu = node->cpu,
                                              .queue = node->queue * scale},
                         &groups);
    free(groups.items);
}

/* A blocked thread costs time only while no other is at work. */
static double stalled_seconds(const struct summary *summary, const struct node_load *node)
{
    double blocked = 0, busiest = 0;
    array_for_each (listed, &summary->tasks.threads) {
        struct time_split split = thread_time_split(&listed->thread);
        if (!is_on(listed, node))
            continue;
        blocked += fmax(split.blocked, 0);
        busiest = fmax(busiest, time_split_sum(&split) - split.asleep - fmax(split.blocked, 0));
    }
    /* State D is only sampled, and short processes escape that; the machine's iowait is exact. */
    double moved =
        summary_role_total(summary, ROLE_DISK_READ) + summary_role_total(summary, ROLE_DISK_WRITE);
    if (moved >= 1 << 20)
        blocked = fmax(blocked, fmin(fact_seconds(node->facts, FACT_IO_WAIT_NS),
                                     summary->seconds - node->cpu - node->queue));
    return fmin(blocked, summary->seconds - busiest);
}

void find_stalls(struct summary *summary, const struct node_load *node)
{
    double seconds = stalled_seconds(summary, node), percent = 100 * seconds / summary->seconds;
    double faults = summary_role_total(summary, ROLE_MAJOR_FAULTS);
    double read = summary_role_total(summary, ROLE_DISK_READ);
    double written = summary_role_total(summary, ROLE_DISK_WRITE);
    double limit = (double)facts_number(node->facts, FACT_MEMORY_LIMIT_BYTES, 0);
    AUTO_FREE char *place = place_of(summary, node);
    /* Even a slow disk serves a fault within 10 ms, so fewer cannot explain the time. */
    if (faults >= 100 && faults * 0.01 >= seconds && !(written > 4 * read)) {
        AUTO_FREE char *remedy =
            limit > 0
                ? xasprintf("Raise the cgroup's memory limit of %s", quantity_of(limit, "B").text)
                : xstrdup("Give it more memory, or read mapped files in order");
        finding_add(summary, FINDING_PAGING, seconds,
                    "The program waited %.0f%% of the time%s for its pages to be read in: %s major "
                    "faults. %s.",
                    percent, place, quantity_of(faults, "").text, remedy);
    } else if (percent >= 20) {
        AUTO_FREE char *moved =
            read + written > 0
                ? xasprintf(", reading %s from storage and writing %s", quantity_of(read, "B").text,
                            quantity_of(written, "B").text)
                : xstrdup("");
        finding_add(summary, FINDING_IO_WAIT, seconds,
                    "The program was blocked on I/O %.0f%% of the time%s%s. Try larger requests, "
                    "fewer syncs, or faster storage.",
                    percent, place, moved);
    }
}
