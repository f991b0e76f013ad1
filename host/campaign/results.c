#include "campaign/results.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "campaign/order.h"
#include "campaign/remarks.h"
#include "common/fail.h"

static const struct {
    const char *name, *label, *unit;
} fixed_columns[FIXED_COLUMNS] = {
    [COLUMN_ENERGY] = {"energy", "energy", "J"},
    [COLUMN_SECONDS] = {"seconds", "time", "s"},
    [COLUMN_POWER] = {"power", "mean power", "W"},
    [COLUMN_DELAY] = {"energy_delay", "energy-delay product", "J s"},
    [COLUMN_NET] = {"net_energy", "energy above idle", "J"},
};

/* A pass over the log. */
struct pass {
    struct results *results;
    struct order order;
    struct remarks remarks;
    results_visitor *visit;
    void *context;
};

static struct column *add_column(struct results *results, const char *name, const char *unit)
{
    size_t cells = plan_total_runs(&results->plan);
    struct column *column = array_push(&results->columns);
    column->label = column->name = xstrdup(name);
    column->unit = xstrdup(unit);
    column->values = xcalloc(cells, sizeof(double));
    column->findings = xcalloc(results->plan.configurations.count, sizeof(struct finding));
    for (size_t i = 0; i < cells; i++)
        column->values[i] = NAN;
    return column;
}

static struct column *column_named(struct results *results, const char *name, json_object *entry)
{
    array_for_each (column, &results->columns)
        if (strcmp(column->name, name) == 0)
            return column;
    const char *unit = stored_json_text(field_get(entry, "units", json_type_object), name);
    return add_column(results, name, unit ?: "");
}

/* One run's estimate must not hide that another's value is partial. */
static void add_mark(struct column *column, enum run_quality quality, const char *mark)
{
    if (quality <= column->quality)
        return;
    column->quality = quality;
    free(column->mark);
    column->mark = xstrdup(mark);
}

/* Adds what follows from energy and time. */
static void derive(json_object *values, double idle_watts)
{
    double joules = stored_json_number(values, "energy"),
           seconds = stored_json_number(values, "seconds");
    if (isnan(joules))
        return;
    field_set_number(values, fixed_columns[COLUMN_POWER].name, joules / seconds);
    field_set_number(values, fixed_columns[COLUMN_DELAY].name, joules * seconds);
    if (!isnan(idle_watts))
        field_set_number(values, fixed_columns[COLUMN_NET].name, joules - idle_watts * seconds);
}

static int locate(struct pass *pass, json_object *entry, size_t run, size_t *cell)
{
    const struct plan *plan = &pass->results->plan;
    size_t configuration = order_configuration(&pass->order, run);
    if (run >= plan_total_runs(plan) ||
        !field_is(entry, "configuration", plan->configurations.items[configuration].name))
        return fail(EINVAL,
                    "run %zu in %s does not fit its plan; restore plan.json and log.jsonl "
                    "from a copy",
                    run + 1, pass->results->path);
    *cell = configuration * plan->runs + run / plan->configurations.count;
    return 0;
}

static int load_entry(void *context, json_object *entry, size_t run)
{
    struct pass *pass = context;
    struct results *results = pass->results;
    remarks_observe(&pass->remarks, &results->plan, entry);
    if (!field_is(entry, "kind", "run"))
        return 0;
    size_t cell = 0;
    int error = locate(pass, entry, run, &cell);
    if (error)
        return error;
    results->runs++;
    json_object *values = field_get(entry, "values", json_type_object);
    if (!values || !field_is(entry, "status", "ok")) {
        results->excluded++;
        results->failures[cell / results->plan.runs] += !field_is(entry, "status", "invalid");
        return 0;
    }
    results->cut_short[cell / results->plan.runs] += stored_json_count(entry, "left_processes");
    json_object_object_foreach (values, name, unused) {
        struct column *column = column_named(results, name, entry);
        const char *mark = stored_json_text(field_get(entry, "marks", json_type_object), name);
        column->values[cell] = stored_json_number(values, name);
        add_mark(column, outcome_quality(mark), mark);
    }
    return 0;
}

