#include "analysis/measure.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"

struct metric_sum {
    size_t metric;
    struct sum sum;
};

struct thread_entry {
    struct thread_entry **slot;          /* that points to it */
    const struct trace_location *thread; /* NULL for a process */
    const struct trace_process *process;
    bool seen; /* then `first` and `last` are set */
    uint64_t first, last;
    ARRAY(struct metric_sum) sums;
};

void thread_totals_start(struct thread_totals *totals, struct summary_builder *builder)
{
    *totals = (struct thread_totals){
        .builder = builder,
        .threads = xcalloc(builder->trace->locations.count, sizeof *totals->threads),
        .processes = xcalloc(builder->trace->processes.count, sizeof *totals->processes),
    };
}

static struct thread_entry *entry_of(struct thread_totals *totals,
                                     const struct trace_location *thread,
                                     const struct trace_process *process)
{
    struct thread_entry **slot =
        thread ? &totals->threads[thread->index] : &totals->processes[process->index];
    if (!*slot) {
        *slot = xcalloc(1, sizeof **slot);
        **slot = (struct thread_entry){.slot = slot, .thread = thread, .process = process};
        *array_push(&totals->waiting) = *slot;
    }
    return *slot;
}

static void note_life(struct thread_entry *entry, uint64_t first, uint64_t last)
{
    entry->first = !entry->seen || first < entry->first ? first : entry->first;
    entry->last = !entry->seen || last > entry->last ? last : entry->last;
    entry->seen = true;
}

void thread_totals_add_thread(struct thread_totals *totals, const struct trace_location *thread,
                              uint64_t first, uint64_t last)
{
    note_life(entry_of(totals, thread, thread->process), first, last);
}

static void add_sum(struct thread_entry *entry, size_t metric, const struct sum *sum)
{
    struct metric_sum *found = NULL;
    array_for_each (known, &entry->sums)
        if (known->metric == metric)
            found = known;
    if (!found)
        found = array_push(&entry->sums);
    found->metric = metric;
    sum_add_widest(&found->sum, sum);
    if (sum->known)
        note_life(entry, sum->first, sum->last);
}

void thread_totals_add_series(struct thread_totals *totals, const struct trace_series *series,
                              size_t metric, const struct sum *sum)
{
    if (series->thread)
        add_sum(entry_of(totals, series->thread, series->process), metric, sum);
    if (series->process)
        add_sum(entry_of(totals, NULL, series->process), metric, sum);
}

static void list_metrics(const struct summary_builder *builder, const struct thread_entry *entry,
                         struct thread_summary *thread)
{
    const struct summary *summary = builder->summary;
    array_for_each (sum, &entry->sums)
        *array_push(&thread->metrics) = (struct thread_metric){
            sum->metric, sum_figures(&sum->sum, &summary->metrics.items[sum->metric])};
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

static void publish(struct summary_builder *builder, const struct thread_entry *entry,
                    const struct part *part)
{
    const struct span *span = &builder->span;
    if (entry->seen && ((span->cut_from && entry->last <= span->from) ||
                        (span->cut_to && entry->first >= span->to)))
        return;
    static const struct trace_process unknown = {.name = "", .pid = -1, .mpi_rank = -1};
    const struct trace_process *process = entry->process ? entry->process : &unknown;
    struct thread_summary thread = {
        .pid = process->pid,
        .tid = entry->thread ? entry->thread->tid : -1,
        .rank = process->mpi_rank >= 0 ? process->mpi_rank : part->rank,
        .name = builder_keep(builder, entry->thread ? entry->thread->name : process->name),
        .process = builder_keep(builder, process->name),
        .host = builder_keep(builder, entry->thread ? entry->thread->host : process->host),
        .first = span_clamp(span, entry->first),
        .last = span_clamp(span, entry->last),
        .location = entry->thread ? entry->thread->index : 0,
    };
    list_metrics(builder, entry, &thread);
    struct thread_list *list =
        entry->thread ? &builder->summary->threads : &builder->summary->processes;
    *array_push(list) = thread;
}

/* `part` is NULL to discard them. */
void thread_totals_end_run(struct thread_totals *totals, const struct part *part)
{
    array_for_each (at, &totals->waiting) {
        struct thread_entry *entry = *at;
        if (part)
            publish(totals->builder, entry, part);
        *entry->slot = NULL;
        free(entry->sums.items);
        free(entry);
    }
    totals->waiting.count = 0;
}

void thread_totals_free(struct thread_totals *totals)
{
    thread_totals_end_run(totals, NULL);
    free(totals->waiting.items);
    free(totals->threads);
    free(totals->processes);
}

/* The first counter of time that threads have, or else their first counter. */
static ptrdiff_t choose_busy_metric(const struct summary *summary)
{
    ptrdiff_t chosen = -1;
    bool chosen_is_time = false;
    array_for_each (thread, summary->threads.count ? &summary->threads : &summary->processes)
        array_for_each (entry, &thread->metrics) {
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
    return a->location != b->location ? (a->location < b->location ? -1 : 1)
                                      : (a->pid > b->pid) - (a->pid < b->pid);
}

static void sort_by_busyness(struct summary *summary, struct thread_list *list)
{
    if (list->items)
        qsort_r(list->items, list->count, sizeof *list->items, compare_busyness, summary);
}

static void add_value(void *tally, uint64_t time, union value value, bool restart)
{
    tally_add(tally, time, value, restart);
}

static int plot_thread(struct summary_builder *builder, struct thread_summary *thread)
{
    if (!thread->metrics.items)
        return 0;
    AUTO_FREE struct tally *tallies = xcalloc(thread->metrics.count, sizeof *tallies);
    AUTO_FREE struct series_sink *sinks = xcalloc(thread->metrics.count, sizeof *sinks);
    size_t count = 0;
    /* Other tools keep a thread's samples on locations of their own. */
    array_for_each (at, &builder->trace->series) {
        const struct trace_series *series = *at;
        if (!series->thread || series->thread->index != thread->location)
            continue;
        const struct thread_metric *metric =
            summary_thread_metric(thread, builder->metric_of[series->metric->index]);
        struct tally *tally = metric ? &tallies[metric - thread->metrics.items] : NULL;
        if (!tally || tally->series || metric->figures.quality.invalid)
            continue;
        tally_start(tally, series, &builder->span, builder->summary->foreign);
        tally->grid = grid_new(&builder->span, builder->options->thread_buckets);
        tally->interval_ns = builder->summary->interval_ns;
        sinks[count++] = (struct series_sink){series, tally};
    }
    int error = series_read(builder->trace, sinks, count, add_value);
    for (size_t i = 0; i < count; i++) {
        struct tally *tally = sinks[i].state;
        tally_finish(tally);
        thread->metrics.items[tally - tallies].timeline =
            grid_finish(tally->grid, tally->metric->mode == MODE_ABSOLUTE);
    }
    return error;
}

int threads_finish(struct summary_builder *builder)
{
    struct summary *summary = builder->summary;
    summary->busy_metric = choose_busy_metric(summary);
    sort_by_busyness(summary, &summary->threads);
    sort_by_busyness(summary, &summary->processes);

    size_t wanted = builder->options->thread_buckets ? builder->options->busy_threads : 0;
    int error = 0;
    for (size_t i = 0; i < wanted && i < summary->threads.count && !error; i++)
        error = plot_thread(builder, &summary->threads.items[i]);
    return error;
}
