/* The walks through one thread's calls that find their costs. */
#pragma once

#include "analysis/call_walk.h"
#include "analysis/sources.h"

/* Serves one walk. Set the fields down to `thread`; the rest starts as zero. */
struct visit {
    const struct summary_builder *builder;
    const struct terms *terms;
    struct trace_progress progress;
    const struct archive *archive;
    const struct region_thread *entry;
    const struct trace_location *thread;
    ARRAY(struct source *) chosen;               /* one for each metric */
    const struct shares *shares[SCOPE_ONCE + 1]; /* of those, by scope */
    struct curve cpu;                            /* the thread's CPU time, if it shares any */
    uint64_t claimed; /* the time up to which it has claimed its shares */
    ARRAY(struct call_node *) batched;
    struct call_walk walk;
};

void visit_free(struct visit *visit);

/* Takes for each metric the narrowest series that covers the thread. */
void visit_choose_among(struct visit *visit, const struct sources *sources);

/* Gives `finish` each call. The chosen sources have their shares by now. */
int visit_walk(struct visit *visit, void (*finish)(void *visit, const struct call *call));

/* Claims the thread's shares of those chosen sources that are not yet divided. */
int visit_claim(struct visit *visit);

/* region_charge.c: adds what the calls took of the chosen sources to their costs and the fits. */
int visit_charge(struct visit *visit);
