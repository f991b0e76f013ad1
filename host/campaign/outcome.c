#include "campaign/outcome.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "campaign/meter.h"
#include "common/fail.h"

/* The columns that runs.csv has besides the metrics. */
static const char *const reserved_names[] = {
    "energy",  "seconds",       "power",   "energy_delay", "net_energy",  "run",
    "block",   "status",        "reason",  "trace",        "outlier",     "started",
    "session", "configuration", "celsius", "command",      "exit_status", "inexact",
};

static const char *const quality_keys[] = {[RUN_QUALITY_ESTIMATE] = "estimate",
                                           [RUN_QUALITY_UNKNOWN] = "unknown",
                                           [RUN_QUALITY_PARTIAL] = "partial"};

enum run_quality outcome_quality(const char *mark)
{
    if (!mark)
        return RUN_QUALITY_EXACT;
    enum run_quality quality = RUN_QUALITY_ESTIMATE;
    while (quality < RUN_QUALITY_PARTIAL && !text_starts_with(mark, quality_keys[quality]))
        quality++;
    return quality;
}

void outcome_exclude(json_object *entry, const char *status, const char *reason)
{
    if (!field_is(entry, "status", "ok"))
        return;
    field_set_text(entry, "status", status);
    field_set_text(entry, "reason", reason);
}

bool outcome_has_invalid_energy(json_object *entry)
{
    json_object *values = field_get(entry, "values", json_type_object), *joules = NULL;
    return field_is(entry, "status", "invalid") &&
           json_object_object_get_ex(values, "energy", &joules) && !joules;
}

static void set_in(json_object *entry, const char *member, const char *key, const char *text)
{
    json_object *object = field_get(entry, member, json_type_object);
    field_set_text(object ?: field_set_object(entry, member), key, text);
}

static void add_value(json_object *entry, const char *name, double value, const char *unit,
                      const struct quality *quality)
{
    field_set_number(field_get(entry, "values", json_type_object), name, value);
    set_in(entry, "units", name, unit);
    const char *kind = quality_keys[quality->invalid   ? RUN_QUALITY_UNKNOWN
                                    : quality->partial ? RUN_QUALITY_PARTIAL
                                                       : RUN_QUALITY_ESTIMATE];
    const char *why = quality->invalid ?: quality->partial ?: quality->estimate;
    if (!why)
        return;
    bool is_both = why == quality->partial && quality->estimate;
    AUTO_FREE char *mark = xasprintf("%s: %s%s%s", kind, why, is_both ? "; estimate: " : "",
                                     is_both ? quality->estimate : "");
    set_in(entry, "marks", name, mark);
}

static void add_metric(json_object *entry, const struct metric_summary *metric, double value,
                       const struct quality *quality)
{
    bool reserved = false;
    for (size_t i = 0; i < COUNT_OF(reserved_names); i++)
        reserved |= strcmp(metric->name, reserved_names[i]) == 0;
    /* A level has no total, and its name must not suggest one. */
    const char *prefix = metric->is_peak                ? "max:"
                         : metric->kind == METRIC_GAUGE ? "mean:"
                         : reserved                     ? "metric:"
                                                        : "";
    AUTO_FREE char *name = xasprintf("%s%s", prefix, metric->name);
    add_value(entry, name, value, metric->unit, quality);
}

/* The total has a column of its own, and the domains go with it. */
static bool is_wanted(const struct summary *summary, const struct metric_summary *metric,
                      bool was_chosen)
{
    if (summary->energy.measured)
        return metric->energy != ENERGY_TOTAL;
    return was_chosen || metric->energy == ENERGY_NONE;
}

