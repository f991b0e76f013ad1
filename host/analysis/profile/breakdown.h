/*
 * The stack samples divided by time, by process and by region, so that a viewer can show a part of
 * the profile without reading the trace again.
 */
#pragma once

#include <stdint.h>

#include "base/memory.h"

/* Equal parts of the summary's span. The cells have fewer if there would be too many cells. */
enum { BREAKDOWN_SLICES = 1024 };

enum breakdown_axis { BY_SLICE, BY_PROCESS, BY_REGION, BREAKDOWN_AXES };

/* The field of the axis is set, and the others are zero. */
struct breakdown_key {
    const struct profile_node *node; /* in which the samples ended */
    uint64_t slice;
    int64_t rank, pid;
    const struct region_summary *region; /* with those inside it */
};

struct breakdown_cell {
    struct breakdown_key key;
    uint64_t samples;
    double seconds, joules;
};

struct computing_slice {
    uint32_t slice;
    float seconds; /* outside MPI and OpenMP's barriers */
};

struct thread_activity {
    int64_t rank, pid, tid;
    const char *name;
    ARRAY(struct computing_slice) slices; /* that have samples; one may come more than once */
};

struct profile_breakdown {
    ARRAY(struct breakdown_cell) cells[BREAKDOWN_AXES];
    unsigned slice_shift; /* a cell's slice is that of BREAKDOWN_SLICES, shifted right by this */
    ARRAY(struct thread_activity) threads;
};

void breakdown_free(struct profile_breakdown *breakdown);
