/* Adds up the metrics of all runs, and compares the runs of a job. */
#include "analysis/measure.h"

static void add_to_spreads(struct summary_builder *builder, struct part *part,
                           const struct sum *sums)
{
    struct metric_summary *metrics = builder->summary->metrics.items;
    AUTO_FREE struct figures *figures = derive_blank_figures(builder);
    for (size_t i = 0; i < builder->measured; i++) {
        figures[i] = sum_figures(&sums[i], &metrics[i]);
        if (metrics[i].energy == ENERGY_TOTAL)
            part->energy = sums[i];
    }
    derive_figures(builder, figures, part_seconds(builder, part));
    for (size_t i = 0; i < builder->summary->metrics.count; i++)
        spread_add(&metrics[i].spread, figures_value(&figures[i], &metrics[i]), part->label);
}

void totals_add_run(struct summary_builder *builder, struct part *part, struct sum *sums)
{
    energy_mark_early_ends(builder, part, sums);
    ranks_take_totals(builder->summary, part, sums);
    if (builder->is_job)
        add_to_spreads(builder, part, sums);
    for (size_t i = 0; i < builder->measured; i++) {
        sum_add(&builder->running[i].sum, &sums[i]);
        sums[i] = (struct sum){0};
    }
}

static void finish_metric(struct summary_builder *builder, struct running_metric *running,
                          struct metric_summary *metric)
{
    struct quality *quality = &running->sum.quality;
    if (builder->shortfall)
        quality->partial = builder->shortfall;
    if (builder->excess)
        quality->invalid = builder->excess;
    /* The rate is the run's, also where the threads that count lived for a part of it. */
    if (metric->scope < SCOPE_RUN && !quality->partial && !builder->summary->foreign) {
        running->sum.first = builder->span.from;
        running->sum.last = builder->span.to;
    }
    metric->figures = sum_figures(&running->sum, metric);
    if (quality->invalid || running->sum.known == 0)
        return;
    metric->timeline = grid_finish(running->grid, metric->kind == METRIC_GAUGE);
    running->grid = NULL;
    if (metric->definition.is_peak)
        timeline_keep_highest(&metric->timeline);
}

void totals_finish(struct summary_builder *builder)
{
    for (size_t i = 0; i < builder->measured; i++)
        finish_metric(builder, &builder->running[i], &builder->summary->metrics.items[i]);
}

/* Where each rank has a meter of its own, a node has several totals, and no one mean power. */
static struct node_summary sum_node(const struct summary *summary, const struct part_list *host)
{
    struct node_summary node = {.host = host->items[0]->host};
    struct sum sum = {0};
    array_for_each (part, host) {
        node.ranks += !(*part)->is_node;
        node.peak_bytes += (*part)->is_node ? 0 : (*part)->footprint_bytes;
        sum_add(&sum, &(*part)->energy);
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
    array_for_each (host, &builder->hosts) {
        struct node_summary node = sum_node(builder->summary, host);
        spread_add(&job->joules, node.joules, node.host);
        *array_push(&job->nodes) = node;
    }
    if (job->joules.count && job->joules.mean > 0)
        job->imbalance = job->joules.max / job->joules.mean - 1;
}
