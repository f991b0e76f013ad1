#include "campaign/remarks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"

enum { MOST_NOTES_FROM_LOG = 20, FEW_BLOCKS = 5, MOST_SITTINGS_LISTED = 6 };

/* A hundred steps of the quickest energy counter. */
static const double SHORT_RUN_SECONDS = 0.1;
static const double UNSTEADY_IDLE = 0.1;

struct idle_measurement {
    double watts;
    const char *meter, *failure;
    uint64_t nodes;
};

struct idle_group {
    ARRAY(struct idle_measurement) idles;
    bool has_runs, nodes_differ;
    uint64_t nodes; /* of its good runs */
};

struct remarks remarks_new(struct results *results)
{
    size_t count = results->plan.configurations.count;
    return (struct remarks){.results = results,
                            .groups = xcalloc(count, sizeof(struct idle_group))};
}

void remarks_free(struct remarks *remarks)
{
    for (size_t i = 0; i < remarks->results->plan.configurations.count; i++)
        free(remarks->groups[i].idles.items);
    free(remarks->groups);
    free(remarks->settings.items);
    strings_free(&remarks->changed_keys);
    strings_free(&remarks->notes);
}

static const char *keep(const struct remarks *remarks, const char *text)
{
    return texts_keep(&remarks->results->texts, text);
}

static void copy_facts(const struct remarks *remarks, struct facts *copy, const struct facts *facts)
{
    copy->count = 0;
    array_for_each (fact, facts)
        facts_add(copy, &remarks->results->texts, fact->key, fact->value);
}

static void note_change(struct remarks *remarks, const char *key, const struct facts *now)
{
    const char *old = facts_text(&remarks->settings, key), *new = facts_text(now, key);
    if (strcmp(or_empty(old), or_empty(new)) == 0 || strings_contain(&remarks->changed_keys, key))
        return;
    strings_add(&remarks->changed_keys, key);
    strings_format(&remarks->notes,
                   "The machine's state changed during the campaign: %s went from %s to %s.", key,
                   old ? old : "nothing", new ? new : "nothing");
}

static void observe_settings(struct remarks *remarks, const struct facts *now)
{
    if (remarks->settings.count) {
        array_for_each (fact, now)
            note_change(remarks, fact->key, now);
        array_for_each (fact, &remarks->settings)
            note_change(remarks, fact->key, now);
    }
    copy_facts(remarks, &remarks->settings, now);
}

/* NULL if it cannot be told. */
static struct idle_group *group_of(struct remarks *remarks, const struct log_entry *entry)
{
    const struct plan *plan = &remarks->results->plan;
    const struct configuration *own = plan_has_one_idle_group(plan)
                                          ? plan->configurations.items
                                          : plan_find(plan, entry->configuration);
    return own ? &remarks->groups[own->idle_group] : NULL;
}

static void observe_idle(struct remarks *remarks, const struct log_entry *entry)
{
    struct idle_group *group = group_of(remarks, entry);
    if (!group) {
        remarks->unplaced_idles++;
        return;
    }
    const char *reason = entry->reason ? entry->reason : "it failed";
    *array_push(&group->idles) = (struct idle_measurement){
        .watts = entry->watts,
        .meter = keep(remarks, entry->meter),
        .failure = entry->status == RUN_OK ? NULL : keep(remarks, reason),
        .nodes = entry->nodes,
    };
}

static void observe_sitting(struct remarks *remarks, const struct log_entry *run)
{
    struct results *results = remarks->results;
    if (remarks->sitting.started || !results->sittings.count) {
        remarks->sitting.first_run = run->number;
        remarks->sitting.first_block = run->block;
        *array_push(&results->sittings) = remarks->sitting;
        remarks->sitting.started = NULL;
    }
    struct sitting *sitting = array_last(&results->sittings);
    sitting->last_run = run->number;
    sitting->last_block = run->block;
}

static void observe_run(struct remarks *remarks, const struct log_entry *run)
{
    struct results *results = remarks->results;
    remarks->has_invalid_energy |= run->status == RUN_INVALID && entry_lacks_energy(run);
    if (run->status != RUN_OK)
        return;
    remarks->good_runs++;
    if (run->is_busy) {
        remarks->busy_runs++;
        remarks->busy_cpu_seconds += run->other_cpu_seconds;
    }
    if (!results->meter && !entry_lacks_energy(run))
        results->meter = keep(remarks, run->meter);
    results->own_cpu_seconds += run->own_cpu_seconds;
    struct idle_group *group = group_of(remarks, run);
    if (group) {
        group->nodes_differ |= group->has_runs && run->nodes != group->nodes;
        group->nodes = run->nodes;
        group->has_runs = true;
    }
    array_for_each (text, &run->warnings)
        if (remarks->notes.count < MOST_NOTES_FROM_LOG)
            strings_format_once(&remarks->notes, "A run warned: %s", *text);
}

