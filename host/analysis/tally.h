/* The figures of one series, from its samples in time order. docs/format.md defines them. */
#pragma once

#include "analysis/figures.h"
#include "analysis/grid.h"
#include "analysis/power.h"

struct tally {
    /* Set by the caller after tally_start, if wanted. */
    struct grid *grid;
    struct power *power;
    int64_t interval_ns; /* of the sampling; positive if known */

    const struct metric *metric;
    const struct trace_series *series;
    struct span span;
    bool may_count_first; /* the first value may be a count itself, and no baseline */
    double factor;        /* from stored to scaled, for the timeline */

    bool has_sample;
    uint64_t time; /* of the sample before */
    union value value;

    /* The rest is private, and in stored units. */
    uint64_t samples, steps, not_finite;
    bool covers;
    uint64_t first, last;
    bool in_stretch;
    union value stretch_start;
    uint64_t first_time;
    union value first_value;
    double largest_step;
    __int128 whole;
    double real;
    bool interpolated, begins_earlier, fell, has_hole, ends_in_hole;
    double area, weight, plain_sum, min, max;
    uint64_t held_begin, held_end; /* of an amount that is not yet in the grid */
    double held;
    bool holds_sliver;
};

void tally_start(struct tally *tally, const struct trace_series *series, const struct span *span,
                 bool foreign);
void tally_add(struct tally *tally, uint64_t time, union value value, bool restart);
/* The reasons in the marks are those of the series, or constants. */
struct sum tally_finish(struct tally *tally);

/* How far a running count moved, in stored units. */
double tally_difference(enum value_type type, union value from, union value to);
