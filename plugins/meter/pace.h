/*
 * How often a counter advances. Its first and its last reading are each up to one update old, so
 * what it counted in a run is off by up to the energy of one update, either way.
 */
#ifndef METER_PACE_H
#define METER_PACE_H

#include "counter.h"

/* Zeroed, it has seen no reading. */
struct pace {
    uint64_t moves;
    uint64_t moved_ns;      /* the reading that saw the last move, or else the first */
    uint64_t standstill_ns; /* the longest: an update takes more than this */
    uint64_t wait_ns;       /* the longest for a move: an update takes about this at most */
};

void pace_note(struct pace *pace, bool moved, struct span when);

/* Whether the readings fit a counter that advances every `update_ns`. */
bool pace_fits(const struct pace *pace, uint64_t update_ns);

#endif
