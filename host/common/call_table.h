/*
 * What a thread counts about its regions. It lies in memory that the recorder shares, so it is
 * exact and readable even when the thread sleeps or has crashed. Part of common/protocol.h.
 */
#pragma once

#include <stddef.h>

#include "common/records.h"

/* On some Enters and Leaves: what the thread's CPU clock then read. */
#define CALL_CPU_ATTRIBUTE "metrihost::cpu_ns"
/* On the Enter of a continuation, whose call counts elsewhere. */
#define CALL_CONTINUES_ATTRIBUTE "metrihost::continues"

/* One call path. The thread clears `begun` before it adds to `ns`, so no call counts twice. */
struct call_slot {
    _Alignas(64) struct call_totals totals;
    uint64_t own[11]; /* the thread's, in the same cache lines */
};

/* Both sides map only as much of it as is in use, since `ulimit -v` counts what is mapped. */
struct call_table {
    struct call_thread thread; /* `begin` is 0 until the thread has set the table up */
    struct call_state state;
    uint32_t path_count;
    uint32_t counter_count;
    struct call_slot
        paths[CALL_MOST_PATHS]; /* the `ns` of path 0 is the CPU time at `state.ended` */
    double counters[CALL_MOST_COUNTERS][CALL_MOST_PATHS]; /* inclusive, and unscaled */
};

enum { CALL_FIRST_PATHS = 256 }; /* that are mapped at first */

/* How much of a table holds so many paths and counters. */
static inline size_t call_table_size(size_t paths, size_t counters)
{
    if (counters)
        return offsetof(struct call_table, counters) + counters * sizeof(double[CALL_MOST_PATHS]);
    return offsetof(struct call_table, paths) + paths * sizeof(struct call_slot);
}
