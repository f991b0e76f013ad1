/* The energy of a run or job. A window, the timeline and the mean power follow energy_part. */
#include "analysis/measure.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/plugin.h"
#include "common/records.h"

/* How many of a counter's steps an average must hold, to be off by a tenth at most. */
enum { STEPS_IN_A_PEAK = 10 };

struct metric_summary *energy_total(const struct summary *summary)
{
    array_for_each (metric, &summary->metrics)
        if (metric->energy == ENERGY_TOTAL)
            return metric;
    return NULL;
}

/* GPUs are read one after another, so the total's samples also span more time than any domain's. */
static void set_power(const struct summary_builder *builder, struct metric_summary *total,
                      size_t domains)
{
    const struct summary *summary = builder->summary;
    for (size_t i = 0; i < total->timeline.count && domains > 1 && !builder->roles_differ; i++) {
        double watts = 0;
        array_for_each (metric, &summary->metrics)
            watts += energy_part(metric->energy,
                                 metric->timeline.count ? metric->timeline.buckets[i].mean : NAN);
        if (!isnan(watts))
            total->timeline.buckets[i] = (struct bucket){watts, watts, watts};
    }
    double mean = 0;
    array_for_each (metric, &summary->metrics)
        mean += energy_part(metric->energy, metric->figures.rate);
    if (builder->energy_totals == 1 && mean > 0 && !isnan(total->figures.rate))
        total->figures.rate = mean;
}

/* Ranks never end at the same moment, so a gap within 1% of the run, or 0.1 s, is let pass. */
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

void run_energy_add(struct run_energy *run, const struct tally *tally, const struct sum *sum)
{
    const struct trace_series *series = tally->series;
    const struct power *power = tally->power;
    run->joules += energy_part(series->energy, sum->known ? (double)sum->total : NAN);
    if (series->energy == ENERGY_TOTAL)
        run->total = *power;
    if (series->energy != ENERGY_IN_TOTAL)
        return;
    *array_push(&run->domains) = *power;
    if (!run->estimate)
        run->estimate = sum->quality.estimate;
    /* Unless its plugin knows better, a counter may advance no more often than it is read. */
    double step = series->update_ns ? (double)series->update_ns / NS_PER_S : power_step(power);
    run->coarsest = fmax(run->coarsest, step);
}

/*
 * The total has a sample wherever a domain has. A domain that moves less often than that, because
 * it is slow or seldom read, puts its steps into the total.
 */
static void find_peak(struct run_energy *run, struct summary_builder *builder)
{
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

void run_energy_finish(struct run_energy *run, struct summary_builder *builder, struct sum *sums)
{
    const struct metric_summary *metric = energy_total(builder->summary);
    struct sum *total = metric ? &sums[metric->definition.index] : NULL;
    if (builder->summary->windowed && total && total->known && run->domains.count &&
        !isnan(run->joules)) {
        total->total = run->joules;
        total->fractional = true;
        quality_mark(&total->quality, METRIHOST_MARK_ESTIMATE, run->estimate);
    }
    if (run->total.readings)
        find_peak(run, builder);
    free(run->domains.items);
    *run = (struct run_energy){0};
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
    struct metric_summary *total_metric = energy_total(summary);
    size_t in_total = 0;
    array_for_each (metric, &summary->metrics) {
        in_total += metric->energy == ENERGY_IN_TOTAL;
        if (metric->energy == ENERGY_IN_TOTAL || metric->energy == ENERGY_APART)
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
