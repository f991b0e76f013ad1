/* How a job's nodes and ranks compare. */
#include "analysis/summary_builder.h"

#include <stdlib.h>

/* Where each rank has a meter of its own, a node has several totals, and no one mean power. */
static struct node_summary sum_node(const struct summary *summary, struct part *const *parts,
                                    size_t count)
{
    struct node_summary node = {.host = parts[0]->host};
    struct sum sum = {0};
    for (size_t i = 0; i < count; i++) {
        node.ranks += !parts[i]->is_node;
        node.peak_bytes += parts[i]->is_node ? 0 : parts[i]->footprint_bytes;
        sum_add(&sum, &parts[i]->energy);
    }
    struct figures energy = sum_figures(&sum, energy_total(summary));
    node.joules = energy.total;
    node.mean_watts = sum.known == 1 ? energy.rate : NAN;
    node.quality = energy.quality;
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
        struct node_summary node = sum_node(builder->summary, parts, count);
        spread_add(&job->joules, node.joules, node.host);
        *array_push(&job->nodes) = node;
        parts += count;
    }
    if (job->joules.count && job->joules.mean > 0)
        job->imbalance = job->joules.max / job->joules.mean - 1;
}
