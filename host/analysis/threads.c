#include "analysis/threads.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/tally.h"
#include "common/clock.h"

struct metric_sum {
    size_t metric;
    struct widest widest;
};

struct thread_totals_entry {
    const struct trace_location *thread; /* NULL for a process */
    const struct trace_process *process;
    const char *name, *host;
    bool seen; /* then `first` and `last` are set */
    uint64_t first, last;
    ARRAY(struct metric_sum) sums;
};

int series_tier(const struct trace_series *series)
{
    if (series->scope <= SCOPE_PROCESS)
        return series->scope == SCOPE_THREAD ? 1 : 2;
    return series->part ? 3 : 4;
}

void widest_add(struct widest *widest, int tier, const struct sum *sum)
{
    if (tier > widest->tier)
        *widest = (struct widest){.tier = tier};
    if (tier == widest->tier)
        sum_add(&widest->sum, sum);
}

void thread_totals_start(struct thread_totals *thread_totals, struct summary_builder *builder,
                         const struct trace *trace)
{
    *thread_totals = (struct thread_totals){
        .builder = builder,
        .threads = xcalloc(trace->locations.count, sizeof *thread_totals->threads),
        .processes = xcalloc(trace->processes.count, sizeof *thread_totals->processes),
    };
}

static struct thread_totals_entry **slot_of(struct thread_totals *thread_totals,
                                            const struct trace_location *thread,
                                            const struct trace_process *process)
{
    return thread ? &thread_totals->threads[thread->index]
                  : &thread_totals->processes[process->index];
}

static struct thread_totals_entry *entry_of(struct thread_totals *thread_totals,
                                            const struct trace_location *thread,
                                            const struct trace_process *process)
{
    struct thread_totals_entry **slot = slot_of(thread_totals, thread, process);
    if (!*slot) {
        *slot = xcalloc(1, sizeof **slot);
        **slot =
            (struct thread_totals_entry){thread, process, thread ? thread->name : process->name,
                                         thread ? thread->host : process->host};
        *array_push(&thread_totals->waiting) = *slot;
    }
    return *slot;
}

static void note_life(struct thread_totals_entry *entry, uint64_t first, uint64_t last)
{
    entry->first = !entry->seen || first < entry->first ? first : entry->first;
    entry->last = !entry->seen || last > entry->last ? last : entry->last;
    entry->seen = true;
}

void thread_totals_add_thread(struct thread_totals *thread_totals,
                              const struct trace_location *thread, uint64_t first, uint64_t last)
{
    note_life(entry_of(thread_totals, thread, thread->process), first, last);
}

static void add_sum(struct thread_totals_entry *entry, size_t metric, int tier,
                    const struct sum *sum)
{
    struct metric_sum *found = NULL;
    array_for_each (known, &entry->sums)
        if (known->metric == metric)
            found = known;
    if (!found)
        found = array_push(&entry->sums);
    found->metric = metric;
    widest_add(&found->widest, tier, sum);
    if (sum->known)
        note_life(entry, sum->first, sum->last);
}

void thread_totals_add_series(struct thread_totals *thread_totals,
                              const struct trace_series *series, size_t metric,
                              const struct sum *sum)
{
    int tier = series_tier(series);
    if (series->thread)
        add_sum(entry_of(thread_totals, series->thread, series->process), metric, tier, sum);
    if (series->process)
        add_sum(entry_of(thread_totals, NULL, series->process), metric, tier, sum);
}

static void list_metrics(const struct summary_builder *builder,
                         const struct thread_totals_entry *entry, struct thread_summary *thread)
{
    const struct summary *summary = builder->summary;
    array_for_each (sum, &entry->sums)
        *array_push(&thread->metrics) = (struct thread_metric){
            sum->metric, sum_figures(&sum->widest.sum, &summary->metrics.items[sum->metric])};
    if (builder->formulas.count == 0 || entry->sums.count == 0)
        return;
    AUTO_FREE struct figures *figures = derive_blank_figures(builder);
    array_for_each (metric, &thread->metrics)
        figures[metric->metric] = metric->figures;
    derive_figures(builder, figures, (double)(thread->last - thread->first) / NS_PER_S);
    for (size_t i = builder->measured; i < summary->metrics.count; i++)
        if (!isnan(figures[i].total))
            *array_push(&thread->metrics) = (struct thread_metric){i, figures[i]};
}

