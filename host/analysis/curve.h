/*
 * A counter as a function of time, in bounded memory: when it is full, it drops points, but keeps
 * its corners.
 */
#pragma once

#include "trace/read/reader.h"

struct curve_point {
    uint64_t time;
    double value; /* scaled, since the first point */
};

/* Set `series` and `most`, which is at least 64; the rest starts as zero. */
struct curve {
    const struct trace_series *series;
    size_t most;
    ARRAY(struct curve_point) points;
    union value stored; /* of the last sample */
    double total;       /* in stored units */
    double factor;
    size_t cursor;
    uint64_t readings; /* those of the dropped points too */
};

void curve_add(struct curve *curve, uint64_t time, union value value, bool restart);
/* The same for a curve that has no series. */
void curve_add_point(struct curve *curve, struct curve_point point);

/* The rest need two points. A stretch lies between two, and has the number of the first. */

/* The mean time between readings. */
double curve_period_ns(const struct curve *curve);
/* The stretch that holds `time`, or the nearest. */
size_t curve_locate(struct curve *curve, uint64_t time);
/* The time of the first point after `time`, or UINT64_MAX. */
uint64_t curve_next_point(struct curve *curve, uint64_t time);
/* The rise a nanosecond at `time`. NaN before the first point, and from the last on. */
double curve_slope(struct curve *curve, uint64_t time);

void curve_free(struct curve *curve);
