/*
 * Divides a counter among stack samples. Read it, then weigh every sample that it covers, then
 * settle it; after that it gives each sample its part.
 */
#pragma once

#include "analysis/figures.h"

struct interval {
    uint64_t end;  /* it begins where the one before ends */
    double amount; /* scaled; once settled, for each unit of weight */
    double weight; /* of its samples */
};

/* Set the first five. Free `list.items`. */
struct intervals {
    const struct trace_series *series;
    struct span span;
    uint64_t wanted_ns; /* readings are joined into intervals of about this length */
    uint64_t period_ns; /* of the stack samples, which is then a sample's weight; 0 if unknown */
    bool is_energy;     /* it also advances while the program does not run */

    ARRAY(struct interval) list; /* the first only marks the beginning */
    bool has_reading;
    uint64_t time; /* of the last reading */
    union value value;
    double held; /* since the last interval */
    size_t cursor;
};

/* A series_callback. */
void intervals_add_reading(void *intervals, uint64_t time, union value value, bool restart);
void intervals_end_reading(struct intervals *intervals);

void intervals_weigh(struct intervals *intervals, uint64_t time, double weight);
/* Returns the amount that falls to no sample. */
double intervals_settle(struct intervals *intervals);
double intervals_part(struct intervals *intervals, uint64_t time, double weight);
