/*
 * Turns a meter's readings, which come when they please, into series that begin and end with the
 * run. The host links this too.
 *
 * Power steps up as a command starts, and down as it ends. So the readings within the run are
 * carried out to its ends, and those around it serve only where there are too few within.
 */
#pragma once

#include <stdint.h>

#include "spec.h"

enum { TRACK_REASON_SIZE = 512 };

enum track_output { TRACK_LEVEL, TRACK_JOULES };

struct track_point {
    uint64_t time; /* in nanoseconds; 0 for no point */
    double value;  /* in the unit's symbol */
};

/* Set the first group, and leave the rest zeroed. */
struct meter_track {
    struct meter_unit unit;
    uint64_t begin, end; /* each is UINT64_MAX until it is known */
    /* Gets each output in time order. Joules count from 0 at `begin`. */
    void (*put)(void *context, enum track_output output, uint64_t time, double value);
    void *context;

    /* Of a counter, a point is a reading that differs from the one before. */
    struct track_point before, first, last, after;
    uint64_t points; /* within the run */
    uint64_t heard;  /* the time of the latest reading */
    uint64_t gaps, gaps_ns, longest_gap_ns;
    uint64_t silence_ns; /* the most of the run that lay in one gap */
    uint64_t impossible; /* readings */
    double joules;
    bool has_begun;

    /* For a counter. */
    struct track_point older, newer; /* its slope at the end is taken from `older` on */
    uint64_t longest_step_ns;
    double largest_step;
    unsigned falls; /* in a row */
    bool was_reset;
};

/* Each is empty, or the reason for that mark. */
struct track_marks {
    char estimate[TRACK_REASON_SIZE]; /* of the joules alone */
    char partial[TRACK_REASON_SIZE], invalid[TRACK_REASON_SIZE];
};

/* Takes readings in time order, in the meter's own unit. False if the value is impossible. */
bool track_add(struct meter_track *track, uint64_t time, double reading);

/* Needs `end`. `trouble` is what has gone wrong since the latest reading, or NULL. */
void track_finish(struct meter_track *track, const char *trouble, struct track_marks *marks);