void remarks_observe(struct remarks *remarks, const struct log_entry *entry)
{
    if (entry->machine.count)
        observe_settings(remarks, &entry->machine);
    if (entry->kind == ENTRY_START)
        remarks->sitting.started = keep(remarks, or_empty(entry->started));
    if (entry->kind == ENTRY_RUN)
        observe_sitting(remarks, entry);
    if (entry->kind == ENTRY_START && remarks->sessions++ == 0) {
        copy_facts(remarks, &remarks->results->machine, &entry->machine);
        remarks->no_energy = keep(remarks, entry->no_energy);
    } else if (entry->kind == ENTRY_IDLE) {
        observe_idle(remarks, entry);
    } else if (entry->kind == ENTRY_RUN) {
        observe_run(remarks, entry);
    } else if (entry->kind == ENTRY_WARMUP && entry->status == RUN_FAILED &&
               remarks->notes.count < MOST_NOTES_FROM_LOG) {
        strings_format_once(&remarks->notes, "A warm-up of %s failed: %s",
                            or_empty(entry->configuration), or_empty(entry->reason));
    }
}

/* Why an idle measurement cannot be subtracted from the runs, or NULL. */
static const char *idle_fault(const struct remarks *remarks, const struct idle_group *group,
                              const struct idle_measurement *idle)
{
    if (idle->failure)
        return idle->failure;
    if (!idle->meter || strcmp(idle->meter, or_empty(remarks->results->meter)) != 0)
        return "it covers other energy domains than the runs do";
    if (group->nodes_differ || (group->has_runs && idle->nodes != group->nodes))
        return "it was not taken on the same number of nodes as the runs";
    return NULL;
}

void remarks_set_idle_power(const struct remarks *remarks)
{
    const struct plan *plan = &remarks->results->plan;
    for (size_t i = 0; i < plan->configurations.count; i++) {
        const struct idle_group *group = &remarks->groups[plan->configurations.items[i].idle_group];
        AUTO_FREE double *watts = xcalloc(group->idles.count + 1, sizeof(double));
        struct sample sample = {.values = watts};
        array_for_each (idle, &group->idles)
            if (!idle_fault(remarks, group, idle))
                watts[sample.count++] = idle->watts;
        remarks->results->rows[i].idle = statistics_mean(sample, plan->confidence);
    }
}

static void note_idle(const struct remarks *remarks, size_t index)
{
    struct results *results = remarks->results;
    const struct idle_group *group = &remarks->groups[index];
    const struct mean *power = &results->rows[index].idle;
    const char *whose = "", *fault = NULL;
    if (!plan_has_one_idle_group(&results->plan))
        whose = texts_format(&results->texts, " for '%s'",
                             results->plan.configurations.items[index].name);
    for (size_t i = 0; !fault && i < group->idles.count; i++)
        fault = idle_fault(remarks, group, &group->idles.items[i]);
    if (fault && power->count)
        strings_format(&results->notes, "Left out %zu of %zu idle measurements%s: %s",
                       group->idles.count - power->count, group->idles.count, whose, fault);
    else if (fault)
        strings_format(&results->notes, "Idle power is unknown%s, so none is subtracted: %s", whose,
                       fault);
    if (group->idles.count && power->deviation > UNSTEADY_IDLE * power->value)
        strings_format(&results->notes,
                       "Idle power was unsteady%s, with a standard deviation of %.0f%%: something "
                       "else may have been running. A longer cool-down helps too.",
                       whose, 100 * power->deviation / power->value);
}

