/* Processes and their descendants, as one set of counts that never fall and count nothing twice. */
#pragma once

#include <metrihost/extension.h>

#include "usage.h"

struct tree;

/* Why a figure may be too low. */
enum tree_gap {
    GAP_UNWAITED,    /* a process ended, and none in the tree took over its counts */
    GAP_UNREADABLE,  /* its files were closed to us */
    GAP_ENDED_TASKS, /* no rusage came to tell the switches of tasks that have ended */
    GAP_COUNT,
};

struct tree_doubts {
    quantity_set gaps[GAP_COUNT];
    bool switches_come_late; /* many were known only from the rusage, so their timeline jumps */
    bool peak_is_bound;      /* the peak may be that of our own fork, before its exec */
};

/* For a COMMAND or PROCESS, which must outlive the tree. NULL when out of memory. */
struct tree *tree_new(const struct metrihost_target *target, quantity_set wanted);
void tree_free(struct tree *tree);

/* Counts start from 0 at the first reading. */
struct usage tree_read(struct tree *tree);
/* What an inherited perf_event counter has seen of the command's CPU time. False without one. */
bool tree_read_clock(const struct tree *tree, uint64_t *clock_ns);
/* Whether much of the work so far was that of processes whose switches only the rusage will tell.
 */
bool tree_lacks_switches(const struct tree *tree);
/* The command has exited; the next reading is the last. */
void tree_root_ended(struct tree *tree, const struct rusage *rusage);
/* After the last reading. */
struct tree_doubts tree_doubts(const struct tree *tree);
