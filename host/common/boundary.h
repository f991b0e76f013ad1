/* What the agent offers the region library, which refers to it as a weak symbol. */
#pragma once

#include <stddef.h>

#include <scorep/SCOREP_MetricPlugins.h>

#define BOUNDARY_READ_SYMBOL "metrihost_agent_read_1"

enum {
    BOUNDARY_ALL = 1,   /* every synchronous per-thread plugin, not only those meant for it */
    BOUNDARY_STORE = 2, /* also store the values, as samples of this thread at `time` */
};

struct boundary_value {
    const SCOREP_Metric_Plugin_MetricProperties *metric; /* valid for the life of the process */
    uint64_t bits;
    bool is_read;
};

/*
 * Reads the calling thread's plugins at a region's boundary; `time` is of CLOCK_MONOTONIC. Returns
 * how many metrics there are, and fills in the first `most`. With the same BOUNDARY_ALL, the count
 * and the order never change in a process; with `most` 0 it only counts. Keeps errno.
 */
typedef size_t boundary_read_function(uint64_t time, unsigned flags, struct boundary_value *values,
                                      size_t most);
