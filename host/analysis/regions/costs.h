/* What the steps that find the costs of regions share. See docs/design-region-costs.md. */
#pragma once

#include "analysis/regions/call_tree.h"

/* A counter that regions take their costs from. */
struct cost_curve {
    struct curve curve;
    size_t metric; /* of the summary */
    const struct cost_curves *among;
    bool is_sum;           /* of its domains' curves: see energy_part */
    struct shares *shares; /* NULL unless several threads may use it */
    struct fit *fit;       /* NULL until a region has used it */
};

/* Set `scope` and `wanted`; the rest starts as zero. */
struct cost_curves {
    enum scope scope;   /* of the threads that can share them: one, a run's or a host's */
    const bool *wanted; /* by metric */
    struct cost_curve *items;
    size_t count;
    ARRAY(struct shares *) shares; /* one for each set of threads that has curves in common */
    bool is_divided;               /* among the threads that use them */
};

void cost_curves_list(struct cost_curves *curves, const struct summary_builder *builder,
                      const struct trace_location *location);
int cost_curves_read(struct cost_curves *curves, struct trace *trace);
/* Readies them for the claims of threads, which have about so many records. */
void cost_curves_share(struct cost_curves *curves, uint64_t records);
/* After the claims, if there were any. */
void cost_curves_divide(struct cost_curves *curves);
void cost_curves_free(struct cost_curves *curves);

/* One walk through a thread's calls. Set the fields down to `thread`; the rest starts as zero. */
struct cost_walk {
    const struct summary_builder *builder;
    const struct terms *terms;
    struct trace_progress progress;
    bool has_children; /* its regions cover its child processes */
    const struct trace_location *thread;
    ARRAY(struct cost_curve *) chosen;           /* one for each metric */
    const struct shares *shares[SCOPE_ONCE + 1]; /* of those, by scope */
    struct curve cpu;                            /* the thread's CPU time, if it shares any */
    uint64_t claimed; /* the time up to which it has claimed its shares */
    ARRAY(struct call_node *) batched;
};

void cost_walk_free(struct cost_walk *walk);

/* Takes for each metric the narrowest series that covers the thread. */
void cost_walk_choose_among(struct cost_walk *walk, const struct cost_curves *curves);

/* Gives `finish` each call. The chosen curves have their shares by now. */
int cost_walk_calls(struct cost_walk *walk, void (*finish)(void *walk, const struct call *call));

/* Claims the thread's shares of those chosen curves that are not yet divided. */
int cost_walk_claim(struct cost_walk *walk);

/* charge.c: adds what the calls took of the chosen curves to their costs and the fits. */
int cost_walk_charge(struct cost_walk *walk);

/* terms.c: which regions get a rate of their own in a fit, and how that corrects the others. */

/* Takes those with the most time, and sets each one's `term`. */
struct terms terms_choose(struct call_tree *tree);

/* Once the costs of those regions have their corrections: corrects what all regions sampled. */
void terms_apply_corrections(struct call_tree *tree);
