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

static void observe_run(struct remarks *remarks, json_object *entry)
{
    remarks->has_invalid_energy |=
        text_starts_with(stored_json_text(entry, "reason") ?: "", OUTCOME_INVALID_ENERGY);
    if (!field_is(entry, "status", "ok"))
        return;
    remarks->first_good_run = remarks->first_good_run ?: json_object_get(entry);
    remarks->nodes_differ |=
        stored_json_count(entry, "nodes") != stored_json_count(remarks->first_good_run, "nodes");
    remarks->left_processes += field_get(entry, "left_processes", json_type_boolean) != NULL;
    remarks->own_cpu_seconds += stored_json_number(entry, "own_cpu_seconds");
    json_object *warnings = field_get(entry, "warnings", json_type_array);
    for (size_t i = 0; warnings && i < json_object_array_length(warnings); i++) {
        const char *text = json_object_get_string(json_object_array_get_idx(warnings, i));
        if (text && remarks->notes.count < MOST_NOTES_FROM_LOG)
            add_note(&remarks->notes, xasprintf("A run warned: %s", text));
    }
}

void remarks_observe(struct remarks *remarks, json_object *entry)
{
    json_object *settings = field_get(entry, "machine", json_type_object);
    if (settings)
        observe_settings(remarks, settings);
    if (field_is(entry, "kind", "start")) {
        remarks->first_start = remarks->first_start ?: json_object_get(entry);
        remarks->sessions++;
    } else if (field_is(entry, "kind", "idle")) {
        *array_push(&remarks->idles) = json_object_get(entry);
    } else if (field_is(entry, "kind", "run")) {
        observe_run(remarks, entry);
    } else if (field_is(entry, "kind", "warmup") && field_is(entry, "status", "failed") &&
               remarks->notes.count < MOST_NOTES_FROM_LOG) {
        add_note(&remarks->notes, xasprintf("A warm-up of %s failed: %s",
                                            stored_json_text(entry, "configuration") ?: "",
                                            stored_json_text(entry, "reason") ?: ""));
    }
}

/* Why an idle measurement cannot be subtracted from the runs, or NULL. */
static const char *idle_fault(const struct remarks *remarks, json_object *idle)
{
    if (!field_is(idle, "status", "ok"))
        return stored_json_text(idle, "reason") ?: "it failed";
    if (!field_is(idle, "meter", stored_json_text(remarks->first_good_run, "meter") ?: ""))
        return "it covers other energy domains than the runs do";
    if (remarks->nodes_differ ||
        stored_json_count(idle, "nodes") != stored_json_count(remarks->first_good_run, "nodes"))
        return "not all configurations ran on the same number of nodes";
    return NULL;
}

struct mean remarks_idle_power(const struct remarks *remarks, double confidence)
{
    AUTO_FREE double *watts = xcalloc(remarks->idles.count + 1, sizeof(double));
    for (size_t i = 0; i < remarks->idles.count; i++) {
        json_object *idle = remarks->idles.items[i];
        json_object *values = field_get(idle, "values", json_type_object);
        watts[i] = stored_json_number(idle, "watts");
        if (isnan(watts[i]))
            watts[i] = stored_json_number(values, "energy") / stored_json_number(values, "seconds");
        if (idle_fault(remarks, idle))
            watts[i] = NAN;
    }
    return statistics_mean((struct sample){watts, remarks->idles.count}, confidence);
}

static void note_idle(const struct remarks *remarks, struct results *results)
{
    const struct mean *idle = &results->idle;
    array_for_each (entry, &remarks->idles) {
        const char *fault = idle_fault(remarks, *entry);
        if (!fault)
            continue;
        add_note(&results->notes,
                 idle->count
                     ? xasprintf("%zu of %zu idle measurements are left out: %s",
                                 remarks->idles.count - idle->count, remarks->idles.count, fault)
                     : xasprintf("Idle power is unknown, so none is subtracted: %s", fault));
        break;
    }
    if (idle->deviation > UNSTEADY_IDLE * idle->value)
        add_note(
            &results->notes,
            xasprintf("Idle power was unsteady, with a standard deviation of %.0f%%: something "
                      "else may have been running. A longer cool-down helps too.",
                      100 * idle->deviation / idle->value));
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
    note_idle(remarks, results);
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
    if (remarks->left_processes)
        add_note(notes, xasprintf("%zu runs left processes behind, which were ended and measured "
                                  "only until the command exited. Make the command wait for them.",
                                  remarks->left_processes));
    array_for_each (note, &remarks->notes)
        strings_add(notes, *note);
}

void remarks_free(struct remarks *remarks)
{
    json_object_put(remarks->first_start);
    json_object_put(remarks->last_settings);
    json_object_put(remarks->first_good_run);
    array_for_each (idle, &remarks->idles)
        json_object_put(*idle);
    free(remarks->idles.items);
    strings_free(&remarks->changed_keys);
    strings_free(&remarks->notes);
}
