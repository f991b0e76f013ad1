/* What a log holds besides the runs' values: idle power, and all that a reader must be told. */
#pragma once

#include "campaign/results.h"

/* Zeroed, it has seen nothing. */
struct remarks {
    json_object *first_start, *last_settings, *first_good_run;
    ARRAY(json_object *) idles;
    struct strings changed_keys, notes;
    size_t sessions, left_processes;
    bool nodes_differ, has_invalid_energy;
    double own_cpu_seconds;
};

void remarks_observe(struct remarks *remarks, json_object *entry);

/* Over the idle measurements that had the runs' meter and nodes. */
struct mean remarks_idle_power(const struct remarks *remarks, double confidence);

/* Sets the notes, the machine and the meter of results that are otherwise whole. */
void remarks_conclude(const struct remarks *remarks, struct results *results);

void remarks_free(struct remarks *remarks);
