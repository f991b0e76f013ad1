/* A timeline in the making. Any number of series of one metric add to it, in any order. */
#pragma once

#include "analysis/span.h"
#include "base/timeline.h"

struct grid;

struct grid *grid_new(const struct span *span, size_t buckets);

/* `amount`, spread evenly over the time from `begin` to `end`. `rate` is its peak; NaN for none. */
void grid_add_amount(struct grid *grid, uint64_t begin, uint64_t end, double amount, double rate);
/* A gauge that moves in a line from one value to another. */
void grid_add_line(struct grid *grid, uint64_t begin, uint64_t end, double from, double to);
/* To be called once for each series. The peaks of a sum of counters are not known. */
void grid_join(struct grid *grid);

/* Frees `grid`, which may be NULL. */
struct timeline grid_finish(struct grid *grid, bool is_gauge);
void grid_free(struct grid *grid);
