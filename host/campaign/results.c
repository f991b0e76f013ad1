#include "campaign/results.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "campaign/matrix.h"
#include "campaign/outcome.h"
#include "campaign/remarks.h"
#include "common/fail.h"

static const struct {
    const char *name, *label, *unit, *verb;
} fixed_columns[FIXED_COLUMNS] = {
    [COLUMN_ENERGY] = {VALUE_ENERGY, "energy", "J", "uses"},
    [COLUMN_SECONDS] = {VALUE_SECONDS, "time", "s", "takes"},
    [COLUMN_POWER] = {"power", "mean power", "W", "has"},
    [COLUMN_DELAY] = {"energy_delay", "energy-delay product", "J s", "has"},
    [COLUMN_NET] = {"net_energy", "energy above idle", "J", "uses"},
};

struct log_pass {
    const struct results *results;
    struct order order;
    struct remarks *remarks; /* in the first pass, which fills the results */
    results_visitor *visit;  /* in later passes */
    void *context;
    bool revision_fits;  /* some run had its region, and all that its formulas name */
    const char *refusal; /* why another did not */
};

static size_t place_count(const struct results *results)
{
    return results->plan.blocks * results->plan.configurations.count;
}

static struct column *column_named(struct results *results, const char *name, const char *unit)
{
    array_for_each (column, &results->columns)
        if (strcmp(column->metric.name, name) == 0)
            return column;
    struct column *column = array_push(&results->columns);
    column->label = column->metric.name = texts_keep(&results->texts, name);
    column->metric.unit = texts_keep(&results->texts, unit);
    column->verb = "has";
    column->quality = QUALITY_EXACT;
    column->values = statistics_unknown_values(place_count(results));
    column->cells = xcalloc(results->plan.configurations.count, sizeof(struct result_cell));
    return column;
}

void results_name_columns(const struct log_entry *run, struct strings *names)
{
    array_for_each (value, &run->values)
        strings_add(names, value->name);
    for (size_t i = COLUMN_POWER; i < FIXED_COLUMNS && entry_value(run, VALUE_ENERGY); i++)
        strings_add(names, fixed_columns[i].name);
}

/* The value of a column from COLUMN_POWER on. */
static double derive(size_t column, double joules, double seconds, double idle_watts)
{
    if (column == COLUMN_POWER)
        return seconds > 0 ? joules / seconds : NAN;
    return column == COLUMN_DELAY ? joules * seconds : joules - idle_watts * seconds;
}

/* Sets *place to the run's index in a column's values. */
static int locate(struct log_pass *pass, const struct log_entry *run, size_t *place)
{
    const struct plan *plan = &pass->results->plan;
    size_t index = run->number - 1, configuration = order_configuration(&pass->order, index);
    if (index >= plan_total_runs(plan) ||
        strcmp(or_empty(run->configuration), plan->configurations.items[configuration].name) != 0)
        return fail(
            EINVAL,
            "run %zu in %s does not fit its plan; restore plan.json and log.jsonl from a copy",
            index + 1, pass->results->path);
    *place = configuration * plan->blocks + order_block(plan, index);
    return 0;
}

/* Configurations may differ in their metrics, so one run that a formula fits is enough. */
static int revise(struct log_pass *pass, struct log_entry *run, size_t place)
{
    const struct results *results = pass->results;
    const struct plan *plan = &results->plan;
    const struct configuration *configuration = &plan->configurations.items[place / plan->blocks];
    if (run->status != RUN_OK)
        return 0;
    CLEANUP(strings_free) struct strings stored = {0};
    if (results->revision.region) {
        int error = revision_take_region(results->path, plan, run);
        if (error)
            return error;
        array_for_each (formula, &plan->derive)
            if (!strings_contain(&results->revision.derive, *formula))
                strings_add(&stored, *formula);
        derived_add(run, plan, configuration, &stored);
    }
    if (run->status == RUN_OK && !derived_add(run, plan, configuration, &results->revision.derive))
        pass->revision_fits = true;
    else if (pass->remarks && !pass->refusal)
        pass->refusal = texts_keep(&pass->remarks->results->texts,
                                   run->status == RUN_OK ? fail_message() : run->reason);
    return 0;
}

