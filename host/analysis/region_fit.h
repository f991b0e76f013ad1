/*
 * What a counter did between two readings. Drawn as a line, it gives a sleeping region some of the
 * power of a busy one that shares the stretch. But the mix of regions changes from one stretch to
 * the next, and the rate changes with it: a least-squares fit of the one to the other tells by how
 * much each region's rate stands out. Each stretch's rise is then divided accordingly, so no total
 * changes. Slow changes of the rate drop out, and where the readings tell nothing the line stays.
 */
#pragma once

#include "analysis/region_mix.h"

/* For a region and all inside it. */
struct correction {
    double shift; /* to add to what the line gives it */
    double bound; /* how far off it can then be */
};

struct fit;

/* The curve has all its points, and outlives the fit, as do the terms. */
struct fit *fit_new(struct curve *curve, const struct terms *terms);
void fit_free(struct fit *fit);

/* Give the calls of one thread after those of another. */
void fit_note(struct fit *fit, const struct term_call *call);

/* Fills in a correction for each term. */
void fit_solve(const struct fit *fit, struct correction *corrections);
