#include "campaign/outcome.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/diagnosis/rules.h"
#include "common/fail.h"
#include "model/roles.h"

struct outcome {
    struct log_entry *entry;
    const struct summary *summary;
    struct outcome_rules rules;
    const char *energy_lost; /* what happened to its source, if the run counts without energy */
};

static void add_value(const struct outcome *outcome, const char *name, double number,
                      const char *unit, struct quality quality)
{
    if (quality.invalid)
        quality.partial = quality.estimate = NULL;
    entry_set_value(
        outcome->entry,
        (struct run_value){.name = name, .unit = unit, .number = number, .quality = quality});
}

/* A part of a run's energy would look efficient. */
static void add_joules(const struct outcome *outcome, const char *name, double number,
                       const char *unit, struct quality quality)
{
    quality_mark(&quality, METRIHOST_MARK_INVALID, outcome->energy_lost);
    add_value(outcome, name, outcome->energy_lost ? NAN : number, unit, quality);
}

/* A level has no total, and its name must not suggest one. */
static const char *prefix_of(const struct metric_summary *metric)
{
    if (metric->definition.is_peak)
        return "max:";
    if (metric->kind == METRIC_GAUGE)
        return "mean:";
    return entry_reserves(metric->definition.name) ? "metric:" : "";
}

static void add_metric(const struct outcome *outcome, const struct metric_summary *metric,
                       double number, struct quality quality)
{
    /* The total has a column of its own, and the domains go with it. */
    if (outcome->summary->energy.measured
            ? metric->energy == ENERGY_TOTAL
            : metric->energy != ENERGY_NONE && !outcome->rules.keeps_domains)
        return;
    AUTO_FREE char *name = xasprintf("%s%s", prefix_of(metric), metric->definition.name);
    if (metric->energy != ENERGY_NONE && (quality.partial || quality.invalid))
        add_joules(outcome, name, number, metric->definition.unit, quality);
    else
        add_value(outcome, name, number, metric->definition.unit, quality);
}

static void add_whole_metric(const struct outcome *outcome, const struct metric_summary *metric)
{
    const struct figures *figures = &metric->figures;
    double level = metric->definition.is_peak ? figures->max : figures->mean;
    add_metric(outcome, metric, metric->kind == METRIC_GAUGE ? level : figures->total,
               figures->quality);
}

static void add_whole_run(const struct outcome *outcome)
{
    const struct summary *summary = outcome->summary;
    const struct energy_summary *energy = &summary->energy;
    add_value(outcome, VALUE_SECONDS, summary->seconds, "s", QUALITY_EXACT);
    if (energy->measured)
        add_joules(outcome, VALUE_ENERGY, energy->valid ? energy->joules : NAN, "J",
                   energy->quality);
    array_for_each (metric, &summary->metrics)
        add_whole_metric(outcome, metric);
}

/* The analysis gives regions their share of a total. Of a meter, they have its count. */
static void take_joules_from_meter(const struct summary *summary, struct region_summary *region)
{
    region->joules = NAN;
    region->energy_quality =
        (struct quality){.invalid = "a region needs a meter that counts joules"};
    array_for_each (counted, &region->metrics) {
        const struct metric_summary *metric = &summary->metrics.items[counted->metric];
        if (metric->kind == METRIC_COUNTER && meter_scale(metric)) {
            region->joules = counted->value * meter_scale(metric);
            region->energy_quality = metric->figures.quality;
            region->energy_quality.estimate = counted->estimate;
        }
    }
}

static void add_region(const struct outcome *outcome)
{
    const struct summary *summary = outcome->summary;
    const char *name = summary->region;
    struct region_summary region = {0};
    int error = summary_region(summary, name, &region);
    AUTO_FREE struct region_metric *owned = region.metrics.items;
    if (error) {
        entry_exclude(outcome->entry, RUN_INVALID, "%s", fail_message());
        return;
    }
    if (summary->energy.measured && !energy_total(summary))
        take_joules_from_meter(summary, &region);
    add_value(outcome, VALUE_SECONDS, region.elapsed_seconds, "s", QUALITY_EXACT);
    if (summary->energy.measured)
        add_joules(outcome, VALUE_ENERGY, region.joules, "J", region.energy_quality);
    array_for_each (counted, &region.metrics) {
        const struct metric_summary *metric = &summary->metrics.items[counted->metric];
        struct quality quality = metric->figures.quality;
        quality_mark(&quality, METRIHOST_MARK_ESTIMATE, counted->estimate);
        add_metric(outcome, metric, counted->value, quality);
    }
    const char *why = region.energy_quality.invalid;
    if (region.open)
        entry_exclude(outcome->entry, RUN_INVALID, "the region '%s' began and never ended", name);
    if (summary->energy.valid && isnan(region.joules) && !outcome->energy_lost)
        entry_exclude(outcome->entry, RUN_INVALID, "the energy of the region '%s' is unknown: %s",
                      name, why ? why : "it is not in the timeline");
}