static int load_entry(void *context, struct log_entry *entry)
{
    struct log_pass *pass = context;
    struct results *results = pass->remarks->results;
    if (entry->kind != ENTRY_RUN) {
        remarks_observe(pass->remarks, entry);
        return 0;
    }
    size_t place = 0;
    int error = locate(pass, entry, &place);
    if (error || (error = revise(pass, entry, place)))
        return error;
    remarks_observe(pass->remarks, entry);
    struct result_row *row = &results->rows[place / results->plan.blocks];
    results->runs++;
    if (entry->status != RUN_OK || !entry->values.count) {
        results->excluded++;
        row->failures += entry->status != RUN_INVALID;
        return 0;
    }
    row->cut_short += entry->left_processes;
    results->energy_lost += entry_lacks_energy(entry);
    array_for_each (value, &entry->values) {
        struct column *column = column_named(results, value->name, value->unit);
        column->values[place] = value->number;
        quality_add(&column->quality, &value->quality);
        quality_keep_reasons(&results->texts, &column->quality);
    }
    return 0;
}

/*
 * The runs that have a value are no fair sample: a level, for one, is known only of the longer.
 * A run that lost its energy is no such case, and may lack the energy of the domains too.
 */
static void drop_incomplete(struct results *results, struct column *column)
{
    size_t blocks = results->plan.blocks;
    const char *reason = NULL;
    bool any_is_whole = false;
    for (size_t i = 0; i < results->plan.configurations.count; i++) {
        const double *seconds = results->columns.items[COLUMN_SECONDS].values + i * blocks;
        const double *joules = results->columns.items[COLUMN_ENERGY].values + i * blocks;
        double *values = column->values + i * blocks;
        size_t runs = 0, lacking = 0;
        for (size_t block = 0; block < blocks; block++) {
            bool is_excused = results->energy_lost && results->meter && isnan(joules[block]);
            runs += !isnan(seconds[block]);
            lacking += !isnan(seconds[block]) && isnan(values[block]) && !is_excused;
        }
        any_is_whole |= runs && !lacking;
        for (size_t block = 0; lacking && block < blocks; block++)
            values[block] = NAN;
        if (lacking && !reason)
            reason = texts_format(&results->texts, "for '%s', %zu of its %zu runs have no value",
                                  results->plan.configurations.items[i].name, lacking, runs);
    }
    if (any_is_whole)
        quality_mark(&column->quality, METRIHOST_MARK_INVALID, reason);
}

static void complete_columns(struct results *results)
{
    struct column *columns = results->columns.items;
    for (size_t i = FIXED_COLUMNS; i < results->columns.count; i++)
        drop_incomplete(results, &columns[i]);
    for (size_t i = COLUMN_POWER; i < FIXED_COLUMNS; i++) {
        columns[i].quality = columns[COLUMN_ENERGY].quality;
        for (size_t place = 0; place < place_count(results); place++)
            columns[i].values[place] = derive(
                i, columns[COLUMN_ENERGY].values[place], columns[COLUMN_SECONDS].values[place],
                results->rows[place / results->plan.blocks].idle.value);
    }
    array_for_each (column, &results->columns) {
        for (size_t place = 0; place < place_count(results); place++)
            column->measured |= !isnan(column->values[place]);
        if (column->measured)
            *array_push(&results->measured) = column;
    }
    results->headline = &columns[columns[COLUMN_ENERGY].measured ? COLUMN_ENERGY : COLUMN_SECONDS];
}

/* NULL, with a message, if no such metric was measured. */
static struct column *find_column(struct results *results, const char *name)
{
    CLEANUP(strings_free) struct strings names = {0};
    array_for_each (column, &results->columns) {
        if (column->measured && strcmp(column->metric.name, name) == 0)
            return column;
        if (column->measured)
            strings_add(&names, column->metric.name);
    }
    matrix_refuse_unknown("metric", name, &names);
    return NULL;
}

