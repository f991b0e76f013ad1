/* Adding up series, marks and spreads over a span of time. */
#pragma once

#include <math.h>

#include "analysis/summary.h"

/* The stretch of time that a summary covers. */

/* A side that is not cut is the run's own, and the readings just beyond it count. */
struct span {
    uint64_t from, to;
    bool cut_from, cut_to;
};

/* `time`, moved onto the span if it lies outside. */
static inline uint64_t span_clamp(const struct span *span, uint64_t time)
{
    return time < span->from ? span->from : time > span->to ? span->to : time;
}

/* The same for the sides that are cut only. */
static inline uint64_t span_cut(const struct span *span, uint64_t time)
{
    if (span->cut_from && time < span->from)
        return span->from;
    return span->cut_to && time > span->to ? span->to : time;
}

/* A moment at a cut belongs to the later span, so that neighbours add up. */
static inline bool span_holds(const struct span *span, uint64_t time)
{
    return (!span->cut_from || time >= span->from) && (!span->cut_to || time < span->to);
}

/* What some series of one metric come to, scaled. Zeroed, it holds none. */
struct sum {
    enum scope scope;     /* of those series, as series_width gives it */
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

/* A part of a host, such as one CPU, is wider than a process and narrower than the host. */
static inline enum scope series_width(const struct trace_series *series)
{
    return series->part ? SCOPE_RUN : series->scope;
}

void sum_add(struct sum *sum, const struct sum *more);
/* Keeps only the widest series: a run's total is not added to those of its processes or threads. */
void sum_add_widest(struct sum *sum, const struct sum *more);
struct figures sum_figures(const struct sum *sum, const struct metric_summary *metric);
struct figures figures_unknown(void);

/* The one number that stands for a metric: a peak's max, a gauge's mean, or else the total. */
double figures_value(const struct figures *figures, const struct metric_summary *metric);

/*
 * The stored `energy` is exact from end to end, but jumps whenever a slow domain is read. So over
 * any shorter time it is the sum of what this gives for each series. A role is a series' own: a GPU
 * may count on one node of a job, and not on another.
 */
static inline double energy_part(enum energy_role role, double figure)
{
    return role == ENERGY_IN_TOTAL ? figure : 0;
}

/* Passes over NaN. A zeroed spread is empty; `at` must outlive it. */
void spread_add(struct spread *spread, double value, const char *at);
