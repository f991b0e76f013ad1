/* The figures of one series, from its samples in time order. docs/format.md defines them. */
#pragma once

#include "analysis/figures.h"

/* A timeline in the making. Any number of series of one metric add to it, in any order. */

struct grid;

/* The caller frees it, or has grid_finish do so. */
struct grid *grid_new(const struct span *span, size_t buckets);

/* `amount`, spread evenly over the time from `begin` to `end`. `rate` is its peak; NaN for none. */
void grid_add_amount(struct grid *grid, uint64_t begin, uint64_t end, double amount, double rate);
/* A gauge that moves in a line from one value to another. */
void grid_add_line(struct grid *grid, uint64_t begin, uint64_t end, double from, double to);
/* To be called once for each series. The peaks of a sum of counters are not known. */
void grid_join(struct grid *grid);

/* Frees `grid`, which may be NULL. */
struct timeline grid_finish(struct grid *grid, bool is_gauge);

/*
 * Power from an energy counter. The counter moves in steps, so a short interval holds one step too
 * many or too few, and shows a spike that never was. Power is only taken over many steps.
 */

enum { POWER_SCALES = 10 };

/* Zeroed, it has seen nothing. */
struct power {
    uint64_t readings, moves; /* steps, and those that were not zero */
    uint64_t ns;
    /* Averages over 100 ms, 200 ms, 400 ms and so on. */
    struct {
        uint64_t ns;
        double joules, peak;
    } scales[POWER_SCALES];
};

void power_add(struct power *power, uint64_t ns, double joules);

/* The mean time between the counter's moves, in seconds. */
double power_step(const struct power *power);

/* The highest mean over at least `least_seconds`, with that time in `*seconds`. Or both NaN. */
double power_peak(const struct power *power, double least_seconds, double *seconds);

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