static int choose_columns(struct results *results)
{
    const struct revision *revision = &results->revision;
    if (revision->columns.count)
        results->measured.count = 0;
    array_for_each (choice, &revision->columns) {
        const char *equals = strchrnul(*choice, '=');
        AUTO_FREE char *name = xstrndup(*choice, (size_t)(equals - *choice));
        struct column *column = find_column(results, name);
        if (!column)
            return -ENOENT;
        if (*equals)
            column->label = texts_keep(&results->texts, equals + 1);
        *array_push(&results->measured) = column;
        results->headline = *results->measured.items;
    }
    if (revision->headline)
        results->headline = find_column(results, revision->headline);
    return results->headline ? 0 : -ENOENT;
}

static void flag_outliers(struct results *results)
{
    size_t runs = place_count(results);
    results->is_outlier = xcalloc(runs, sizeof(bool));
    for (size_t i = 0; i < results->plan.configurations.count; i++) {
        bool *flags = results->is_outlier + i * results->plan.blocks;
        for (size_t column = COLUMN_ENERGY; column <= COLUMN_SECONDS; column++)
            statistics_flag_outliers(results_sample(results, &results->columns.items[column], i),
                                     flags);
    }
    for (size_t place = 0; place < runs; place++)
        results->outliers += results->is_outlier[place];
}

/* Net energy needs the means of seconds. */
static struct sample sample_of(const struct results *results, const struct column *column,
                               size_t configuration, enum run_subset subset)
{
    size_t blocks = results->plan.blocks;
    struct sample sample = {.values = column->values + configuration * blocks, .count = blocks};
    const struct mean *idle = &results->rows[configuration].idle;
    if (column == &results->columns.items[COLUMN_NET] && idle->count > 1) {
        double seconds = results_time(results, configuration)->mean[subset].value;
        sample.shared_error = seconds * idle->deviation / sqrt((double)idle->count);
        sample.estimate = results->plan.configurations.items[configuration].idle_group;
    }
    return sample;
}

struct sample results_sample(const struct results *results, const struct column *column,
                             size_t configuration)
{
    return sample_of(results, column, configuration, ALL_RUNS);
}

struct rank_test results_rank_test(const struct results *results, const struct column *column,
                                   size_t configuration)
{
    size_t baseline = results->plan.configurations.items[configuration].baseline;
    return statistics_rank_test(results_sample(results, column, baseline),
                                results_sample(results, column, configuration));
}

/* `room` has a place for each block. */
static struct sample select_sample(const struct results *results, const struct column *column,
                                   size_t configuration, enum run_subset subset, double *room)
{
    struct sample sample = sample_of(results, column, configuration, subset);
    const bool *is_outlier = results->is_outlier + configuration * sample.count;
    for (size_t i = 0; i < sample.count; i++)
        room[i] = subset == WITHOUT_OUTLIERS && is_outlier[i] ? NAN : sample.values[i];
    sample.values = room;
    return sample;
}

static void analyse_column(struct results *results, struct column *column, enum run_subset subset)
{
    const struct plan *plan = &results->plan;
    AUTO_FREE double *room = xcalloc(2 * plan->blocks, sizeof(double));
    for (size_t i = 0; i < plan->configurations.count; i++) {
        struct result_cell *cell = &column->cells[i];
        size_t baseline = plan->configurations.items[i].baseline;
        struct sample own = select_sample(results, column, i, subset, room);
        struct sample other = select_sample(results, column, baseline, subset, room + plan->blocks);
        cell->mean[subset] = statistics_mean(own, plan->confidence);
        if (baseline == i)
            continue;
        cell->ratio[subset] = statistics_ratio(other, own, results->pair_confidence);
        if (column == results->headline && subset == ALL_RUNS)
            results->rows[i].bootstrap = statistics_bootstrap(other, own, results->pair_confidence,
                                                              random_stream(~plan->seed, i));
    }
}

