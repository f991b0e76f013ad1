/*
 * How threads divide a timeline that they have in common. Each moment goes to those that run, in
 * proportion to their CPU time. A moment in which none runs goes equally to those in regions.
 */
#pragma once

#include "analysis/curve.h"

/* A thread's part of some time, in nanoseconds. Alone, it would get all of that time. */
struct share {
    double running, waiting;
};

struct shares;

/* Cuts the time into at most `most_bins`, within which it cannot tell what came first. */
struct shares *shares_new(uint64_t from, uint64_t to, size_t most_bins);
void shares_free(struct shares *shares);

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