/* The runs that have a value are no fair sample: a level, for one, is known only of the longer. */
static void drop_incomplete(struct results *results, struct column *column)
{
    size_t blocks = results->plan.runs;
    AUTO_FREE char *mark = NULL;
    bool any_is_whole = false;
    for (size_t i = 0; i < results->plan.configurations.count; i++) {
        const double *seconds = results->columns.items[COLUMN_SECONDS].values + i * blocks;
        double *values = column->values + i * blocks;
        size_t runs = 0, known = 0;
        for (size_t block = 0; block < blocks; block++) {
            runs += !isnan(seconds[block]);
            known += !isnan(values[block]);
        }
        any_is_whole |= runs && known >= runs;
        for (size_t block = 0; known < runs && block < blocks; block++)
            values[block] = NAN;
        if (known < runs && !mark)
            mark = xasprintf("unknown for '%s': %zu of its %zu runs have no value",
                             results->plan.configurations.items[i].name, runs - known, runs);
    }
    if (mark && any_is_whole)
        add_mark(column, RUN_QUALITY_UNKNOWN, mark);
}

static void fill_derived_columns(struct results *results)
{
    struct column *columns = results->columns.items;
    for (size_t cell = 0; cell < plan_total_runs(&results->plan); cell++) {
        double joules = columns[COLUMN_ENERGY].values[cell];
        double seconds = columns[COLUMN_SECONDS].values[cell];
        columns[COLUMN_POWER].values[cell] = seconds > 0 ? joules / seconds : NAN;
        columns[COLUMN_DELAY].values[cell] = joules * seconds;
        columns[COLUMN_NET].values[cell] =
            joules - results->idle[cell / results->plan.runs].value * seconds;
        array_for_each (column, &results->columns)
            column->measured |= !isnan(column->values[cell]);
    }
    for (size_t i = COLUMN_POWER; i < FIXED_COLUMNS; i++)
        add_mark(&columns[i], columns[COLUMN_ENERGY].quality, columns[COLUMN_ENERGY].mark);
    results->headline = columns[COLUMN_ENERGY].measured ? COLUMN_ENERGY : COLUMN_SECONDS;
}

static struct sample sample_of(const struct results *results, size_t column, size_t configuration)
{
    size_t blocks = results->plan.runs;
    return (struct sample){results->columns.items[column].values + configuration * blocks, blocks};
}

static void flag_outliers(struct results *results)
{
    size_t cells = plan_total_runs(&results->plan);
    results->is_outlier = xcalloc(cells, sizeof(bool));
    for (size_t i = 0; i < results->plan.configurations.count; i++) {
        bool *flags = results->is_outlier + i * results->plan.runs;
        statistics_flag_outliers(sample_of(results, COLUMN_ENERGY, i), flags);
        statistics_flag_outliers(sample_of(results, COLUMN_SECONDS, i), flags);
    }
    for (size_t cell = 0; cell < cells; cell++)
        results->outliers += results->is_outlier[cell];
}

/* `room` has a place for each block. Net energy needs the means of seconds. */
static struct sample select_sample(const struct results *results, size_t column,
                                   size_t configuration, enum selection selection, double *room)
{
    struct sample sample = sample_of(results, column, configuration);
    const bool *is_outlier = results->is_outlier + configuration * sample.count;
    for (size_t i = 0; i < sample.count; i++)
        room[i] = selection == WITHOUT_OUTLIERS && is_outlier[i] ? NAN : sample.values[i];
    sample.values = room;
    const struct mean *idle = &results->idle[configuration];
    if (column == COLUMN_NET && idle->count > 1) {
        const struct finding *time =
            &results->columns.items[COLUMN_SECONDS].findings[configuration];
        sample.shared_error =
            time->mean[selection].value * idle->deviation / sqrt((double)idle->count);
        sample.estimate = results->plan.configurations.items[configuration].idle_group;
    }
    return sample;
}

static void analyse_column(struct results *results, size_t column, enum selection selection)
{
    const struct plan *plan = &results->plan;
    AUTO_FREE double *room = xcalloc(2 * plan->runs, sizeof(double));
    for (size_t i = 0; i < plan->configurations.count; i++) {
        struct finding *finding = &results->columns.items[column].findings[i];
        size_t baseline = plan->configurations.items[i].baseline;
        struct sample own = select_sample(results, column, i, selection, room);
        struct sample other =
            select_sample(results, column, baseline, selection, room + plan->runs);
        finding->mean[selection] = statistics_mean(own, plan->confidence);
        if (baseline == i)
            continue;
        finding->ratio[selection] = statistics_ratio(other, own, results->pair_confidence);
        if (column == results->headline && selection == ALL_RUNS)
            results->bootstrap[i] = statistics_bootstrap(other, own, results->pair_confidence,
                                                         random_stream(~plan->seed, i));
    }
}

