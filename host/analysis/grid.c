#include "analysis/tally.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "common/clock.h"

struct cell {
    double amount;  /* of a gauge: the area under it */
    double covered; /* nanoseconds, summed over the series */
    double min, max;
};

struct grid {
    struct span span;
    struct timeline timeline; /* without its buckets */
    size_t series;
    /* The cell that was last used, which is mostly the next one wanted too. */
    size_t at;
    uint64_t at_begin, at_end;
    struct cell cells[];
};

uint64_t timeline_time(const struct timeline *timeline, size_t index)
{
    uint64_t length = timeline->to - timeline->from;
    return timeline->from + length / timeline->count * index +
           length % timeline->count * index / timeline->count;
}

void timeline_keep_highest(struct timeline *timeline)
{
    double highest = NAN;
    for (size_t i = 0; i < timeline->count; i++) {
        highest = fmax(highest, timeline->buckets[i].max);
        timeline->buckets[i] = (struct bucket){highest, highest, highest};
    }
}

void timeline_free(struct timeline *timeline)
{
    free(timeline->buckets);
    *timeline = (struct timeline){0};
}

static void move_to_cell(struct grid *grid, size_t index)
{
    grid->at = index;
    grid->at_begin = timeline_time(&grid->timeline, index);
    grid->at_end = timeline_time(&grid->timeline, index + 1);
}

struct grid *grid_new(const struct span *span, size_t buckets)
{
    uint64_t length = span->to - span->from;
    buckets = MAX(MIN(buckets, length), 1);
    struct grid *grid = xcalloc(1, sizeof *grid + buckets * sizeof(struct cell));
    grid->span = *span;
    grid->timeline = (struct timeline){span->from, span->to, buckets};
    for (size_t i = 0; i < buckets; i++)
        grid->cells[i] = (struct cell){.min = INFINITY, .max = -INFINITY};
    move_to_cell(grid, 0);
    return grid;
}

static void seek(struct grid *grid, uint64_t time)
{
    size_t last = grid->timeline.count - 1;
    if (time != grid->at_end && last > 0) {
        double share = (double)(time - grid->span.from) / (double)(grid->span.to - grid->span.from);
        size_t guess = (size_t)(share * (double)(last + 1));
        move_to_cell(grid, MIN(guess, last));
    }
    while (time < grid->at_begin)
        move_to_cell(grid, grid->at - 1);
    while (time >= grid->at_end && grid->at < last)
        move_to_cell(grid, grid->at + 1);
}

/* The cell that holds `begin`, and in `*stop` how far towards `end` it reaches. */
static inline struct cell *cell_at(struct grid *grid, uint64_t begin, uint64_t end, uint64_t *stop)
{
    if (begin < grid->at_begin || begin >= grid->at_end)
        seek(grid, begin);
    *stop = MIN(end, grid->at_end);
    return &grid->cells[grid->at];
}

/* Passes over NaN. */
static inline void note_peak(struct cell *cell, double value)
{
    cell->min = value < cell->min ? value : cell->min;
    cell->max = value > cell->max ? value : cell->max;
}

void grid_add_amount(struct grid *grid, uint64_t begin, uint64_t end, double amount, double rate)
{
    begin = span_clamp(&grid->span, begin);
    end = span_clamp(&grid->span, end);
    uint64_t length = end - begin, stop;
    do {
        struct cell *cell = cell_at(grid, begin, end, &stop);
        double part = (double)(int64_t)(stop - begin);
        cell->amount += stop - begin == length ? amount : amount * part / (double)length;
        cell->covered += part;
        note_peak(cell, rate);
    } while ((begin = stop) < end);
}

void grid_add_line(struct grid *grid, uint64_t begin, uint64_t end, double from, double to)
{
    begin = span_clamp(&grid->span, begin);
    end = span_clamp(&grid->span, end);
    uint64_t stop;
    do {
        struct cell *cell = cell_at(grid, begin, end, &stop);
        double part = (double)(int64_t)(stop - begin);
        double reached = stop == end ? to : from + (to - from) * part / (double)(end - begin);
        cell->amount += (from + reached) / 2 * part;
        cell->covered += part;
        note_peak(cell, from);
        note_peak(cell, reached);
        from = reached;
    } while ((begin = stop) < end);
}

void grid_join(struct grid *grid)
{
    grid->series++;
}

static struct bucket gauge_bucket(const struct cell *cell)
{
    if (cell->min > cell->max)
        return (struct bucket){NAN, NAN, NAN};
    double mean = cell->covered > 0 ? cell->amount / cell->covered : (cell->min + cell->max) / 2;
    return (struct bucket){cell->min, mean, cell->max};
}

static struct bucket rate_bucket(const struct grid *grid, const struct cell *cell)
{
    if (cell->covered == 0)
        return (struct bucket){NAN, NAN, NAN};
    double width = (double)(grid->span.to - grid->span.from) / (double)grid->timeline.count;
    double mean = cell->amount / (grid->series > 1 ? width : cell->covered) * NS_PER_S;
    struct cell peaks = grid->series > 1 ? (struct cell){.min = mean, .max = mean} : *cell;
    note_peak(&peaks, mean);
    return (struct bucket){peaks.min, mean, peaks.max};
}

struct timeline grid_finish(struct grid *grid, bool is_gauge)
{
    if (!grid)
        return (struct timeline){0};
    struct timeline timeline = grid->timeline;
    timeline.buckets = xcalloc(timeline.count, sizeof *timeline.buckets);
    for (size_t i = 0; i < timeline.count; i++)
        timeline.buckets[i] =
            is_gauge ? gauge_bucket(&grid->cells[i]) : rate_bucket(grid, &grid->cells[i]);
    free(grid);
    return timeline;
}
