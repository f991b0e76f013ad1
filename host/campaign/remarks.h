/* What a log holds besides the runs' values: idle power, and all that a reader must be told. */
#pragma once

#include "campaign/results.h"

/* Its texts belong to the results. */
struct remarks {
    struct results *results;
    struct idle_group *groups; /* at the index of their first configuration */
    size_t unplaced_idles;     /* of old logs, which do not say under whose settings */
    struct facts settings;     /* of the machine, when it was last logged */
    struct strings changed_keys, notes;
    size_t sessions, good_runs;
    struct sitting sitting; /* that the last start began, until it has a run */
    size_t busy_runs;
    double busy_cpu_seconds; /* of other processes, in those */
    const char *no_energy;
    bool has_invalid_energy;
};

struct remarks remarks_new(struct results *results);
void remarks_free(struct remarks *remarks);

/* Also sets the machine, the meter and the recorder's CPU time in the results. */
void remarks_observe(struct remarks *remarks, const struct log_entry *entry);
/* Gives each row its idle power, over the measurements that had its runs' meter and nodes. */
void remarks_set_idle_power(const struct remarks *remarks);
/* Sets the notes of results that are otherwise whole. */
void remarks_conclude(const struct remarks *remarks);
