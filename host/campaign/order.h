/* The order of runs: each block has every configuration once, shuffled by the plan's seed. */
#pragma once

#include "campaign/plan.h"

struct order {
    const struct plan *plan;
    size_t block; /* that `shuffled` is for */
    size_t *shuffled;
};

struct order order_new(const struct plan *plan);
void order_free(struct order *order);

/* The configuration of a run. Both count from 0. */
size_t order_configuration(struct order *order, size_t run);

/* Whether idle power and the machine's state are taken again before this run. */
bool order_pauses_before(const struct plan *plan, size_t run);
