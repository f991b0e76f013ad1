/*
 * The energy of a run or job. The stored total is exact from end to end, but it jumps whenever a
 * slow domain is read. So a window, the timeline and the mean power come from sum_domains.
 */
#include "analysis/measure.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/plugin.h"
#include "common/records.h"

/* How many of a counter's steps an average must hold, to be off by a tenth at most. */
enum { STEPS_IN_A_PEAK = 10 };

/* `values` has one for each measured metric. The sum is NaN if that of any domain is. */
static double sum_domains(const struct summary_builder *builder, const double *values)
{
    double sum = 0;
    for (size_t i = 0; i < builder->measured; i++)
        if (builder->summary->metrics.items[i].energy == ENERGY_IN_TOTAL)
            sum += values[i];
    return sum;
}

void energy_cut_total(const struct summary_builder *builder, struct sum *sums)
{
    AUTO_FREE double *joules = xcalloc(builder->measured, sizeof *joules);
    struct sum *total = NULL;
    const char *estimate = NULL;
    size_t domains = 0;
    for (size_t i = 0; i < builder->measured; i++) {
        enum energy_role role = builder->summary->metrics.items[i].energy;
        joules[i] = sums[i].known < sums[i].series ? NAN : (double)sums[i].total;
        domains += role == ENERGY_IN_TOTAL && sums[i].known;
        if (role == ENERGY_IN_TOTAL && !estimate)
            estimate = sums[i].quality.estimate;
        if (role == ENERGY_TOTAL)
            total = &sums[i];
    }
    double sum = sum_domains(builder, joules);
    if (!total || !total->known || domains == 0 || isnan(sum))
        return;
    total->total = sum;
    total->fractional = true;
    if (!total->quality.estimate)
        total->quality.estimate = estimate;
}

/* GPUs are read one after another, so the total's samples also span more time than any domain's. */
static void set_power(const struct summary_builder *builder, struct metric_summary *total,
                      size_t domains)
{
    const struct metric_summary *metrics = builder->summary->metrics.items;
    AUTO_FREE double *watts = xcalloc(builder->measured, sizeof *watts);
    for (size_t bucket = 0; bucket < total->timeline.count && domains > 1; bucket++) {
        for (size_t i = 0; i < builder->measured; i++)
            watts[i] = metrics[i].timeline.count ? metrics[i].timeline.buckets[bucket].mean : NAN;
        double sum = sum_domains(builder, watts);
        if (!isnan(sum))
            total->timeline.buckets[bucket] = (struct bucket){sum, sum, sum};
    }
    for (size_t i = 0; i < builder->measured; i++)
        watts[i] = metrics[i].figures.rate;
    double mean = sum_domains(builder, watts);
    if (builder->energy_totals == 1 && mean > 0 && !isnan(total->figures.rate))
        total->figures.rate = mean;
}

/* Ranks never end at the same moment, so a gap within 1% of the run, or within 0.1 s, is let pass.
 */
void energy_mark_early_ends(const struct summary_builder *builder, const struct part *part,
                            struct sum *sums)
{
    uint64_t slack = MAX((builder->span.to - builder->span.from) / 100, 100 * NS_PER_MS);
    for (size_t i = 0; i < builder->measured && !builder->summary->foreign; i++) {
        const struct metric_summary *metric = &builder->summary->metrics.items[i];
        if (!sums[i].known || metric->scope >= SCOPE_RUN ||
            !plugin_unit_is_energy(metric->definition.unit) ||
            strcmp(metric->plugin, OWN_METRIC_SOURCE) == 0)
            continue;
        array_for_each (other, &builder->parts)
            if (!other->is_node && other->host == part->host &&
                MIN(other->ended, builder->span.to) > sums[i].last + slack)
                quality_mark(
                    &sums[i].quality, METRIHOST_MARK_PARTIAL,
                    "the one thread that read it on its node stopped before the run ended");
    }
}

void run_power_add(struct run_power *run, const struct trace_series *series,
                   const struct power *power)
{
    if (series->energy == ENERGY_TOTAL)
        run->total = *power;
    if (series->energy != ENERGY_IN_TOTAL)
        return;
    *array_push(&run->domains) = *power;
    /* Unless its plugin knows better, a counter may advance no more often than it is read. */
    double step = series->update_ns ? (double)series->update_ns / NS_PER_S : power_step(power);
    run->coarsest = fmax(run->coarsest, step);
}

/*
 * The total has a sample wherever a domain has. A domain that moves less often than that, because
 * it is slow or seldom read, puts its steps into the total.
 */
void run_power_finish(struct run_power *run, struct summary_builder *builder)
{
    if (run->total.readings) {
        *array_push(&run->domains) = run->total;
        array_for_each (domain, &run->domains) {
            builder->energy_step = fmax(builder->energy_step, power_step(domain));
            if ((double)domain->moves < 0.9 * (double)(run->total.readings - 1))
                run->coarsest = fmax(run->coarsest, power_step(domain));
        }
        builder->peak_watts =
            power_peak(&run->total, STEPS_IN_A_PEAK * run->coarsest, &builder->peak_seconds);
        builder->energy_totals++;
    }
    free(run->domains.items);
    *run = (struct run_power){0};
}

/* A node whose counters could not be read leaves a hole that no mark on a series shows. */
static const char *find_unmeasured_node(struct summary_builder *builder)
{
    array_for_each (node, &builder->summary->job.nodes)
        if (isnan(node->joules))
            return texts_format(&builder->summary->texts, "node %s has no energy figure",
                                node->host);
    return NULL;
}

void energy_finish(struct summary_builder *builder)
{
    struct summary *summary = builder->summary;
    struct energy_summary *energy = &summary->energy;
    struct metric_summary *total_metric = NULL;
    size_t in_total = 0;
    array_for_each (metric, &summary->metrics) {
        in_total += metric->energy == ENERGY_IN_TOTAL;
        if (metric->energy == ENERGY_TOTAL)
            total_metric = metric;
        else if (metric->energy != ENERGY_NONE)
            *array_push(&energy->domains) =
                (struct energy_domain){.name = metric->definition.name,
                                       .joules = metric->figures.total,
                                       .mean_watts = metric->figures.rate,
                                       .in_total = metric->energy == ENERGY_IN_TOTAL,
                                       .quality = metric->figures.quality};
    }
    if (total_metric)
        set_power(builder, total_metric, in_total);
    struct figures *total = total_metric ? &total_metric->figures : NULL;
    energy->route = facts_text(&summary->facts, FACT_RAPL_ROUTE);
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
