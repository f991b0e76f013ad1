#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/fail.h"
#include "job/merge.h"
#include "job/roster.h"
#include "model/facts.h"

static int add_part(struct merge_plan *plan, const char *path)
{
    CLEANUP(trace_close) struct trace *trace = NULL;
    int error = trace_open(path, &trace);
    if (error)
        return error;
    const struct trace_run *run = trace->runs.items[0];
    if (!trace_is_ours(trace))
        return fail(EINVAL, "%s is another tool's trace; only runs of metrihost are merged", path);
    if (trace_run_is_merged(run))
        return fail(EINVAL, "%s is merged already; give the folders that it was made of", path);

    const char *job = facts_text(&run->facts, FACT_JOB_ID);
    int64_t rank = facts_number(&run->facts, FACT_JOB_RANK, -1);
    /* A run that no launcher started may hold per-host metrics, so it stands for its node. */
    *array_push(&plan->parts) = (struct merge_part){
        .anchor = xstrdup(trace->path),
        .name = rank < 0 ? xasprintf("node %s", run->host) : xasprintf("rank %" PRId64, rank),
        .host = xstrdup(run->host),
        .job = job ? xstrdup(job) : NULL,
        .rank = rank,
        .job_size = facts_number(&run->facts, FACT_JOB_RANKS, 0),
        .is_node = rank < 0,
        .needs_node = facts_number(&run->facts, FACT_JOB_NODE_RECORDED, 0),
        .start = trace->start,
        .end = trace->end,
        .wall_offset = trace->wall_offset,
        .clock_error_ns = facts_number(&run->facts, FACT_JOB_CLOCK_ERROR_NS, -1),
    };
    plan->rank_count += rank >= 0;
    plan->most_definitions = MAX(plan->most_definitions, trace->definitions);
    return 0;
}

static int check_whole(struct merge_plan *plan, bool allow_missing)
{
    AUTO_FREE struct roster_entry *entries = xcalloc(plan->parts.count, sizeof *entries);
    for (size_t i = 0; i < plan->parts.count; i++) {
        const struct merge_part *part = &plan->parts.items[i];
        entries[i] =
            (struct roster_entry){part->anchor,   part->host,    part->job,       part->rank,
                                  part->job_size, part->is_node, part->needs_node};
    }
    CLEANUP(roster_faults_free)
    struct roster_faults faults = roster_check(entries, plan->parts.count);
    if (faults.strangers)
        return fail(EINVAL, "of another job: %s; merge one job at a time", faults.strangers);
    if (faults.repeated && !plan->rank_count)
        return fail(EINVAL,
                    "these runs are no parallel job, and several are of %s; merge takes one job's "
                    "ranks and nodes, or one run from each node",
                    faults.repeated);
    if (faults.repeated)
        return fail(EINVAL, "given more than once: %s; give each folder once", faults.repeated);
    if (faults.missing && !allow_missing)
        return fail(ENOENT, "missing: %s; add their folders, or merge what there is with --partial",
                    faults.missing);
    plan->missing = faults.missing ? xstrdup(faults.missing) : NULL;
    return 0;
}

static int by_host_then_rank(const void *left, const void *right)
{
    const struct merge_part *a = left, *b = right;
    int order = strverscmp(a->host, b->host);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

static void describe_alignment(struct merge_plan *plan)
{
    int64_t worst = 0;
    const char *unsynchronised = NULL;
    array_for_each (part, &plan->parts) {
        worst = MAX(worst, part->clock_error_ns);
        unsynchronised = part->clock_error_ns < 0 ? part->host : unsynchronised;
    }
    if (plan->host_count < 2)
        return;
    plan->alignment =
        unsynchronised
            ? xasprintf(
                  "nodes are lined up by their wall clocks, with an unknown error: that of %s "
                  "is not synchronised by NTP. Totals do not depend on it",
                  unsynchronised)
            : xasprintf(
                  "nodes are lined up by their wall clocks, to within %.3g ms by NTP's bounds",
                  2 * (double)worst / NS_PER_MS);
}

/* The result's clock is that of the node that has run the longest, so no offset is negative. */
static void align(struct merge_plan *plan)
{
    /* Runs of one node share a clock; more than this between their readings of it is no jitter. */
    const int64_t same_clock_ns = NS_PER_S;
    qsort(plan->parts.items, plan->parts.count, sizeof *plan->parts.items, by_host_then_rank);
    int64_t reference = INT64_MAX;
    const struct merge_part *first_of_host = NULL;
    array_for_each (part, &plan->parts) {
        if (!first_of_host || strcmp(first_of_host->host, part->host) != 0) {
            first_of_host = part;
            plan->host_count++;
        }
        if (llabs(part->wall_offset - first_of_host->wall_offset) < same_clock_ns)
            part->wall_offset = first_of_host->wall_offset;
        reference = MIN(reference, part->wall_offset);
    }
    plan->start = UINT64_MAX;
    array_for_each (part, &plan->parts) {
        part->clock_offset = part->wall_offset - reference;
        plan->start = MIN(plan->start, part->start + (uint64_t)part->clock_offset);
        plan->end = MAX(plan->end, part->end + (uint64_t)part->clock_offset);
    }
    plan->wall_start = plan->start + (uint64_t)reference;
    describe_alignment(plan);
}

int merge_plan_make(struct merge_plan *plan, char *const *inputs, bool allow_missing)
{
    *plan = (struct merge_plan){0};
    CLEANUP(strings_free) struct strings paths = {0};
    for (; *inputs; inputs++)
        trace_list(*inputs, &paths);
    int error = 0;
    array_for_each (path, &paths)
        error = error ? error : add_part(plan, *path);
    if (!error)
        error = check_whole(plan, allow_missing);
    if (!error)
        align(plan);
    return error;
}

void merge_plan_free(struct merge_plan *plan)
{
    array_for_each (part, &plan->parts) {
        free(part->anchor);
        free(part->name);
        free(part->host);
        free(part->job);
    }
    free(plan->parts.items);
    free(plan->missing);
    free(plan->alignment);
}