/* Routes to one counter differ by up to 0.3%, and totals over other domains by far more. */
static void add_meter(struct log_entry *entry, const struct summary *summary)
{
    if (!summary->energy.measured)
        return;
    CLEANUP(strings_free) struct strings domains = {0};
    array_for_each (domain, &summary->energy.domains)
        if (domain->in_total)
            strings_add_once(&domains, domain->name);
    AUTO_FREE char *names = strings_join(&domains, " + ");
    const char *route = summary->energy.route;
    entry->meter =
        texts_format(&entry->texts, "%s%s%s", names, route ? ", through " : "", or_empty(route));
}

/* A source that was lost has marked its own metrics, and the run's other figures are whole. */
static bool costs_only_its_source(const struct summary *summary, const struct problem *loss)
{
    bool has_metrics = false;
    array_for_each (metric, &summary->metrics) {
        if (strcmp(metric->plugin, loss->source) != 0)
            continue;
        if (!metric->figures.quality.partial && !metric->figures.quality.invalid)
            return false;
        has_metrics = true;
    }
    return has_metrics;
}

/* What happened to a source of the energy, if one hung or was lost in the run; else NULL. */
static const char *loss_of_energy_source(const struct summary *summary)
{
    array_for_each (problem, &summary->problems)
        array_for_each (metric, &summary->metrics)
            if (problem->severity == METRIHOST_LOSS && metric->energy == ENERGY_IN_TOTAL &&
                strcmp(metric->plugin, problem->source) == 0 &&
                costs_only_its_source(summary, problem))
                return problem->text;
    return NULL;
}

static void exclude_for_losses(struct log_entry *entry, const struct summary *summary)
{
    array_for_each (problem, &summary->problems)
        if (problem->severity == METRIHOST_LOSS && !costs_only_its_source(summary, problem))
            entry_exclude(entry, RUN_INVALID, "data was lost: %s", problem->text);
    if (summary->recovered)
        entry_exclude(entry, RUN_INVALID, "data was lost: its recorder did not finish");
}

/* A total that lacks a reading looks efficient. */
static void exclude_for_partial_energy(const struct outcome *outcome)
{
    const struct energy_summary *energy = &outcome->summary->energy;
    const char *partial = outcome->rules.always_partial ? NULL : energy->quality.partial;
    array_for_each (domain, &energy->domains)
        if (domain->in_total && !partial)
            partial = domain->quality.partial;
    if (partial)
        entry_exclude(outcome->entry, RUN_INVALID, "its energy is partial: %s", partial);
}

static void judge_neighbours(struct log_entry *entry)
{
    double own = entry->cpu_seconds, others = entry->other_cpu_seconds;
    double joules = entry_number(entry, VALUE_ENERGY);
    entry->own_joules = joules * own / (own + others);
    entry->is_busy =
        !isnan(joules) &&
        neighbours_matter(own, others, entry->run_seconds * (double)MAX(entry->nodes, 1));
}

void outcome_add(struct log_entry *entry, const struct summary *summary, struct outcome_rules rules)
{
    struct outcome outcome = {.entry = entry, .summary = summary, .rules = rules};
    /* An idle measurement is of no use without its energy. */
    if (summary->energy.measured && entry->kind != ENTRY_IDLE)
        outcome.energy_lost = loss_of_energy_source(summary);
    bool needs_energy = summary->energy.measured && !outcome.energy_lost;
    if (needs_energy && !summary->energy.valid)
        entry_exclude(entry, RUN_INVALID, "its energy is invalid: %s",
                      summary->energy.quality.invalid);
    exclude_for_losses(entry, summary);
    if (summary->region)
        add_region(&outcome);
    else
        add_whole_run(&outcome);
    if (needs_energy)
        exclude_for_partial_energy(&outcome);

    add_meter(entry, summary);
    array_for_each (problem, &summary->problems)
        if (problem->severity != METRIHOST_NOTE)
            strings_add(&entry->warnings, problem->text);
    entry->nodes = summary->job.nodes.count;
    if (summary->own_cpu_ns >= 0)
        entry->own_cpu_seconds = (double)summary->own_cpu_ns / 1e9;
    /* GPUs are read in turn, over more than the run's time, so this is not energy over time. */
    entry->watts = summary->energy.mean_watts;
    entry->cpu_seconds = summary->diagnosis.own_cpu_seconds;
    entry->other_cpu_seconds = summary->diagnosis.other_cpu_seconds;
    entry->run_seconds = summary->seconds;
    judge_neighbours(entry);
}

void outcome_add_server(struct log_entry *entry, const struct summary *summary)
{
    CLEANUP(entry_free) struct log_entry part = entry_new(entry->kind);
    struct outcome outcome = {.entry = &part, .summary = summary};
    array_for_each (metric, &summary->metrics)
        add_whole_metric(&outcome, metric);
    entry_add_part(entry, "server", &part);

    double served = summary_role_total(summary, ROLE_CPU_TIME);
    if (served > entry->other_cpu_seconds)
        served = entry->other_cpu_seconds;
    entry->cpu_seconds += served;
    entry->other_cpu_seconds -= served;
    judge_neighbours(entry);
}
