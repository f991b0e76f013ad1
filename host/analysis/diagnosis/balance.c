/* The rules for work that is spread unevenly over ranks or threads, or not at all. */
#include <stdlib.h>
#include <string.h>

#include "analysis/diagnosis/rules.h"
#include "analysis/figures.h"
#include "common/clock.h"
#include "model/conditions.h"

/* With fewer stack samples, a share of waiting is too uncertain. */
enum { FEWEST_SAMPLES = 20 };

/* If the work were spread evenly, the run would end that much sooner. */
static double excess_of(const struct spread *work)
{
    return work->count > 1 ? work->max - work->mean : 0;
}

static void find_waiting_ranks(struct summary *summary)
{
    struct spread work = {0};
    const struct mpi_waiting *idlest = NULL;
    array_for_each (rank, &summary->profile.ranks) {
        spread_add(&work, rank->seconds - rank->mpi_seconds, rank->label);
        if (rank->samples >= FEWEST_SAMPLES && (!idlest || rank->mpi_seconds > idlest->mpi_seconds))
            idlest = rank;
    }
    if (idlest && idlest->calls.count)
        finding_add(summary, FINDING_IMBALANCE, excess_of(&work),
                    "%s waits %.0f%% of the time in %s; %s computes longest. Spread the work more "
                    "evenly over the ranks.",
                    idlest->label, 100 * idlest->calls.items[0].seconds / idlest->seconds,
                    idlest->calls.items[0].name, work.max_at);
}

/* Ranks that sleep while they wait, or that end early. */
static void find_uneven_ranks(struct summary *summary)
{
    struct spread work = {0};
    array_for_each (rank, &summary->diagnosis.ranks)
        spread_add(&work, rank->cpu_seconds - fmax(rank->mpi_seconds, 0), rank->label);
    if (work.max >= summary->seconds / 2 && summary->exit_status <= 0)
        finding_add(summary, FINDING_IMBALANCE, fmin(excess_of(&work), summary->seconds),
                    "%s computes longest, for %.2f s, and %s for only %.2f s. Spread the work more "
                    "evenly over the ranks.",
                    work.max_at, work.max, work.min_at, work.min);
}

static void judge_team(struct summary *summary, const struct barrier_waiting *team, size_t count)
{
    struct spread work = {0};
    const struct barrier_waiting *idlest = team;
    for (const struct barrier_waiting *thread = team; thread < team + count; thread++) {
        spread_add(&work, thread->seconds - thread->barrier_seconds, thread->label);
        idlest = thread->barrier_seconds > idlest->barrier_seconds ? thread : idlest;
    }
    if (work.count < 2 || work.max < FEWEST_SAMPLES * summary->profile.period_seconds)
        return;
    double of_others = (work.mean * (double)count - work.max) / (double)(count - 1);
    if (of_others < work.max / 25)
        finding_add(summary, FINDING_SERIAL, excess_of(&work),
                    "Of %zu OpenMP threads only %s computes; the others wait. Look for the serial "
                    "part among the functions of `metrihost report`.",
                    count, work.max_at);
    else
        finding_add(summary, FINDING_IMBALANCE, excess_of(&work),
                    "%s waits %.0f%% of the time in OpenMP barriers; %s computes longest. Try "
                    "schedule(dynamic), or spread the work more evenly.",
                    idlest->label, 100 * idlest->barrier_seconds / idlest->seconds, work.max_at);
}

static bool has_imbalance(const struct summary *summary)
{
    array_for_each (finding, &summary->diagnosis.findings)
        if (finding->kind == FINDING_IMBALANCE)
            return true;
    return false;
}

void find_imbalance(struct summary *summary)
{
    find_waiting_ranks(summary);
    if (!has_imbalance(summary))
        find_uneven_ranks(summary);
    const struct barrier_waiting *threads = summary->profile.threads.items;
    for (size_t first = 0, end = 0; first < summary->profile.threads.count; first = end) {
        while (end < summary->profile.threads.count && threads[end].rank == threads[first].rank &&
               threads[end].pid == threads[first].pid)
            end++;
        judge_team(summary, threads + first, end - first);
    }
}

