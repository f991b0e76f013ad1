/* Whether the runs at hand make up one whole job. */
#pragma once

#include <stdint.h>

#include "base/text.h"

struct roster_entry {
    const char *label; /* how to name it to the user */
    const char *host;
    const char *job;  /* NULL if unknown */
    int64_t rank;     /* negative if it is none */
    int64_t job_size; /* 0 if unknown */
    bool is_node;
    bool needs_node;
};

/* Each names ranks and nodes, or is NULL. */
struct roster_faults {
    char *missing;
    char *repeated;
    char *strangers; /* of another job than the first */
    int64_t job_size;
};

/* Reorders `entries`. */
struct roster_faults roster_check(struct roster_entry *entries, size_t count);
void roster_faults_free(struct roster_faults *faults);
