/*
 * A counter as a function of time, in bounded memory: when it is full, it drops the points that lie
 * nearest to the line between their neighbours. Threads that use it at once can share it.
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
    union trace_value stored; /* of the last sample */
    double total;             /* in stored units */
    double factor;
    size_t cursor;
    struct curve_use *use;
};

/* `ns` of the time from `begin` to `end`: all of it, unless the curve has no point in there. */
struct stay {
    uint64_t begin, end, ns;
};

/* All the others need two points. */
void curve_add(struct curve *curve, uint64_t time, union trace_value value, bool restart);

/* The time of the first point after `time`, or UINT64_MAX. */
uint64_t curve_next_point(struct curve *curve, uint64_t time);
/* How much of `stay` lies between the first point and the last. */
uint64_t curve_covered_ns(const struct curve *curve, struct stay stay);
/* How far the curve rose during `stay`. */
double curve_rise(struct curve *curve, struct stay stay);

/* Notes that one more thread used the curve. */
void curve_use(struct curve *curve, struct stay stay);
/* From here on, the curve rises by one thread's share wherever several used it. */
void curve_share(struct curve *curve);
/* Whether that changed any of its rise during `stay`. */
bool curve_is_shared(struct curve *curve, struct stay stay);

void curve_free(struct curve *curve);
