/*
 * What a counter did between two readings. Drawn as a line, it gives a sleeping region some of the
 * power of a busy one that shares the stretch. But the mix of regions changes from one stretch to
 * the next, and the rate changes with it: a least-squares fit of the one to the other tells by how
 * much each region's rate stands out. Each stretch's rise is then divided accordingly, so no total
 * changes. Slow changes of the rate drop out, and where the readings tell nothing the line stays.
 */
#pragma once

#include "analysis/regions/curve.h"
#include "analysis/regions/regression.h"

/* A term is something that has a rate of its own. A region's is without the terms inside it. */
enum {
    TERM_OUTSIDE,
    /* Regions that run at once have one rate, so that they divide by CPU time alone. */
    TERM_RUNNING_TOGETHER,
    TERM_WAITING_TOGETHER,
    TERM_FIRST_REGION,
    MOST_TERMS = MOST_UNKNOWNS,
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

/* mix.c: which regions filled each stretch of a curve, and how much of it. */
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

/* For a region and all inside it. */
struct correction {
    double shift; /* to add to what the line gives it */
    double bound; /* how far off it can then be */
};

/* The curve has all its points, and outlives the fit, as do the terms. */
struct fit *fit_new(struct curve *curve, const struct terms *terms);
void fit_free(struct fit *fit);

/* Give the calls of one thread after those of another. */
void fit_note(struct fit *fit, const struct term_call *call);

/* Fills in a correction for each term. */
void fit_solve(const struct fit *fit, struct correction *corrections);