static void note_energy(const struct remarks *remarks)
{
    struct results *results = remarks->results;
    struct strings *notes = &results->notes;
    if (remarks->has_invalid_energy)
        strings_format(
            notes, "Runs with invalid energy are left out. If they are too short for a counter, "
                   "give each more work. To compare time and counters alone, set no-energy.");
    if (results->energy_lost)
        strings_format(
            notes,
            "An energy source was lost in %zu of %zu runs. Their energy is left out; their "
            "time and other metrics count.",
            results->energy_lost, results->runs);
    if (!results->columns.items[COLUMN_ENERGY].measured) {
        if (remarks->good_runs > results->energy_lost)
            strings_format(notes, "No energy was measured, so this compares time and counters%s%s",
                           remarks->no_energy ? ": " : ".", or_empty(remarks->no_energy));
        return;
    }
    size_t count = results->plan.configurations.count;
    double shortest = INFINITY;
    for (size_t i = 0; i < count; i++)
        shortest = fmin(shortest, results_time(results, i)->mean[ALL_RUNS].value);
    if (shortest < SHORT_RUN_SECONDS)
        strings_format(notes,
                       "Runs of %.3g ms are too short for the energy counter. Give each a "
                       "second of work or more, and ten with a GPU.",
                       shortest * 1e3);
    for (size_t i = 0; i < count && notes->count < MOST_NOTES_FROM_LOG; i++)
        note_idle(remarks, i);
    if (remarks->unplaced_idles)
        strings_format(notes, "Idle power that was not taken under each configuration's own "
                              "prepare and launcher is not subtracted.");
}

static void note_sittings(struct results *results)
{
    size_t count = results->sittings.count;
    CLEANUP(strings_free) struct strings parts = {0};
    for (size_t i = 0; i < count && i < MOST_SITTINGS_LISTED; i++) {
        const struct sitting *sitting = &results->sittings.items[i];
        const char *started = or_empty(sitting->started);
        strings_format(&parts, "runs %ju to %ju%s%s", (uintmax_t)sitting->first_run,
                       (uintmax_t)sitting->last_run, *started ? " from " : "", started);
    }
    AUTO_FREE char *list = strings_join(&parts, "; ");
    if (count > 1)
        strings_format(&results->notes, "The campaign ran in %zu sittings: %s%s.", count, list,
                       count > MOST_SITTINGS_LISTED ? "; and more" : "");
    if (results->plan.stages.count > 1)
        strings_format(
            &results->notes,
            "It was extended after it had begun. Ratios are taken only within the blocks that "
            "both sides share; means and the ranking are over all sittings. Adding runs until "
            "a difference shows makes the intervals too narrow.");
}

static void note_revision(struct results *results)
{
    const struct revision *revision = &results->revision;
    if (revision->baseline)
        strings_format(&results->notes, "The baseline '%s' was chosen after the runs.",
                       revision->baseline);
    for (size_t i = 0; revision->baseline && i < results->plan.configurations.count; i++)
        if (results_baseline(results, i) && !results_time(results, i)->ratio[ALL_RUNS].count)
            strings_format(&results->notes,
                           "'%s' shares no block with its baseline, so has no ratio.",
                           results->plan.configurations.items[i].name);
}

void remarks_conclude(const struct remarks *remarks)
{
    struct results *results = remarks->results;
    struct strings *notes = &results->notes;
    results->own_cpu_seconds /= (double)(results->runs - results->excluded);
    if (results->runs < plan_total_runs(&results->plan))
        strings_format(notes,
                       "Only %zu of %zu runs are done. Let the campaign finish: stopping "
                       "when the results look good makes their intervals wrong.",
                       results->runs, plan_total_runs(&results->plan));
    note_energy(remarks);
    if (results->plan.runs < FEW_BLOCKS)
        strings_format(notes, "With under %d runs each, no outlier can be found.", FEW_BLOCKS);
    note_sittings(results);
    note_revision(results);
    if (remarks->busy_runs)
        strings_format(
            notes,
            "Other processes were busy in %zu of %zu runs, using %s of CPU time in each on "
            "average. Their energy is in these figures: stop them, or set wait-for-quiet.",
            remarks->busy_runs, remarks->good_runs,
            quantity_of(remarks->busy_cpu_seconds / (double)remarks->busy_runs, "s").text);
    size_t cut_short = 0;
    for (size_t i = 0; i < results->plan.configurations.count; i++)
        cut_short += results->rows[i].cut_short;
    if (cut_short)
        strings_format(notes,
                       "%zu run%s left processes behind, which were ended and measured "
                       "only until the command exited. Make the command wait for them.",
                       cut_short, text_plural(cut_short));
    array_for_each (note, &remarks->notes)
        strings_add(notes, *note);
}
