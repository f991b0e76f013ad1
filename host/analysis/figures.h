/* Adding up series, marks and spreads. */
#pragma once

#include <math.h>

#include "analysis/summary.h"

/* What some series of one metric come to, scaled. Zeroed, it holds none. */
struct sum {
    size_t series, known; /* `known` of them have a total or a mean */
    uint64_t samples;
    uint64_t first, last; /* the time that the known ones cover */
    long double total;
    __int128 whole;
    bool fractional;     /* so `whole` is not the total */
    bool fell;           /* a running count did */
    double area, weight; /* the mean is their quotient */
    double min, max;
    const char *max_estimate; /* of a peak: why the series that has `max` is not sure of it */
    struct quality quality;
};

void sum_add(struct sum *sum, const struct sum *more);
struct figures sum_figures(const struct sum *sum, const struct metric_summary *metric);
struct figures figures_unknown(void);

/* The one number that stands for a metric: a peak's max, a gauge's mean, or else the total. */
double figures_value(const struct figures *figures, const struct metric_summary *metric);

/* Passes over NaN. A zeroed spread is empty; `at` must outlive it. */
void spread_add(struct spread *spread, double value, const char *at);
