/* Whether a job is all there, and how its nodes and ranks compare. */
#include "analysis/digest.h"

#include <stdlib.h>

#include "job/roster.h"

/* Makes a loss of `names` unless that is NULL. Gives its text, or NULL. */
static const char *report_fault(struct digest *digest, const char *heading, const char *names)
{
    if (!names)
        return NULL;
    const char *text = texts_format(&digest->summary->texts, "%s: %s", heading, names);
    digest_problem(digest, "loss", "job", text, NULL);
    return text;
}

void job_check(struct digest *digest)
{
    struct job_summary *job = &digest->summary->job;
    AUTO_FREE struct roster_entry *entries = xcalloc(digest->parts.count, sizeof *entries);
    struct roster_entry *entry = entries;
    array_for_each (part, &digest->parts) {
        job->ranks_found += !part->is_node;
        *entry++ = (struct roster_entry){part->label, part->host,    part->job,       part->rank,
                                         job->ranks,  part->is_node, part->needs_node};
    }
    CLEANUP(roster_faults_free)
    struct roster_faults faults = roster_check(entries, digest->parts.count);
    job->ranks = faults.job_size ?: (int64_t)digest->parts.count;
    digest->shortfall = report_fault(digest, "missing", faults.missing) ?: digest->shortfall;
    const char *twice = report_fault(digest, "there more than once", faults.repeated);
    digest->excess = report_fault(digest, "of another job", faults.strangers) ?: twice;
}

static struct node_summary sum_node(struct part *const *parts, size_t count)
{
    struct node_summary node = {
        .host = parts[0]->host, .joules = NAN, .mean_watts = NAN, .marks = NO_MARKS};
    size_t measured = 0;
    for (size_t i = 0; i < count; i++) {
        const struct figures *energy = &parts[i]->energy;
        node.ranks += !parts[i]->is_node;
        marks_add(&node.marks, &energy->marks);
        if (isnan(energy->total))
            continue;
        node.joules = measured ? node.joules + energy->total : energy->total;
        node.mean_watts = measured++ ? NAN : energy->rate;
    }
    if (node.marks.invalid)
        node.joules = node.mean_watts = NAN;
    return node;
}

void job_finish(struct digest *digest)
{
    struct job_summary *job = &digest->summary->job;
    array_for_each (part, &digest->parts)
        if (!part->is_node)
            spread_add(&job->seconds, part_seconds(digest, part), part->label);
    AUTO_FREE struct part **sorted = parts_by_host(digest);
    for (struct part **parts = sorted; *parts;) {
        size_t count = parts_on_first_host(parts);
        struct node_summary node = sum_node(parts, count);
        spread_add(&job->joules, node.joules, node.host);
        *array_push(&job->nodes) = node;
        parts += count;
    }
    if (job->joules.count && job->joules.mean > 0)
        job->imbalance = job->joules.max / job->joules.mean - 1;
}