static void add_whole_run(json_object *entry, const struct summary *summary, bool was_chosen)
{
    add_value(entry, "seconds", summary->seconds, "s", &(struct quality){0});
    if (summary->energy.measured)
        add_value(entry, "energy", summary->energy.valid ? summary->energy.joules : NAN, "J",
                  &summary->energy.quality);
    array_for_each (metric, &summary->metrics) {
        const struct figures *figures = &metric->figures;
        double level = metric->is_peak ? figures->max : figures->mean;
        if (is_wanted(summary, metric, was_chosen))
            add_metric(entry, metric, metric->kind == METRIC_GAUGE ? level : figures->total,
                       &figures->quality);
    }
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

static int add_region(json_object *entry, const struct summary *summary, bool was_chosen)
{
    const char *name = summary->region;
    struct region_summary region = {0};
    int error = summary_region(summary, name, &region);
    AUTO_FREE struct region_metric *owned = region.metrics.items;
    if (error)
        return error;
    if (summary->energy.measured && !meter_has_total(summary))
        take_joules_from_meter(summary, &region);
    add_value(entry, "seconds", region.elapsed_seconds, "s", &(struct quality){0});
    if (summary->energy.measured)
        add_value(entry, "energy", region.joules, "J", &region.energy_quality);
    array_for_each (counted, &region.metrics) {
        const struct metric_summary *metric = &summary->metrics.items[counted->metric];
        struct quality quality = metric->figures.quality;
        quality.estimate = quality.estimate ?: counted->estimate;
        if (is_wanted(summary, metric, was_chosen))
            add_metric(entry, metric, counted->value, &quality);
    }
    if (region.open)
        return fail(EINVAL, "the region '%s' began and never ended", name);
    if (summary->energy.valid && isnan(region.joules))
        return fail(EINVAL, "the energy of the region '%s' is unknown: %s", name,
                    region.energy_quality.invalid ?: "it is not in the timeline");
    return 0;
}

/* Routes to one counter differ by up to 0.3%, and totals over other domains by far more. */
static void add_meter(json_object *entry, const struct summary *summary)
{
    if (!summary->energy.measured)
        return;
    CLEANUP(strings_free) struct strings domains = {0};
    array_for_each (domain, &summary->energy.domains)
        if (domain->in_total && !strings_contain(&domains, domain->name))
            strings_add(&domains, domain->name);
    AUTO_FREE char *names = strings_join(&domains, " + ");
    const char *route = summary->energy.route;
    AUTO_FREE char *meter = xasprintf("%s%s%s", names, route ? ", through " : "", route ?: "");
    field_set_text(entry, "meter", meter);
}

/* A source that was lost has marked its own metrics, and the run's other figures are whole. */
static bool costs_only_its_source(const struct summary *summary, const struct problem *loss)
{
    bool has_metrics = false;
    array_for_each (metric, &summary->metrics) {
        if (strcmp(metric->source, loss->source) != 0)
            continue;
        if (!metric->figures.quality.partial && !metric->figures.quality.invalid)
            return false;
        has_metrics = true;
    }
    return has_metrics;
}

static void add_warnings(json_object *entry, const struct summary *summary)
{
    CLEANUP(strings_free) struct strings warnings = {0};
    array_for_each (problem, &summary->problems)
        if (problem->severity != METRIHOST_NOTE)
            strings_add(&warnings, problem->text);
    if (warnings.count)
        field_set_list(entry, "warnings", &warnings);
}

/* NULL if the run can be used. */
static const char *first_loss(const struct summary *summary)
{
    array_for_each (problem, &summary->problems)
        if (problem->severity == METRIHOST_LOSS && !costs_only_its_source(summary, problem))
            return problem->text;
    return summary->recovered ? "its recorder did not finish" : NULL;
}

int outcome_add(json_object *entry, const struct summary *summary, bool was_chosen)
{
    field_set_object(entry, "values");
    int error = 0;
    if (summary->region)
        error = add_region(entry, summary, was_chosen);
    else
        add_whole_run(entry, summary, was_chosen);
    add_meter(entry, summary);
    add_warnings(entry, summary);
    if (summary->job.nodes.count)
        field_set_count(entry, "nodes", summary->job.nodes.count);
    if (summary->own_cpu_ns >= 0)
        field_set_number(entry, "own_cpu_seconds", (double)summary->own_cpu_ns / 1e9);

    if (summary->energy.measured && !summary->energy.valid)
        return fail(EINVAL, "its energy is invalid: %s", summary->energy.quality.invalid);
    const char *loss = first_loss(summary);
    return loss ? fail(EINVAL, "data was lost: %s", loss) : error;
}
