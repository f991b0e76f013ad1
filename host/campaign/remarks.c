#include "campaign/remarks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "campaign/outcome.h"

enum { MOST_NOTES_FROM_LOG = 20, FEW_BLOCKS = 5 };

/* A hundred steps of the quickest energy counter. */
static const double SHORT_RUN_SECONDS = 0.1;
static const double UNSTEADY_IDLE = 0.1;

/* Takes `text`. */
static void add_note(struct strings *notes, char *text)
{
    if (!strings_contain(notes, text))
        strings_add(notes, text);
    free(text);
}

static void note_change(struct remarks *remarks, const char *key, json_object *now)
{
    const char *old = stored_json_text(remarks->last_settings, key),
               *new = stored_json_text(now, key);
    if (strcmp(old ?: "", new ?: "") == 0 || strings_contain(&remarks->changed_keys, key))
        return;
    strings_add(&remarks->changed_keys, key);
    add_note(&remarks->notes,
             xasprintf("The machine's state changed during the campaign: %s went from %s to %s.",
                       key, old ?: "nothing", new ?: "nothing"));
}

static void observe_settings(struct remarks *remarks, json_object *settings)
{
    if (remarks->last_settings) {
        json_object_object_foreach (settings, key, value)
            note_change(remarks, key, settings);
        json_object_object_foreach (remarks->last_settings, old_key, old_value)
            note_change(remarks, old_key, settings);
    }
    json_object_put(remarks->last_settings);
    remarks->last_settings = json_object_get(settings);
}

/* NULL if it cannot be told. */
static struct idle_group *group_of(struct remarks *remarks, const struct plan *plan,
                                   json_object *entry)
{
    while (remarks->groups.count < plan->configurations.count)
        array_push(&remarks->groups);
    if (plan_has_one_idle_group(plan))
        return remarks->groups.items;
    array_for_each (configuration, &plan->configurations)
        if (field_is(entry, "configuration", configuration->name))
            return &remarks->groups.items[configuration->idle_group];
    return NULL;
}

static void observe_run(struct remarks *remarks, struct idle_group *group, json_object *entry)
{
    remarks->has_invalid_energy |= outcome_has_invalid_energy(entry);
    if (!field_is(entry, "status", "ok"))
        return;
    remarks->first_good_run = remarks->first_good_run ?: json_object_get(entry);
    if (group) {
        uint64_t nodes = stored_json_count(entry, "nodes");
        group->nodes_differ |= group->has_runs && nodes != group->nodes;
        group->nodes = nodes;
        group->has_runs = true;
    }
    remarks->own_cpu_seconds += stored_json_number(entry, "own_cpu_seconds");
    CLEANUP(strings_free) struct strings warnings = {0};
    field_get_list(entry, "warnings", &warnings);
    array_for_each (text, &warnings)
        if (remarks->notes.count < MOST_NOTES_FROM_LOG)
            add_note(&remarks->notes, xasprintf("A run warned: %s", *text));
}

void remarks_observe(struct remarks *remarks, const struct plan *plan, json_object *entry)
{
    json_object *settings = field_get(entry, "machine", json_type_object);
    if (settings)
        observe_settings(remarks, settings);
    if (field_is(entry, "kind", "start")) {
        remarks->first_start = remarks->first_start ?: json_object_get(entry);
        remarks->sessions++;
    } else if (field_is(entry, "kind", "idle")) {
        struct idle_group *group = group_of(remarks, plan, entry);
        if (group)
            *array_push(&group->idles) = json_object_get(entry);
        else
            remarks->unplaced_idles++;
    } else if (field_is(entry, "kind", "run")) {
        observe_run(remarks, group_of(remarks, plan, entry), entry);
    } else if (field_is(entry, "kind", "warmup") && field_is(entry, "status", "failed") &&
               remarks->notes.count < MOST_NOTES_FROM_LOG) {
        add_note(&remarks->notes, xasprintf("A warm-up of %s failed: %s",
                                            stored_json_text(entry, "configuration") ?: "",
                                            stored_json_text(entry, "reason") ?: ""));
    }
}

/* Why an idle measurement cannot be subtracted from the runs, or NULL. */
static const char *idle_fault(const struct remarks *remarks, const struct idle_group *group,
                              json_object *idle)
{
    if (!field_is(idle, "status", "ok"))
        return stored_json_text(idle, "reason") ?: "it failed";
    if (!field_is(idle, "meter", stored_json_text(remarks->first_good_run, "meter") ?: ""))
        return "it covers other energy domains than the runs do";
    if (group->nodes_differ ||
        (group->has_runs && stored_json_count(idle, "nodes") != group->nodes))
        return "it was not taken on the same number of nodes as the runs";
    return NULL;
}

static struct mean power_of_group(const struct remarks *remarks, const struct idle_group *group,
                                  double confidence)
{
    AUTO_FREE double *watts = xcalloc(group->idles.count + 1, sizeof(double));
    for (size_t i = 0; i < group->idles.count; i++) {
        json_object *idle = group->idles.items[i];
        json_object *values = field_get(idle, "values", json_type_object);
        watts[i] = stored_json_number(idle, "watts");
        if (isnan(watts[i]))
            watts[i] = stored_json_number(values, "energy") / stored_json_number(values, "seconds");
        if (idle_fault(remarks, group, idle))
            watts[i] = NAN;
    }
    return statistics_mean((struct sample){.values = watts, .count = group->idles.count},
                           confidence);
}

