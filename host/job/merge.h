/*
 * Makes one archive of a job's runs. Event files are copied as they are: each location gets mapping
 * tables for the unified definitions, and a clock offset.
 */
#pragma once

#include "trace/read/reader.h"

struct merge_part {
    char *anchor;
    char *name; /* of its group in the result */
    char *host;
    char *job; /* NULL if unknown */
    int64_t rank, job_size;
    bool is_node, needs_node;
    uint64_t start, end;    /* on its own clock */
    int64_t wall_offset;    /* from its own clock to the wall's */
    int64_t clock_error_ns; /* NTP's bound for its wall clock; negative if there is none */
    int64_t clock_offset;   /* from its own clock to the result's */
};

struct merge_plan {
    ARRAY(struct merge_part) parts;
    size_t rank_count, host_count;
    uint64_t start, end, wall_start;
    uint64_t most_definitions; /* of one part */
    char *missing;             /* NULL if the job is whole */
    char *alignment;    /* how well the nodes' clocks agree, in words; NULL for a single node */
    bool links_records; /* for the caller to set: symbolic links stand in for the copies */
};

/* `inputs` are folders of jobs or runs. Fails if a rank or node is missing or repeated. */
int merge_plan_make(struct merge_plan *plan, char *const *inputs, bool allow_missing);
void merge_plan_free(struct merge_plan *plan);

/* Into an empty folder. */
int merge_write(const struct merge_plan *plan, const char *folder, struct trace_progress progress);
