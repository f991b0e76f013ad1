/* Follows a thread's calls, and finds their nodes in the tree. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/span.h"

/* Deeper calls count as part of the one at this depth. */
enum { CALL_WALK_DEEPEST = 1024, CALL_WALK_READINGS = 32 };

/* A call that has ended, cut to the span. */
struct call {
    struct call_node *node;
    uint64_t begin, end;
    bool open; /* it had no Leave */
    size_t readings;
    const double *moved; /* how far each of those moved in it */
};

/* Set the fields down to `finish`; it can then serve one thread after another. */
struct call_walk {
    struct call_tree *tree;
    bool grows; /* the tree; otherwise calls that it has no node for are passed over */
    const char *const *names; /* by trace_region.index */
    struct span span;
    void *context;
    /* Optional. Gives the values at a moment, NaN where unknown, and returns how many. */
    size_t (*read)(void *context, uint64_t time, double values[CALL_WALK_READINGS]);
    void (*finish)(void *context, const struct call *call);

    struct call_frame *frames;
    size_t depth, room, too_deep;
    bool was_too_deep;
};

void call_walk_enter(struct call_walk *walk, uint64_t time, const struct trace_region *region);
void call_walk_pop(struct call_walk *walk, uint64_t time, enum trace_ending ending);
void call_walk_free(struct call_walk *walk);
