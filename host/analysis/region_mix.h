/* Which regions filled each stretch of a curve, and how much of it. */
#pragma once

#include "analysis/region_shares.h"

/* A term is something that has a rate of its own. A region's is without the terms inside it. */
enum {
    TERM_OUTSIDE,
    /* Regions that run at once have one rate, so that they divide by CPU time alone. */
    TERM_RUNNING_TOGETHER,
    TERM_WAITING_TOGETHER,
    TERM_FIRST_REGION,
    MOST_TERMS = 128,
};

/* Each region comes after the one around it, which is TERM_OUTSIDE for a root. */
struct terms {
    size_t count;
    uint8_t parents[MOST_TERMS];
    struct call_node *nodes[MOST_TERMS];
};

/* A call, and what decides its thread's share. */
struct term_call {
    size_t term;
    uint64_t begin, end;
    const void *thread;
    const struct shares *shares;
    struct curve *cpu;
};

struct mixes {
    struct curve *curve;
    const struct terms *terms;
    uint64_t lag_ns; /* how old a reading is taken to be */
    size_t count;
    struct presences *stretches;
};

struct portion {
    size_t region, term; /* the term gives the rate, and the region gets the amount */
    double fraction;
};

struct mix {
    double ns, rate;
    size_t count;
    const struct portion *items; /* in `room` */
    struct portion room[MOST_TERMS];
};

/* The curve has all its points. */
struct mixes mixes_of(struct curve *curve, const struct terms *terms, uint64_t lag_ns);
void mixes_free(struct mixes *mixes);

/* Give the calls of one thread after those of another. */
void mixes_note(struct mixes *mixes, const struct term_call *call);
void mixes_read(const struct mixes *mixes, size_t stretch, struct mix *mix);
