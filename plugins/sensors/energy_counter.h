/* Turns the readings of a hardware energy counter into joules used, or says why it cannot. */
#pragma once

#include "../support/support.h"

/* Values of `range_uj` for counters whose every fall is a fault. */
#define RANGE_UNKNOWN UINT64_C(0)
#define RANGE_ENDLESS UINT64_MAX

/* The hardware was read at some time between these two of CLOCK_MONOTONIC. */
struct read_window {
    uint64_t before_ns, after_ns;
};

enum counter_fault {
    COUNTER_SOUND,
    COUNTER_RESET,       /* fell, and a wrap would take more than the possible power */
    COUNTER_FELL,        /* fell, and has no range to wrap at */
    COUNTER_IMPLAUSIBLE, /* rose by more than the possible power */
    COUNTER_GAP,         /* went unread for long enough to hide a wrap */
};

struct energy_counter {
    uint64_t range_uj;   /* the highest reading */
    uint64_t most_watts; /* what the domain cannot exceed for long */

    uint64_t used_uj; /* since the first reading, less the steps that were faults */
    uint64_t reading_uj;
    uint64_t read_ns;
    /* most_watts could have used all that it has counted by this time, perhaps a future one. */
    uint64_t earned_ns;
    bool started;
};

/* What counter_step would return. */
enum counter_fault counter_check(const struct energy_counter *counter, uint64_t reading_uj,
                                 struct read_window when);
/* After a fault the reading is the new baseline. */
enum counter_fault counter_step(struct energy_counter *counter, uint64_t reading_uj,
                                struct read_window when);

/* After how much the readings repeat; 0 if that is unknown, or they never do. */
uint64_t counter_wrap_uj(const struct energy_counter *counter);

/* A time between readings that leaves a wide margin against a hidden wrap. */
uint64_t counter_period_ns(const struct energy_counter *counter);

/*
 * How often a counter advances. Its first and its last reading are each up to one update old, so
 * what it counted in a run is off by up to the energy of one update, either way.
 */

/* Zeroed, it has seen no reading. */
struct pace {
    uint64_t moves;
    uint64_t moved_ns;      /* the reading that saw the last move, or else the first */
    uint64_t standstill_ns; /* the longest: an update takes more than this */
    uint64_t wait_ns;       /* the longest for a move: an update takes about this at most */
};

void pace_note(struct pace *pace, bool moved, struct read_window when);

/* Whether the readings fit a counter that advances every `update_ns`. */
bool pace_fits(const struct pace *pace, uint64_t update_ns);
