/*
 * The one way to open what was recorded: a run, a job's folder, a merged archive or another tool's
 * trace. It has the one rule for a job's clocks, and the one for whether a job is whole.
 */
#pragma once

#include "model/job_part.h"
#include "trace/read/reader.h"

struct job_run {
    struct job_part part;
    const char *host;
    const char *anchor;            /* of its archive */
    uint64_t started, ended;       /* on the job's clock */
    uint64_t span_start, span_end; /* of its archive's records, on the archive's clock */
    int64_t wall_offset;           /* from that clock to the wall's */
    int64_t shift;                 /* from that clock to the job's */
};

struct stored_job {
    struct trace *trace; /* of all runs, on the job's clock; NULL after stored_job_list_runs */
    ARRAY(struct job_run) runs; /* as in the trace: by host, the node first and then its ranks */
    bool is_job, is_folder;     /* a rank on its own is neither */
    size_t rank_count, host_count;
    int64_t ranks;           /* that it should have */
    uint64_t started, ended; /* of the ranks: a node's run begins before them, and ends after */
    uint64_t span_start, span_end;
    int64_t wall_offset;
    uint64_t most_definitions; /* of one archive */
    char *alignment; /* how well the nodes' clocks agree, in words; NULL for a single node */

    /* Each names ranks and nodes, or is NULL. */
    char *missing, *repeated;
    char *strangers;           /* of another job than the first */
    struct strings unreadable; /* why, for each archive that is left out */
    struct texts *texts;       /* private */
};

/* `job` is zeroed, and must be freed even if they fail. */
int stored_job_open(struct stored_job *job, const char *path);
/* For merging: lines up the runs in these folders, and opens no trace of them all. */
int stored_job_list_runs(struct stored_job *job, char *const *folders);
void stored_job_free(struct stored_job *job);

/* "rank 3" or "node alpha". The caller frees it. */
char *job_run_name(const struct job_run *run);

/* completeness.c. Fills in `ranks`, `host_count`, `missing`, `repeated` and `strangers`. */
void stored_job_find_faults(struct stored_job *job);
/* Fails for any fault, with its remedy. */
int stored_job_check(const struct stored_job *job, bool allow_missing);
/* Whether it was not recovered, and lost nothing. */
bool run_is_complete(const struct trace_run *run);

/* merge.c. Makes one archive of a job from stored_job_list_runs, in an empty folder. */
int merge_write(const struct stored_job *job, const char *folder, struct trace_progress progress);
/* Copies `size` bytes into a new file. */
int merge_copy_file(const char *from, const char *to, uint64_t size);