struct mean *remarks_idle_power(const struct remarks *remarks, const struct plan *plan)
{
    struct mean *powers = xcalloc(plan->configurations.count, sizeof *powers);
    for (size_t i = 0; i < plan->configurations.count; i++) {
        size_t group = plan->configurations.items[i].idle_group;
        if (group < i)
            powers[i] = powers[group];
        else if (remarks->groups.count)
            powers[i] = power_of_group(remarks, &remarks->groups.items[i], plan->confidence);
        else
            powers[i] = statistics_mean((struct sample){0}, plan->confidence);
    }
    return powers;
}

static void note_idle(const struct remarks *remarks, struct results *results, size_t index)
{
    const struct idle_group *group = &remarks->groups.items[index];
    const struct mean *idle = &results->idle[index];
    AUTO_FREE char *whose =
        plan_has_one_idle_group(&results->plan)
            ? xstrdup("")
            : xasprintf(" for '%s'", results->plan.configurations.items[index].name);
    array_for_each (entry, &group->idles) {
        const char *fault = idle_fault(remarks, group, *entry);
        if (!fault)
            continue;
        add_note(
            &results->notes,
            idle->count
                ? xasprintf("Left out %zu of %zu idle measurements%s: %s",
                            group->idles.count - idle->count, group->idles.count, whose, fault)
                : xasprintf("Idle power is unknown%s, so none is subtracted: %s", whose, fault));
        break;
    }
    if (group->idles.count && idle->deviation > UNSTEADY_IDLE * idle->value)
        add_note(
            &results->notes,
            xasprintf("Idle power was unsteady%s, with a standard deviation of %.0f%%: something "
                      "else may have been running. A longer cool-down helps too.",
                      whose, 100 * idle->deviation / idle->value));
}

static void note_energy(const struct remarks *remarks, struct results *results)
{
    if (remarks->has_invalid_energy)
        strings_add(&results->notes, "Runs with invalid energy are left out. If they are too short "
                                     "for a counter, give each more work. To compare time and "
                                     "counters alone, set no-energy.");
    if (results->headline != COLUMN_ENERGY) {
        const char *why = stored_json_text(remarks->first_start, "no_energy");
        if (remarks->first_good_run)
            add_note(&results->notes,
                     xasprintf("No energy was measured, so this compares time and counters%s%s",
                               why ? ": " : ".", why ?: ""));
        return;
    }
    double shortest = INFINITY;
    for (size_t i = 0; i < results->plan.configurations.count; i++)
        shortest =
            fmin(shortest, results->columns.items[COLUMN_SECONDS].findings[i].mean[ALL_RUNS].value);
    if (shortest < SHORT_RUN_SECONDS)
        add_note(&results->notes,
                 xasprintf("Runs of %.3g ms are too short for the energy counter. Give each a "
                           "second of work or more, and ten with a GPU.",
                           shortest * 1e3));
    for (size_t i = 0; i < remarks->groups.count && results->notes.count < MOST_NOTES_FROM_LOG; i++)
        note_idle(remarks, results, i);
    if (remarks->unplaced_idles)
        strings_add(&results->notes, "Idle power that was not taken under each configuration's own "
                                     "prepare and launcher is not subtracted.");
}

void remarks_conclude(const struct remarks *remarks, struct results *results)
{
    const char *meter = stored_json_text(remarks->first_good_run, "meter");
    results->meter = meter ? xstrdup(meter) : NULL;
    results->machine =
        json_object_get(field_get(remarks->first_start, "machine", json_type_object));
    results->own_cpu_seconds =
        remarks->own_cpu_seconds / (double)(results->runs - results->excluded);

    struct strings *notes = &results->notes;
    if (!results_finished(results))
        add_note(notes,
                 xasprintf("Only %zu of %zu runs are done. Let the campaign finish: stopping "
                           "when the results look good makes their intervals wrong.",
                           results->runs, plan_total_runs(&results->plan)));
    note_energy(remarks, results);
    if (results->plan.runs < FEW_BLOCKS)
        add_note(notes, xasprintf("With under %d runs each, no outlier can be found.", FEW_BLOCKS));
    if (remarks->sessions > 1)
        add_note(notes, xasprintf("The campaign was interrupted, and ran in %zu sessions.",
                                  remarks->sessions));
    size_t cut_short = 0;
    for (size_t i = 0; i < results->plan.configurations.count; i++)
        cut_short += results->cut_short[i];
    if (cut_short)
        add_note(notes, xasprintf("%zu run%s left processes behind, which were ended and measured "
                                  "only until the command exited. Make the command wait for them.",
                                  cut_short, cut_short == 1 ? "" : "s"));
    array_for_each (note, &remarks->notes)
        strings_add(notes, *note);
}

void remarks_free(struct remarks *remarks)
{
    json_object_put(remarks->first_start);
    json_object_put(remarks->last_settings);
    json_object_put(remarks->first_good_run);
    array_for_each (group, &remarks->groups) {
        array_for_each (idle, &group->idles)
            json_object_put(*idle);
        free(group->idles.items);
    }
    free(remarks->groups.items);
    strings_free(&remarks->changed_keys);
    strings_free(&remarks->notes);
}
