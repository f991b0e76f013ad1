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

void curve_add(struct curve *curve, uint64_t time, union trace_value value, bool restart);

/* Notes that one more thread used the curve for a while. */
void curve_use(struct curve *curve, uint64_t begin, uint64_t end);
/* From here on, the curve rises by one thread's share wherever several used it. */
void curve_share(struct curve *curve);
/* Whether that changed any of its rise between these times. */
bool curve_is_shared(struct curve *curve, uint64_t begin, uint64_t end);

/* Level before the first point and after the last. Needs two points. */
double curve_at(struct curve *curve, uint64_t time);
void curve_free(struct curve *curve);