static int by_process(const void *left, const void *right)
{
    const struct listed_thread *a = *(const struct listed_thread *const *)left;
    const struct listed_thread *b = *(const struct listed_thread *const *)right;
    if (a->origin.run != b->origin.run)
        return a->origin.run < b->origin.run ? -1 : 1;
    return (a->thread.pid > b->thread.pid) - (a->thread.pid < b->thread.pid);
}

/* Threads that all have work, are alive together, and yet use one CPU, take turns at a lock. */
static void judge_process(struct summary *summary, const struct listed_thread *const *threads,
                          size_t count)
{
    double cpu = 0, queued = 0, busiest = 0, asleep = 0, longest = 0;
    for (size_t i = 0; i < count; i++) {
        struct time_split split = thread_time_split(&threads[i]->thread);
        double own = split.computing + fmax(split.kernel, 0);
        cpu += own;
        busiest = fmax(busiest, own);
        queued += fmax(split.queued, 0);
        asleep += split.asleep;
        longest = fmax(longest, time_split_sum(&split));
    }
    double width = fmin((double)count, (double)cpu_list_count(threads[0]->thread.allowed_cpus));
    double used = cpu / longest;
    bool share_the_work = width >= 2 && busiest <= 0.75 * cpu;
    bool mostly_sleep = asleep >= 0.6 * cpu && queued <= cpu / 2;
    if (share_the_work && mostly_sleep && used >= 0.6 && used <= 1.2)
        finding_add(summary, FINDING_SERIAL, cpu * (1 - 1 / width),
                    "%zu threads of %s take turns: together they use %.1f CPUs. Look for a lock "
                    "that they all need, such as Python's GIL.",
                    count, threads[0]->program, used);
}

void find_serial_processes(struct summary *summary)
{
    ARRAY(const struct listed_thread *) workers = {0};
    array_for_each (listed, &summary->tasks.threads) {
        const struct task_thread *thread = &listed->thread;
        double life = (double)(thread->seen - thread->start) / 1e9;
        if (life >= summary->seconds / 4 && (double)thread->times.cpu / 1e9 >= life / 100)
            *array_push(&workers) = listed;
    }
    if (workers.count)
        qsort(workers.items, workers.count, sizeof *workers.items, by_process);
    for (size_t first = 0, end = 0; first < workers.count; first = end) {
        while (end < workers.count && by_process(&workers.items[first], &workers.items[end]) == 0)
            end++;
        judge_process(summary, workers.items + first, end - first);
    }
    free(workers.items);
}

/* The steps of a script may need each other, but make knows which of its own do not. */
void find_serial_build(struct summary *summary, const struct node_load *node)
{
    bool has_make = false;
    double longest = 0;
    array_for_each (program, &summary->tasks.programs) {
        has_make |= strcmp(program->name, "make") == 0 || strcmp(program->name, "gmake") == 0;
        longest = fmax(longest, (double)program->slowest->process.cpu_ns / NS_PER_S);
    }
    double quota = (double)facts_number(node->facts, FACT_CPU_QUOTA_MILLI, 0) / 1e3;
    double width = (double)cpu_list_count(facts_text(node->facts, FACT_ALLOWED_CPUS));
    width = quota > 0 ? fmin(width, floor(quota)) : width;
    bool is_serial = node->cpu + fmax(node->queue, 0) <= 1.2 * summary->seconds;
    if (has_make && is_serial && !summary->job.ranks && width >= 2 && longest <= node->cpu / 2)
        finding_add(summary, FINDING_SERIAL, node->cpu - fmax(node->cpu / width, longest),
                    "make runs one process at a time, though it may use %.0f CPUs. Give it -j%.0f; "
                    "if it has that, look for targets that wait for each other.",
                    width, width);
}
