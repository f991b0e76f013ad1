/* The energy of a run or job, from the metrics that are marked as its total and its domains. */
#include "analysis/summary_builder.h"

/* A node whose counters could not be read leaves a hole that no mark on a series shows. */
static const char *find_unmeasured_node(struct summary_builder *builder)
{
    array_for_each (node, &builder->summary->job.nodes)
        if (isnan(node->joules))
            return texts_format(&builder->summary->texts, "node %s has no energy figure",
                                node->host);
    return NULL;
}

/*
 * The stored total jumps when a slow domain is read. Between readings the sum of the domains, each
 * drawn as a line, is nearer the truth.
 */
static void redraw_total(const struct summary *summary, struct timeline *total)
{
    for (size_t i = 0; i < total->count; i++) {
        double watts = 0;
        size_t domains = 0;
        array_for_each (metric, &summary->metrics)
            if (metric->energy == ENERGY_IN_TOTAL) {
                watts += metric->timeline.count ? metric->timeline.buckets[i].mean : NAN;
                domains++;
            }
        if (domains > 1 && !isnan(watts))
            total->buckets[i] = (struct bucket){watts, watts, watts};
    }
}

/* GPUs are read one after another, so the total's samples span more time than any domain's. */
static void add_up_mean_power(const struct energy_summary *energy, struct figures *total)
{
    double watts = 0;
    array_for_each (domain, &energy->domains)
        watts += domain->in_total ? domain->mean_watts : 0;
    if (watts > 0 && !isnan(total->rate))
        total->rate = watts;
}

void energy_finish(struct summary_builder *builder)
{
    struct summary *summary = builder->summary;
    struct energy_summary *energy = &summary->energy;
    struct figures *total = NULL;
    array_for_each (metric, &summary->metrics) {
        struct figures *figures = &metric->figures;
        if (metric->energy == ENERGY_TOTAL) {
            total = figures;
            redraw_total(summary, &metric->timeline);
        } else if (metric->energy != ENERGY_NONE) {
            *array_push(&energy->domains) =
                (struct energy_domain){metric->definition.name, figures->total, figures->rate,
                                       metric->energy == ENERGY_IN_TOTAL, figures->quality};
        }
    }
    if (total && builder->energy_totals == 1)
        add_up_mean_power(energy, total);
    energy->route = summary_fact(summary, FACT_RAPL_ROUTE);
    energy->measured = total || energy->domains.count;
    energy->joules = total ? total->total : NAN;
    energy->valid = !isnan(energy->joules);
    if (total && energy->valid && !total->quality.partial)
        total->quality.partial = find_unmeasured_node(builder);
    energy->quality = total ? total->quality : QUALITY_EXACT;
    if (energy->measured && !energy->valid && !energy->quality.invalid)
        energy->quality.invalid = total ? "its counters have fewer than two readings"
                                        : "none of the measured domains counts towards a total";

    energy->mean_watts = total ? total->rate : NAN;
    energy->delay_product = energy->joules * summary->seconds;
    /* The peaks of several nodes need not coincide. */
    bool has_peak = energy->valid && builder->energy_totals == 1 && !isnan(builder->peak_watts);
    energy->peak_watts = has_peak ? fmax(builder->peak_watts, energy->mean_watts) : NAN;
    energy->peak_seconds = has_peak ? builder->peak_seconds : NAN;
}