static void publish(struct summary_builder *builder, const struct thread_totals_entry *entry,
                    const struct part *part)
{
    const struct span *span = &builder->span;
    if (entry->seen && ((span->cut_from && entry->last <= span->from) ||
                        (span->cut_to && entry->first >= span->to)))
        return;
    const struct trace_process *process = entry->process;
    struct thread_summary thread = {
        .pid = process ? process->pid : -1,
        .tid = entry->thread ? entry->thread->tid : -1,
        .rank = process && process->mpi_rank >= 0 ? process->mpi_rank : part->rank,
        .name = builder_keep(builder, entry->name),
        .process = builder_keep(builder, process ? process->name : ""),
        .host = builder_keep(builder, entry->host),
        .first = span_clamp(span, entry->first),
        .last = span_clamp(span, entry->last),
        .archive = part->archive,
        .location = entry->thread ? entry->thread->index : 0,
    };
    list_metrics(builder, entry, &thread);
    if (entry->thread)
        *array_push(&builder->summary->threads) = thread;
    else
        *array_push(&builder->summary->processes) = thread;
}

/* `part` is NULL to discard them. */
void thread_totals_end_run(struct thread_totals *thread_totals, const struct part *part)
{
    array_for_each (at, &thread_totals->waiting) {
        struct thread_totals_entry *entry = *at;
        if (part)
            publish(thread_totals->builder, entry, part);
        *slot_of(thread_totals, entry->thread, entry->process) = NULL;
        free(entry->sums.items);
        free(entry);
    }
    thread_totals->waiting.count = 0;
}

void thread_totals_free(struct thread_totals *thread_totals)
{
    thread_totals_end_run(thread_totals, NULL);
    free(thread_totals->waiting.items);
    free(thread_totals->threads);
    free(thread_totals->processes);
}

/* The first counter of time that threads have, or else their first counter. */
static ptrdiff_t choose_busy_metric(const struct summary *summary)
{
    ptrdiff_t chosen = -1;
    bool chosen_is_time = false;
    __auto_type list = summary->threads.count ? summary->threads.items : summary->processes.items;
    size_t count = summary->threads.count ?: summary->processes.count;
    for (size_t i = 0; i < count; i++)
        array_for_each (entry, &list[i].metrics) {
            const struct metric_summary *metric = &summary->metrics.items[entry->metric];
            bool is_time = strcmp(metric->definition.unit, "s") == 0 ||
                           strcmp(metric->definition.unit, "ns") == 0;
            bool is_better = chosen < 0 || is_time > chosen_is_time ||
                             (is_time == chosen_is_time && (ptrdiff_t)entry->metric < chosen);
            if (metric->kind == METRIC_COUNTER && is_better) {
                chosen = (ptrdiff_t)entry->metric;
                chosen_is_time = is_time;
            }
        }
    return chosen;
}

const struct thread_metric *summary_thread_metric(const struct thread_summary *thread,
                                                  size_t metric)
{
    array_for_each (entry, &thread->metrics)
        if (entry->metric == metric)
            return entry;
    return NULL;
}

static double busyness(const struct summary *summary, const struct thread_summary *thread)
{
    const struct thread_metric *entry = summary_thread_metric(thread, (size_t)summary->busy_metric);
    return entry && !isnan(entry->figures.total) ? entry->figures.total : -INFINITY;
}

