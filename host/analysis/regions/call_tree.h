/* The tree of regions, summed over threads and ranks. Names are pooled, and compared by address. */
#pragma once

#include <string.h>

#include "analysis/regions/fit.h"
#include "analysis/summary_builder.h"
#include "base/hash.h"

/* No more than this lies between two traced calls of a tiny region while it is hot. */
enum { TRICKLE_NS = 20000000 };

struct calls {
    uint64_t count, ns, min_ns, max_ns;
    bool are_continuations; /* of calls that count elsewhere; false in a sum */
};

/* What a region used of one metric. */
struct cost {
    size_t metric;
    double exact; /* read at the boundaries of `exact_calls` calls */
    uint64_t exact_calls;
    double sampled; /* taken from a timeline, for `sampled_calls` calls of `sampled_ns` */
    uint64_t sampled_calls, sampled_ns;
    struct correction correction; /* of `sampled` */
    /* Of a tiny region: its mean rate a nanosecond is their quotient. */
    double rate_sum, rate_weight;
    double extra;     /* reckoned for the calls that are not in the records */
    bool is_known;    /* from the timeline or by reckoning */
    double period_ns; /* of a timeline that is read more rarely than the rest; else 0 */
    double ceded_ns;  /* of `sampled_ns`, what went to threads that used the timeline meanwhile */
    bool lacks_cpu_time; /* of a thread that ceded some */
};

/* One call of a region, or several while all the curves are straight, which are costed as one. */
struct batch {
    uint64_t begin, end;
    uint64_t calls, ns, long_calls_ns;
    struct share shares[SCOPE_ONCE + 1]; /* of the timelines of each scope */
    uint64_t until;                      /* the next point of any curve */
    double weight;                       /* as a sample of the untraced calls */
};

struct call_node {
    struct call_key {
        struct call_node *parent;
        const char *name;
    } key;
    UT_hash_handle hh;
    struct call_node *first_child, *last_child, *sibling;
    struct call_node *recent_child; /* that was last looked up */
    bool has_children;              /* processes, whose work it covers */
    bool is_shown;                  /* it or a region inside it has calls */
    bool in_focus; /* it is the region that was asked for or lies in it, or none was asked for */
    bool is_too_short; /* for some counter to have been estimated */
    uint8_t term;      /* see fit.h; TERM_OUTSIDE if it has none of its own */

    struct calls calls;
    struct calls begun;     /* `calls` without the continuations */
    double overhead_ns;     /* of its own begins and ends */
    uint64_t long_calls_ns; /* in calls of a sampling interval or more */
    ARRAY(struct cost) costs;

    /* Of the thread and the run that are being read. */
    struct calls thread_calls;
    uint64_t last_call;  /* when it began */
    struct batch *batch; /* NULL until it has calls */
    bool in_run;
    uint64_t run_ns;

    struct region_summary *summary; /* NULL at the top. Once it is shown, the summary owns it. */
};

/* Set `focus`; the rest starts as zero. */
struct call_tree {
    struct call_node top;
    struct call_node *nodes; /* the hash table; parents come before their children */
    struct call_node *newest;
    ARRAY(struct call_node *) in_thread, in_run;
    const char *focus; /* the region that was asked for, or NULL */
    uint64_t focus_ns; /* the most that one thread spent in it */
};

void call_tree_free(struct call_tree *tree);

/* NULL if there is none. */
struct call_node *call_tree_find(struct call_tree *tree, struct call_node *parent,
                                 const char *name);
/* Adds the child if there is none. */
struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent,
                                  const char *name);
/* The node after `node`, depth first, or NULL. */
struct call_node *call_tree_next(const struct call_node *node);

/* Counts calls of the thread that is being read. */
void call_tree_count(struct call_tree *tree, struct call_node *node, const struct calls *calls);
void call_tree_end_thread(struct call_tree *tree, const char *label, double pair_ns);
/* `label` is NULL outside a job. */
void call_tree_end_run(struct call_tree *tree, const char *label);

/* NULL if there is none. */
struct cost *call_node_find_cost(const struct call_node *node, size_t metric);
/* Adds it if there is none. It lasts until the next call for this node. */
struct cost *call_node_cost(struct call_node *node, size_t metric);

static inline bool call_node_opens_focus(const struct call_node *node)
{
    return node->in_focus && !node->key.parent->in_focus;
}

/* Whether `name` is a region's own, or its path. */
bool region_is_named(const struct region_summary *region, const char *name);

/*
 * Power stays within a small factor of its mean, so a short call's share of an interval is near
 * the truth. Events can all fall inside the call, or all outside it.
 */
static inline bool region_needs_long_calls(const struct metric_summary *metric)
{
    return strcmp(metric->definition.unit, "J") != 0;
}

/* call_walk.c follows a thread's calls, and finds their nodes in the tree. */

/* Deeper calls count as part of the one at this depth. */
enum { CALL_WALK_DEEPEST = 1024, CALL_WALK_READINGS = 32 };

/* A call that has ended, cut to the span. */
struct call {
    struct call_node *node;
    uint64_t begin, end;
    bool open;      /* it had no Leave */
    bool continues; /* a call that counts elsewhere; known only to a walk that gets attributes */
    size_t readings;
    const double *moved; /* how far each of those moved in it */
};

/* Set the fields down to `finish`; it can then serve one thread after another. */
struct call_walk {
    const struct summary_builder *builder;
    bool grows; /* its tree; otherwise calls that it has no node for are passed over */
    void *context;
    /* Optional. Gives the values at a moment, NaN where unknown, and returns how many. */
    size_t (*read)(void *context, uint64_t time, double values[CALL_WALK_READINGS]);
    void (*finish)(void *context, const struct call *call);

    struct call_frame *frames; /* the caller frees them */
    size_t depth, room, too_deep;
    bool was_too_deep;
};

/* These fit a trace_visitor, and cannot fail. */
int call_walk_enter(void *walk, const struct trace_boundary *boundary);
int call_walk_leave(void *walk, const struct trace_boundary *boundary);

/* Reads a thread once more, and gives `finish` each call that the tree has a node for. */
int call_walk_thread(const struct summary_builder *builder, const struct trace_location *thread,
                     void (*finish)(void *context, const struct call *call), void *context,
                     struct trace_progress progress);
