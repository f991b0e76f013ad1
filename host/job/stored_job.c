#include "job/stored_job.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/fail.h"

char *job_run_name(const struct job_run *run)
{
    if (run->part.rank < 0)
        return xasprintf("node %s", run->host);
    return xasprintf("rank %" PRId64, run->part.rank);
}

static void add_runs(struct stored_job *job, const struct trace *trace)
{
    array_for_each (run, &trace->runs) {
        struct job_run *added = array_push(&job->runs);
        *added = (struct job_run){
            .part = job_part_decode(&(*run)->facts),
            .host = texts_keep(&job->texts, (*run)->host),
            .anchor = texts_keep(&job->texts, trace->path),
            .started = (*run)->started,
            .ended = (*run)->ended,
            .span_start = trace->start,
            .span_end = trace->end,
            .wall_offset = trace->wall_offset,
        };
        added->part.job_id = texts_keep(&job->texts, added->part.job_id);
        added->part.launcher = texts_keep(&job->texts, added->part.launcher);
        job->rank_count += added->part.rank >= 0;
    }
    job->most_definitions = MAX(job->most_definitions, trace->definitions);
}

static bool is_merged(const struct trace *trace)
{
    return trace->runs.count > 1 || trace_run_is_merged(trace->runs.items[0]);
}

static int add_archive(struct stored_job *job, const char *path)
{
    CLEANUP(trace_close) struct trace *trace = NULL;
    int error = trace_open(path, &trace);
    if (error)
        return error;
    if (!trace_is_ours(trace))
        return fail(EINVAL,
                    "%s is another tool's trace; only runs of metrihost are merged. For Score-P's, "
                    "use --scorep",
                    path);
    if (is_merged(trace))
        return fail(EINVAL, "%s is merged already; give the folders that it was made of", path);
    add_runs(job, trace);
    return 0;
}

static int by_host_then_rank(const void *left, const void *right)
{
    const struct job_run *a = left, *b = right;
    int order = strverscmp(a->host, b->host);
    return order ? order : COMPARE(a->part.rank, b->part.rank);
}

/* The job's clock is that of the node that has been up the longest, so no shift is negative. */
static void align_clocks(struct stored_job *job)
{
    /* Runs of one node share a clock; more than this between their readings of it is no jitter. */
    const int64_t same_clock_ns = NS_PER_S;
    const struct job_run *first_of_host = NULL;
    job->wall_offset = INT64_MAX;
    array_for_each (run, &job->runs) {
        if (!first_of_host || strcmp(first_of_host->host, run->host) != 0)
            first_of_host = run;
        if (llabs(run->wall_offset - first_of_host->wall_offset) < same_clock_ns)
            run->wall_offset = first_of_host->wall_offset;
        job->wall_offset = MIN(job->wall_offset, run->wall_offset);
    }
    job->span_start = UINT64_MAX;
    array_for_each (run, &job->runs) {
        uint64_t shift = (uint64_t)run->wall_offset - (uint64_t)job->wall_offset;
        run->shift = (int64_t)shift;
        run->started += shift;
        run->ended += shift;
        job->span_start = MIN(job->span_start, run->span_start + shift);
        job->span_end = MAX(job->span_end, run->span_end + shift);
    }
}

static char *describe_alignment(const struct stored_job *job)
{
    int64_t worst = 0;
    const char *unsynchronised = NULL;
    array_for_each (run, &job->runs) {
        worst = MAX(worst, run->part.clock_error_ns);
        if (run->part.clock_error_ns < 0)
            unsynchronised = run->host;
    }
    if (unsynchronised)
        return xasprintf("nodes are lined up by their wall clocks, with an unknown error: that of "
                         "%s is not synchronised by NTP. Totals do not depend on it",
                         unsynchronised);
    return xasprintf("nodes are lined up by their wall clocks, to within %.3g ms by NTP's bounds",
                     2 * (double)worst / NS_PER_MS);
}

static void find_extent(struct stored_job *job)
{
    bool only_nodes = true;
    array_for_each (run, &job->runs)
        only_nodes &= run->part.is_node;
    job->started = UINT64_MAX;
    array_for_each (run, &job->runs) {
        if (run->part.is_node && !only_nodes)
            continue;
        job->started = MIN(job->started, run->started);
        job->ended = MAX(job->ended, run->ended);
    }
    job->ended = MAX(job->ended, job->started);
}

/* This sees only the runs, so a job's folder and its merged archive come out the same. */
static void sum_up(struct stored_job *job)
{
    find_extent(job);
    if (!job->is_job)
        return;
    stored_job_find_faults(job);
    if (job->host_count > 1)
        job->alignment = describe_alignment(job);
}

static int list_runs(struct stored_job *job, const struct strings *archives)
{
    job->is_job = job->is_folder = true;
    int error = 0;
    array_for_each (path, archives) {
        error = add_archive(job, *path);
        /* A job that still runs, or is of a newer format, is not damaged. */
        if (error == -EBUSY || error == -ENOTSUP)
            return error;
        if (error)
            strings_add(&job->unreadable, fail_message());
    }
    if (job->runs.count == 0)
        return error;
    array_sort(&job->runs, by_host_then_rank);
    align_clocks(job);
    sum_up(job);
    return 0;
}

int stored_job_list_runs(struct stored_job *job, char *const *folders)
{
    CLEANUP(strings_free) struct strings archives = {0};
    for (; *folders; folders++)
        trace_list(*folders, &archives);
    return list_runs(job, &archives);
}

static int open_folder(struct stored_job *job, const struct strings *archives)
{
    int error = list_runs(job, archives);
    if (error)
        return error;
    AUTO_FREE struct trace_source *sources = xcalloc(job->runs.count, sizeof *sources);
    for (size_t i = 0; i < job->runs.count; i++) {
        sources[i].path = job->runs.items[i].anchor;
        sources[i].shift = (uint64_t)job->runs.items[i].shift;
    }
    error = trace_open_joined(sources, job->runs.count, &job->trace);
    if (error)
        return error;
    job->trace->start = job->span_start;
    job->trace->end = job->span_end;
    job->trace->wall_offset = job->wall_offset;
    return 0;
}

int stored_job_open(struct stored_job *job, const char *path)
{
    CLEANUP(strings_free) struct strings archives = {0};
    if (trace_list(path, &archives))
        return open_folder(job, &archives);
    int error = trace_open(path, &job->trace);
    if (error)
        return error;
    job->is_job = is_merged(job->trace);
    add_runs(job, job->trace);
    sum_up(job);
    return 0;
}

void stored_job_free(struct stored_job *job)
{
    trace_close(&job->trace);
    free(job->runs.items);
    free(job->alignment);
    free(job->missing);
    free(job->repeated);
    free(job->strangers);
    strings_free(&job->unreadable);
    texts_free(&job->texts);
}
