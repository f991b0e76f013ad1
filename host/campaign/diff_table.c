#include "campaign/diff.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

struct diff_series {
    struct diff_row row;
    double *values[SIDES]; /* by run; NULL on a side that never had it */
    UT_hash_handle hh;
};

/* The run lists all that it has of a section, so what is not listed took no time there. */
struct diff_coverage {
    enum diff_side side;
    enum diff_section section;
    size_t run;
};

/* Figures of one key add up, as those of two static functions with one name do. */
static void add(struct diff_table *table, enum diff_side side, size_t run, struct diff_row row,
                double number)
{
    struct diff_series *series;
    HASH_FIND_STR(table->series, row.key, series);
    if (!series) {
        series = xcalloc(1, sizeof *series);
        series->row = row;
        series->row.key = texts_keep(table->texts, row.key);
        series->row.name = texts_keep(table->texts, row.name);
        series->row.unit = texts_keep(table->texts, or_empty(row.unit));
        HASH_ADD_KEYPTR(hh, table->series, series->row.key, strlen(row.key), series);
    }
    quality_add(&series->row.quality, &row.quality);
    quality_keep_reasons(table->texts, &series->row.quality);
    if (!series->values[side])
        series->values[side] = statistics_unknown_values(table->runs[side]);
    double *value = &series->values[side][run];
    *value = isnan(*value) ? number : *value + number;
}

void diff_table_add_metric(struct diff_table *table, enum diff_side side, size_t run,
                           const struct run_value *value)
{
    add(table, side, run,
        (struct diff_row){.key = value->name,
                          .name = value->name,
                          .unit = value->unit,
                          .quality = value->quality},
        value->number);
}

static void add_detail(struct diff_table *table, struct diff_coverage place, const char *name,
                       struct run_value value)
{
    static const char *const prefixes[] = {
        [DIFF_REGIONS] = "region", [DIFF_PROGRAMS] = "program", [DIFF_FUNCTIONS] = "function"};
    AUTO_FREE char *key = xasprintf("%s:%s:%s", prefixes[place.section], name, value.name);
    if (!isnan(value.number))
        add(table, place.side, place.run,
            (struct diff_row){.key = key,
                              .section = place.section,
                              .name = name,
                              .unit = value.unit,
                              .quality = value.quality},
            value.number);
}

static struct run_value seconds_of(double number)
{
    return (struct run_value){
        .name = VALUE_SECONDS, .unit = "s", .number = number, .quality = QUALITY_EXACT};
}

static struct run_value joules_of(double number, struct quality quality)
{
    return (struct run_value){
        .name = VALUE_ENERGY, .unit = "J", .number = number, .quality = quality};
}

static const char *path_of(struct texts **texts, const struct region_summary *region)
{
    if (!region->parent)
        return region->name;
    return texts_format(texts, "%s/%s", path_of(texts, region->parent), region->name);
}

static struct diff_coverage cover(struct diff_table *table, struct diff_coverage place,
                                  enum diff_section section, bool is_listed)
{
    place.section = section;
    if (is_listed)
        *array_push(&table->coverage) = place;
    return place;
}

void diff_table_add_details(struct diff_table *table, enum diff_side side, size_t run,
                            const struct summary *summary)
{
    struct diff_coverage place = {.side = side, .run = run};
    place = cover(table, place, DIFF_REGIONS, summary->regions.count);
    array_for_each (region, &summary->regions) {
        const char *path = path_of(table->texts, *region);
        add_detail(table, place, path, seconds_of((*region)->elapsed_seconds));
        if (summary->energy.measured)
            add_detail(table, place, path, joules_of((*region)->joules, (*region)->energy_quality));
    }
    place = cover(table, place, DIFF_PROGRAMS, summary->tasks.programs.count);
    array_for_each (program, &summary->tasks.programs)
        if (program->cpu_ns >= 0)
            add_detail(table, place, program->name, seconds_of((double)program->cpu_ns / 1e9));
    place = cover(table, place, DIFF_FUNCTIONS, summary->profile.sampled);
    array_for_each (function, &summary->profile.functions)
        if ((*function)->self.samples)
            add_detail(table, place, (*function)->name, seconds_of((*function)->self.seconds));
}

/* Energy that a run does not list may be unknown; a time is 0. */
static void fill_zeros(const struct diff_table *table, struct diff_series *series)
{
    if (strcmp(series->row.unit, "s") != 0)
        return;
    array_for_each (place, &table->coverage) {
        double *values = series->values[place->side];
        if (place->section == series->row.section && values && isnan(values[place->run]))
            values[place->run] = 0;
    }
}

static double size_of_change(const struct diff_row *row)
{
    double before = row->means[BEFORE].value, after = row->means[AFTER].value;
    return fabs((isnan(after) ? 0 : after) - (isnan(before) ? 0 : before));
}

/* Metrics keep their order. Seconds and joules are not compared with each other. */
static int by_change(const struct diff_series *left, const struct diff_series *right)
{
    const struct diff_row *a = &left->row, *b = &right->row;
    if (a->section != b->section || a->section == DIFF_METRICS)
        return (int)a->section - (int)b->section;
    if (a->unit != b->unit)
        return strcmp(b->unit, a->unit);
    return COMPARE(size_of_change(b), size_of_change(a));
}

void diff_table_finish(struct diff_table *table, double error_rate, struct diff_pair *pair)
{
    /* The rows of a section are searched for changes, so they share the error rate (Bonferroni). */
    size_t rows[DIFF_SECTIONS] = {0};
    for (struct diff_series *series = table->series; series; series = series->hh.next)
        rows[series->row.section]++;
    rows[DIFF_METRICS] = 1;
    for (struct diff_series *series = table->series; series; series = series->hh.next) {
        struct sample samples[SIDES];
        fill_zeros(table, series);
        for (int side = 0; side < SIDES; side++) {
            samples[side] = (struct sample){.values = series->values[side],
                                            .count = series->values[side] ? table->runs[side] : 0};
            series->row.means[side] = statistics_mean(samples[side], 1 - error_rate);
        }
        series->row.ratio = statistics_unpaired_ratio(
            samples[BEFORE], samples[AFTER], 1 - error_rate / (double)rows[series->row.section]);
    }
    HASH_SORT(table->series, by_change);
    for (struct diff_series *series = table->series; series; series = series->hh.next) {
        if (series->row.means[BEFORE].count || series->row.means[AFTER].count)
            *array_push(&pair->rows) = series->row;
        free(series->values[BEFORE]);
        free(series->values[AFTER]);
    }
    HASH_FREE(table->series, free);
    free(table->coverage.items);
}