static int compare_busyness(const void *left, const void *right, void *summary)
{
    const struct thread_summary *a = left, *b = right;
    double x = busyness(summary, a), y = busyness(summary, b);
    if (x != y)
        return x > y ? -1 : 1;
    if (a->archive != b->archive)
        return a->archive < b->archive ? -1 : 1;
    return a->location != b->location ? (a->location < b->location ? -1 : 1)
                                      : (a->pid > b->pid) - (a->pid < b->pid);
}

static void rank(struct summary *summary, struct thread_summary *threads, size_t count)
{
    if (threads)
        qsort_r(threads, count, sizeof *threads, compare_busyness, summary);
}

struct plotting {
    int64_t shift;
    struct tally *tallies; /* one for each of the thread's metrics; unused ones have no series */
    size_t count;
};

static int plot_sample(void *context, const struct trace_sample *sample)
{
    const struct plotting *plotting = context;
    for (size_t i = 0; i < sample->count; i++)
        for (struct tally *tally = plotting->tallies; tally < plotting->tallies + plotting->count;
             tally++)
            if (tally->series == sample->series[i])
                tally_add(tally, sample->time + (uint64_t)plotting->shift, sample->values[i],
                          sample->restart);
    return 0;
}

static int compare_addresses(const void *left, const void *right)
{
    uintptr_t a = *(const uintptr_t *)left, b = *(const uintptr_t *)right;
    return (a > b) - (a < b);
}

static void finish_plot(struct tally *tally, struct thread_metric *metric)
{
    if (!tally->series)
        return;
    tally_finish(tally);
    metric->timeline = grid_finish(tally->grid, tally->metric->mode == MODE_ABSOLUTE);
}

static int plot_thread(struct summary_builder *builder, struct archive *archive,
                       struct thread_summary *thread)
{
    struct trace *trace = archive->trace;
    size_t count = thread->metrics.count;
    if (!thread->metrics.items)
        return 0;
    AUTO_FREE struct tally *tallies = xcalloc(count, sizeof *tallies);
    /* Other tools keep a thread's samples on locations of their own. */
    AUTO_FREE const struct trace_location **holders = xcalloc(count, sizeof *holders);
    size_t holder_count = 0;
    array_for_each (at, &trace->series) {
        const struct trace_series *series = *at;
        if (!series->thread || series->thread->index != thread->location)
            continue;
        const struct thread_metric *metric =
            summary_thread_metric(thread, archive->metrics[series->metric->index]);
        if (!metric || metric->figures.quality.invalid)
            continue;
        struct tally *tally = &tallies[metric - thread->metrics.items];
        if (tally->series)
            continue;
        tally_start(tally, series, &builder->span, !trace_is_ours(trace));
        tally->grid = grid_new(&builder->span, builder->options->thread_buckets);
        tally->interval_ns = builder->summary->interval_ns;
        if (!lfind(&series->location, holders, &holder_count, sizeof *holders, compare_addresses))
            holders[holder_count++] = series->location;
    }
    struct plotting plotting = {.shift = archive->shift, .tallies = tallies, .count = count};
    int error =
        trace_read_some(trace, holders, holder_count,
                        &(struct trace_visitor){.context = &plotting, .sample = plot_sample});
    for (size_t i = 0; i < count; i++)
        finish_plot(&tallies[i], &thread->metrics.items[i]);
    return error;
}

int threads_finish(struct summary_builder *builder)
{
    struct summary *summary = builder->summary;
    summary->busy_metric = choose_busy_metric(summary);
    rank(summary, summary->threads.items, summary->threads.count);
    rank(summary, summary->processes.items, summary->processes.count);

    size_t wanted = builder->options->thread_buckets ? builder->options->busy_threads : 0;
    array_for_each (thread, &summary->threads) {
        if (wanted-- == 0)
            break;
        struct archive *archive = &builder->archives.items[thread->archive];
        int error = archive_open(builder, archive) ?: plot_thread(builder, archive, thread);
        archive_release(builder, archive);
        if (error)
            return error;
    }
    return 0;
}