static void analyse(struct results *results)
{
    /* Bonferroni's correction, which holds however the comparisons depend on each other. */
    size_t comparisons = plan_comparisons(&results->plan) ?: 1;
    results->pair_confidence = 1 - (1 - results->plan.confidence) / (double)comparisons;
    results->bootstrap = xcalloc(results->plan.configurations.count, sizeof(struct ratio));
    for (size_t column = FIXED_COLUMNS; column < results->columns.count; column++)
        drop_incomplete(results, &results->columns.items[column]);
    fill_derived_columns(results);
    flag_outliers(results);
    for (size_t column = 0; column < results->columns.count; column++) {
        analyse_column(results, column, ALL_RUNS);
        analyse_column(results, column, WITHOUT_OUTLIERS);
    }
}

int results_read(const char *path, struct results *results)
{
    *results = (struct results){.path = xstrdup(path)};
    AUTO_JSON json_object *plan = NULL;
    int error = folder_read_plan(path, &plan);
    if (error)
        return error;
    error = plan_from_json(plan, &results->plan);
    if (error)
        return fail_context(error, "%s", path);
    for (size_t i = 0; i < FIXED_COLUMNS; i++)
        add_column(results, fixed_columns[i].name, fixed_columns[i].unit)->label =
            fixed_columns[i].label;

    results->cut_short = xcalloc(results->plan.configurations.count, sizeof(size_t));
    results->failures = xcalloc(results->plan.configurations.count, sizeof(size_t));
    struct pass pass = {results, order_new(&results->plan)};
    error = folder_read_log(path, load_entry, &pass);
    if (!error) {
        results->idle = remarks_idle_power(&pass.remarks, &results->plan);
        analyse(results);
        remarks_conclude(&pass.remarks, results);
    }
    order_free(&pass.order);
    remarks_free(&pass.remarks);
    return error;
}

void results_free(struct results *results)
{
    array_for_each (column, &results->columns) {
        free(column->name);
        free(column->unit);
        free(column->mark);
        free(column->values);
        free(column->findings);
    }
    free(results->columns.items);
    free(results->path);
    free(results->is_outlier);
    free(results->bootstrap);
    free(results->idle);
    free(results->cut_short);
    free(results->failures);
    free(results->meter);
    json_object_put(results->machine);
    plan_free(&results->plan);
    strings_free(&results->notes);
}

bool results_finished(const struct results *results)
{
    return results->runs == plan_total_runs(&results->plan);
}

const struct configuration *results_baseline(const struct results *results, size_t configuration)
{
    const struct configuration *all = results->plan.configurations.items;
    return all[configuration].baseline == configuration ? NULL : &all[all[configuration].baseline];
}

static int visit_entry(void *context, json_object *entry, size_t run)
{
    struct pass *pass = context;
    const struct results *results = pass->results;
    /* A campaign that is still running has gone on since the results were read. */
    if (!field_is(entry, "kind", "run") || run >= results->runs)
        return 0;
    size_t cell = 0;
    int error = locate(pass, entry, run, &cell);
    if (error)
        return error;
    json_object *values = field_get(entry, "values", json_type_object);
    derive(values ?: field_set_object(entry, "values"),
           results->idle[cell / results->plan.runs].value);
    field_set_flag(entry, "outlier", results->is_outlier[cell]);
    json_object_object_del(entry, "kind");
    json_object_object_del(entry, "units");
    pass->visit(pass->context, entry,
                &results->plan.configurations.items[cell / results->plan.runs]);
    return 0;
}

int results_each_run(const struct results *results, results_visitor *visit, void *context)
{
    struct pass pass = {(struct results *)results, order_new(&results->plan), .visit = visit,
                        .context = context};
    int error = folder_read_log(results->path, visit_entry, &pass);
    order_free(&pass.order);
    return error;
}
