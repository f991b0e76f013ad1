/* What a log holds besides the runs' values: idle power, and all that a reader must be told. */
#pragma once

#include "campaign/results.h"

struct idle_group {
    ARRAY(json_object *) idles;
    bool has_runs, nodes_differ;
    uint64_t nodes; /* of its good runs */
};

/* Zeroed, it has seen nothing. */
struct remarks {
    json_object *first_start, *last_settings, *first_good_run;
    ARRAY(struct idle_group) groups; /* at the index of their first configuration */
    size_t unplaced_idles;           /* of old logs, which do not say under whose settings */
    struct strings changed_keys, notes;
    size_t sessions;
    bool has_invalid_energy;
    double own_cpu_seconds;
};

void remarks_observe(struct remarks *remarks, const struct plan *plan, json_object *entry);

/* By configuration, over the measurements that had its runs' meter and nodes. Caller frees. */
struct mean *remarks_idle_power(const struct remarks *remarks, const struct plan *plan);

/* Sets the notes, the machine and the meter of results that are otherwise whole. */
void remarks_conclude(const struct remarks *remarks, struct results *results);

void remarks_free(struct remarks *remarks);