static void analyse(struct results *results)
{
    /* Bonferroni's correction, which holds however the comparisons depend on each other. */
    size_t comparisons = MAX(plan_comparisons(&results->plan), 1);
    results->pair_confidence = 1 - (1 - results->plan.confidence) / (double)comparisons;
    flag_outliers(results);
    array_for_each (column, &results->columns) {
        analyse_column(results, column, ALL_RUNS);
        analyse_column(results, column, WITHOUT_OUTLIERS);
    }
    results_rank(results);
}

int results_read(const char *path, const struct revision *revision, struct results *results)
{
    *results = (struct results){.revision = revision ? *revision : (struct revision){0}};
    results->path = texts_keep(&results->texts, path);
    int error = folder_read_plan(path, &results->plan);
    if (error || (error = revision_change_plan(&results->revision, &results->plan)))
        return error;
    for (size_t i = 0; i < FIXED_COLUMNS; i++) {
        struct column *column = column_named(results, fixed_columns[i].name, fixed_columns[i].unit);
        column->label = fixed_columns[i].label;
        column->verb = fixed_columns[i].verb;
    }
    results->rows = xcalloc(results->plan.configurations.count, sizeof *results->rows);

    CLEANUP(remarks_free) struct remarks remarks = remarks_new(results);
    struct log_pass pass = {.results = results, .order.plan = &results->plan, .remarks = &remarks};
    error = folder_read_log(path, load_entry, &pass);
    if (error)
        return error;
    if (pass.refusal && !pass.revision_fits)
        return fail(EINVAL, "%s", pass.refusal);
    remarks_set_idle_power(&remarks);
    complete_columns(results);
    error = choose_columns(results);
    if (error)
        return error;
    analyse(results);
    remarks_conclude(&remarks);
    return 0;
}

void results_free(struct results *results)
{
    array_for_each (column, &results->columns) {
        free(column->values);
        free(column->cells);
    }
    free(results->columns.items);
    free(results->measured.items);
    free(results->ranking.items);
    free(results->sittings.items);
    free(results->rows);
    free(results->is_outlier);
    free(results->machine.items);
    plan_free(&results->plan);
    strings_free(&results->notes);
    texts_free(&results->texts);
}

const struct result_cell *results_time(const struct results *results, size_t configuration)
{
    return &results->columns.items[COLUMN_SECONDS].cells[configuration];
}

const struct configuration *results_baseline(const struct results *results, size_t configuration)
{
    const struct configuration *all = results->plan.configurations.items;
    return all[configuration].baseline == configuration ? NULL : &all[all[configuration].baseline];
}

static int visit_entry(void *context, struct log_entry *entry)
{
    struct log_pass *pass = context;
    const struct results *results = pass->results;
    /* A campaign that is still running has gone on since the results were read. */
    if (entry->kind != ENTRY_RUN || entry->number > results->runs)
        return 0;
    size_t place = 0;
    int error = locate(pass, entry, &place);
    if (error || (error = revise(pass, entry, place)))
        return error;
    size_t row = place / results->plan.blocks;
    double joules = entry_number(entry, VALUE_ENERGY), seconds = entry_number(entry, VALUE_SECONDS);
    for (size_t i = COLUMN_POWER; i < FIXED_COLUMNS; i++) {
        double number = derive(i, joules, seconds, results->rows[row].idle.value);
        if (!isnan(number))
            entry_set_value(entry,
                            (struct run_value){.name = fixed_columns[i].name, .number = number});
    }
    pass->visit(pass->context, entry, &results->plan.configurations.items[row],
                results->is_outlier[place]);
    return 0;
}

int results_each_run(const struct results *results, results_visitor *visit, void *context)
{
    struct log_pass pass = {
        .results = results, .order.plan = &results->plan, .visit = visit, .context = context};
    return folder_read_log(results->path, visit_entry, &pass);
}
