/* Which rows of long lists a page holds: those that someone would look for. */
#include "report/html_data.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_TABLE_CELLS = 6000,
    FEWEST_ROWS = 16,
    MOST_ROWS = 300,
    MOST_PROCESSES = 2000,
};

static void keep_heaviest(bool *kept, size_t wanted, const struct summary *summary, size_t count,
                          double (*weigh)(const struct summary *, size_t index))
{
    AUTO_FREE double *weights = xcalloc(count, sizeof *weights);
    for (size_t i = 0; i < count; i++)
        weights[i] = fmax(weigh(summary, i), -1);
    AUTO_FREE size_t *order = order_by_weight(weights, count);
    for (size_t i = 0; i < MIN(wanted, count); i++)
        kept[order[i]] = true;
}

/* Copies the kept items, and leaves their number in `*count`. */
static void *copy_kept(const void *items, size_t size, const bool *kept, size_t *count)
{
    char *copy = xcalloc(*count, size);
    size_t copied = 0;
    for (size_t i = 0; i < *count; i++)
        if (kept[i])
            memcpy(copy + size * copied++, (const char *)items + size * i, size);
    *count = copied;
    return copy;
}

static double region_time(const struct summary *summary, size_t index)
{
    return summary->regions.items[index]->seconds;
}

/* The longest, and those that they lie in. */
static void choose_regions(struct summary *shown, size_t rows)
{
    AUTO_FREE bool *kept = xcalloc(shown->regions.count, sizeof *kept);
    keep_heaviest(kept, rows, shown, shown->regions.count, region_time);
    const struct region_summary *wanted = NULL;
    for (size_t i = shown->regions.count; i-- > 0;) {
        kept[i] |= shown->regions.items[i] == wanted;
        if (kept[i])
            wanted = shown->regions.items[i]->parent;
    }
    shown->regions.items =
        copy_kept(shown->regions.items, sizeof *shown->regions.items, kept, &shown->regions.count);
}

/* The busiest and the idlest. */
static void *copy_ends(const void *items, size_t size, size_t rows, size_t *count)
{
    AUTO_FREE bool *kept = xcalloc(*count, sizeof *kept);
    for (size_t i = 0; i < *count; i++)
        kept[i] = i < rows / 2 || *count - i <= rows / 2;
    return copy_kept(items, size, kept, count);
}

static void choose_ends(struct thread_list *list, size_t rows)
{
    list->items = copy_ends(list->items, sizeof *list->items, rows, &list->count);
}

static double process_time(const struct summary *summary, size_t index)
{
    return (double)summary->tasks.processes.items[index].process.cpu_ns;
}

static double process_life(const struct summary *summary, size_t index)
{
    const struct task_process *process = &summary->tasks.processes.items[index].process;
    return (double)(process->end - process->start);
}

static double process_size(const struct summary *summary, size_t index)
{
    return (double)summary->tasks.processes.items[index].process.peak_bytes;
}

static void choose_processes(struct summary *shown)
{
    __auto_type processes = &shown->tasks.processes;
    size_t rows = shown->job.ranks ? MOST_ROWS : MOST_PROCESSES;
    AUTO_FREE bool *kept = xcalloc(processes->count, sizeof *kept);
    keep_heaviest(kept, rows, shown, processes->count, process_time);
    keep_heaviest(kept, rows / 8, shown, processes->count, process_life);
    keep_heaviest(kept, rows / 8, shown, processes->count, process_size);
    processes->items =
        copy_kept(processes->items, sizeof *processes->items, kept, &processes->count);
}

struct summary html_choose_rows(const struct summary *summary)
{
    size_t rows = MIN(MOST_TABLE_CELLS / (summary->metrics.count + 1) + FEWEST_ROWS, MOST_ROWS);
    struct summary shown = *summary;
    choose_regions(&shown, rows);
    choose_ends(&shown.threads, rows);
    choose_ends(&shown.processes, rows);
    shown.tasks.threads.items = copy_ends(shown.tasks.threads.items, sizeof(struct listed_thread),
                                          MOST_ROWS, &shown.tasks.threads.count);
    choose_processes(&shown);
    shown.problems.count = MIN(shown.problems.count, MOST_ROWS);
    return shown;
}

void html_rows_free(struct summary *shown)
{
    free(shown->regions.items);
    free(shown->threads.items);
    free(shown->processes.items);
    free(shown->tasks.threads.items);
    free(shown->tasks.processes.items);
}
