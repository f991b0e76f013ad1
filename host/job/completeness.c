/* Whether the runs at hand make up one whole job. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/stored_json.h"
#include "common/fail.h"
#include "job/stored_job.h"
#include "model/conditions.h"
#include "model/problem.h"

enum { MOST_NAMED = 32 };

/* Ranks or nodes, named up to a number that can still be read. */
struct name_list {
    struct strings names;
    size_t unnamed;
};

static void list_add(struct name_list *list, const char *name)
{
    if (list->names.count < MOST_NAMED)
        strings_add(&list->names, name);
    else
        list->unnamed++;
}

static void list_add_ranks(struct name_list *list, int64_t first, int64_t last)
{
    if (first > last)
        return;
    AUTO_FREE char *name = first == last ? xasprintf("rank %" PRId64, first)
                                         : xasprintf("ranks %" PRId64 " to %" PRId64, first, last);
    list_add(list, name);
}

static char *list_into_text(struct name_list *list)
{
    if (!list->names.count)
        return NULL;
    AUTO_FREE char *names = strings_join(&list->names, ", ");
    strings_free(&list->names);
    return list->unnamed ? xasprintf("%s and %zu more", names, list->unnamed) : xstrdup(names);
}

static int by_rank(const void *left, const void *right)
{
    const struct job_run *a = left, *b = right;
    return COMPARE(a->part.rank, b->part.rank);
}

static int by_host(const void *left, const void *right)
{
    const struct job_run *a = left, *b = right;
    return strverscmp(a->host, b->host);
}

struct job_faults {
    struct name_list missing, repeated, strangers;
};

static void check_ranks(struct stored_job *job, const struct job_run *runs,
                        struct job_faults *faults)
{
    const char *job_id = NULL;
    int64_t next = 0;
    for (const struct job_run *run = runs; run < runs + job->runs.count; run++) {
        const struct job_part *part = &run->part;
        job->ranks = MAX(job->ranks, part->ranks);
        if (!job_id)
            job_id = part->job_id;
        if (part->job_id && strcmp(part->job_id, job_id) != 0) {
            AUTO_FREE char *name = job_run_name(run);
            list_add(&faults->strangers, name);
        }
        if (part->rank < 0 || part->rank == INT64_MAX)
            continue;
        if (part->rank < next)
            list_add_ranks(&faults->repeated, part->rank, part->rank);
        list_add_ranks(&faults->missing, next, part->rank - 1);
        next = part->rank + 1;
    }
    list_add_ranks(&faults->missing, next, job->ranks - 1);
    job->ranks = MAX(job->ranks, next);
}

/* A run that no launcher started may hold per-host metrics, so it stands for its node. */
static void check_nodes(struct stored_job *job, const struct job_run *runs,
                        struct job_faults *faults)
{
    for (size_t first = 0, end = 0; first < job->runs.count; first = end) {
        size_t recorded = 0;
        bool needed = false;
        for (; end < job->runs.count && by_host(&runs[first], &runs[end]) == 0; end++) {
            recorded += runs[end].part.rank < 0;
            needed |= runs[end].part.needs_node;
        }
        job->host_count++;
        AUTO_FREE char *name = xasprintf("node %s", runs[first].host);
        if (recorded > 1 || (needed && !recorded))
            list_add(recorded ? &faults->repeated : &faults->missing, name);
    }
}

void stored_job_find_faults(struct stored_job *job)
{
    AUTO_FREE struct job_run *runs = xcalloc(job->runs.count, sizeof *runs);
    memcpy(runs, job->runs.items, job->runs.count * sizeof *runs);
    struct job_faults faults = {0};
    qsort(runs, job->runs.count, sizeof *runs, by_rank);
    check_ranks(job, runs, &faults);
    qsort(runs, job->runs.count, sizeof *runs, by_host);
    check_nodes(job, runs, &faults);
    job->missing = list_into_text(&faults.missing);
    job->repeated = list_into_text(&faults.repeated);
    job->strangers = list_into_text(&faults.strangers);
}

int stored_job_check(const struct stored_job *job, bool allow_missing)
{
    if (job->unreadable.count)
        return fail(EINVAL, "%s", job->unreadable.items[0]);
    if (job->strangers)
        return fail(EINVAL, "of another job: %s; merge one job at a time", job->strangers);
    if (job->repeated && !job->rank_count)
        return fail(EINVAL,
                    "these runs are no parallel job, and several are of %s; merge takes one job's "
                    "ranks and nodes, or one run from each node",
                    job->repeated);
    if (job->repeated)
        return fail(EINVAL, "given more than once: %s; give each folder once", job->repeated);
    if (job->missing && !allow_missing)
        return fail(ENOENT, "missing: %s; add their folders, or merge what there is with --partial",
                    job->missing);
    return 0;
}

bool run_is_complete(const struct trace_run *run)
{
    bool complete = facts_number(&run->facts, FACT_RECOVERED, 0) != 1 &&
                    !facts_text(&run->facts, FACT_SNAPSHOT);
    array_for_each (fact, &run->facts) {
        if (strcmp(fact->key, FACT_PROBLEM) != 0)
            continue;
        CLEANUP(stored_json_free) struct json_object *problem = stored_json_parse(fact->value);
        complete &= problem_decode(problem, fact->value).severity != METRIHOST_LOSS;
    }
    return complete;
}
