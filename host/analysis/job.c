/* How a job's nodes and ranks compare. */
#include "analysis/summary_builder.h"

#include <stdlib.h>

static struct node_summary sum_node(struct part *const *parts, size_t count)
{
    struct node_summary node = {
        .host = parts[0]->host, .joules = NAN, .mean_watts = NAN, .quality = QUALITY_EXACT};
    size_t measured = 0;
    for (size_t i = 0; i < count; i++) {
        const struct figures *energy = &parts[i]->energy;
        node.ranks += !parts[i]->is_node;
        node.peak_bytes += parts[i]->is_node ? 0 : parts[i]->footprint_bytes;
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
