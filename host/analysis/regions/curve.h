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

/* A series_callback. */
void curve_add(void *curve, uint64_t time, union value value, bool restart);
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

/*
 * How threads divide a timeline that they have in common. Each moment goes to those that run, in
 * proportion to their CPU time. A moment in which none runs goes equally to those in regions.
 */

/* A thread's part of some time, in nanoseconds. Alone, it would get all of that time. */
struct share {
    double running, waiting;
};

struct shares;

/* Cuts the time into at most `most_bins`, within which it cannot tell what came first. Free it. */
struct shares *shares_new(uint64_t from, uint64_t to, size_t most_bins);

/*
 * `cpu` is a thread's CPU time in nanoseconds, and may be empty. Where it is unknown, a thread in a
 * region is taken to run. Claim each stretch of each thread once, and then settle.
 */
void shares_claim(struct shares *shares, struct curve *cpu, uint64_t begin, uint64_t end,
                  bool is_in_region);
void shares_settle(struct shares *shares);

/* Of a time in a region. `shares` is NULL where no other thread has a claim. */
struct share shares_of(const struct shares *shares, struct curve *cpu, uint64_t begin,
                       uint64_t end);

static inline double share_ns(struct share share)
{
    return share.running + share.waiting;
}

static inline void share_add(struct share *sum, struct share more, double factor)
{
    sum->running += more.running * factor;
    sum->waiting += more.waiting * factor;
}
