/* Whether a job is all there, and how its nodes and ranks compare. */
#include "analysis/summary_builder.h"

#include <stdlib.h>

#include "job/roster.h"

/* Makes a loss of `names` unless that is NULL. Gives its text, or NULL. */
static const char *report_fault(struct summary_builder *builder, const char *heading,
                                const char *names)
{
    if (!names)
        return NULL;
    const char *text = texts_format(&builder->summary->texts, "%s: %s", heading, names);
    builder_problem(builder, METRIHOST_LOSS, "job", text, NULL);
    return text;
}

void job_check(struct summary_builder *builder)
{
    struct job_summary *job = &builder->summary->job;
    AUTO_FREE struct roster_entry *entries = xcalloc(builder->parts.count, sizeof *entries);
    struct roster_entry *entry = entries;
    array_for_each (part, &builder->parts) {
        job->ranks_found += !part->is_node;
        *entry++ = (struct roster_entry){part->label, part->host,    part->job,       part->rank,
                                         job->ranks,  part->is_node, part->needs_node};
    }
    CLEANUP(roster_faults_free)
    struct roster_faults faults = roster_check(entries, builder->parts.count);
    job->ranks = faults.job_size ?: (int64_t)builder->parts.count;
    builder->shortfall = report_fault(builder, "missing", faults.missing) ?: builder->shortfall;
    const char *twice = report_fault(builder, "there more than once", faults.repeated);
    builder->excess = report_fault(builder, "of another job", faults.strangers) ?: twice;
}

static struct node_summary sum_node(struct part *const *parts, size_t count)
{
    struct node_summary node = {
        .host = parts[0]->host, .joules = NAN, .mean_watts = NAN, .quality = QUALITY_EXACT};
    size_t measured = 0;
    for (size_t i = 0; i < count; i++) {
        const struct figures *energy = &parts[i]->energy;
        node.ranks += !parts[i]->is_node;
        quality_add(&node.quality, &energy->quality);
        if (isnan(energy->total))
            continue;
        node.joules = measured ? node.joules + energy->total : energy->total;
        node.mean_watts = measured++ ? NAN : energy->rate;
    }
    if (node.quality.invalid)
        node.joules = node.mean_watts = NAN;
    return node;
}

void job_finish(struct summary_builder *builder)
{
    struct job_summary *job = &builder->summary->job;
    array_for_each (part, &builder->parts)
        if (!part->is_node)
            spread_add(&job->seconds, part_seconds(builder, part), part->label);
    AUTO_FREE struct part **sorted = parts_by_host(builder);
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
