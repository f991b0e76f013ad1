/* The sections on regions: the call tree, its counters, and its spread over threads and ranks. */
#include <stdlib.h>
#include <string.h>

#include "report/sheet.h"

enum { BRIEF_REGIONS = 12, FULL_REGIONS = 200, DEEPEST_INDENT = 16, COUNTERS_A_TABLE = 4 };

/* The regions that are shown, depth first. */
struct shown {
    const struct region_summary **items;
    size_t count;
};

static struct shown choose_longest(const struct summary *summary, size_t most)
{
    size_t count = summary->regions.count;
    AUTO_FREE double *seconds = xcalloc(count, sizeof *seconds);
    AUTO_FREE double *by_depth = xcalloc(count, sizeof *by_depth);
    /* None counts for more than its parent, so that none is shown without that. */
    for (size_t i = 0; i < count; i++) {
        const struct region_summary *region = summary->regions.items[i];
        double limit = region->depth ? by_depth[region->depth - 1] : INFINITY;
        seconds[i] = by_depth[region->depth] = fmin(region->seconds, limit);
    }
    AUTO_FREE size_t *order = order_by_weight(seconds, count);
    AUTO_FREE bool *is_shown = xcalloc(count, sizeof *is_shown);
    for (size_t i = 0; i < count && i < most; i++)
        is_shown[order[i]] = true;
    struct shown shown = {0};
    for (size_t i = 0; i < count; i++)
        if (is_shown[i])
            *array_push(&shown) = summary->regions.items[i];
    return shown;
}

static void add_name(struct sheet *sheet, const struct region_summary *region)
{
    int indent = region->depth < DEEPEST_INDENT ? (int)region->depth : DEEPEST_INDENT;
    table_add_row(&sheet->table, "%*s%s", 2 * indent, "", region->name);
}

static double bound_percent(const struct region_summary *region)
{
    return region->joules > 0 ? 100 * region->joules_bound / region->joules : NAN;
}

static void print_tree(struct sheet *sheet, const struct shown *shown)
{
    bool has_energy = sheet->summary->energy.measured;
    bool has_bounds = false;
    array_for_each (region, shown)
        has_bounds |= has_energy && bound_percent(*region) >= 1;
    table_add_heading(&sheet->table, "Regions",
                      TITLES("time", "of run", "calls", "exclusive", has_energy ? "energy" : NULL,
                             has_bounds ? "+/-" : NULL));
    array_for_each (at, shown) {
        const struct region_summary *region = *at;
        add_name(sheet, region);
        if (region->open)
            sheet_note(sheet, "a call never ended; it counts until its caller or its thread did");
        if (region->unknown && sheet->full)
            sheet_note(sheet, "no estimate of counters: %s", region->unknown);
        if (region->untraced)
            sheet_note(sheet, "its calls are very short and frequent: all are counted here, but "
                              "only some are in the timeline");
        table_add_figure(&sheet->table, STYLE_BOLD, "", sheet_seconds(region->seconds));
        sheet_plain(sheet, quantity_percent(region->percent));
        sheet_plain(sheet, sheet_count(region->calls));
        sheet_plain(sheet, sheet_seconds(region->exclusive_seconds));
        if (has_energy)
            sheet_figure(sheet, STYLE_PLAIN, quantity_of(region->joules, "J"),
                         &region->energy_quality);
        if (has_bounds)
            sheet_plain(sheet, quantity_percent(bound_percent(region)));
    }
    table_print(&sheet->table, &sheet->screen);
    size_t hidden = sheet->summary->regions.count - shown->count;
    if (hidden)
        screen_paragraph(&sheet->screen, STYLE_DIM, "", "and %s shorter ones in `report%s`",
                         sheet_count(hidden).text, sheet->full ? " --json" : "");
    if (sheet->summary->region)
        screen_paragraph(&sheet->screen, STYLE_DIM, "",
                         "'%s' gets all that was used while it ran; regions outside it get nothing",
                         sheet->summary->region);
    sheet_flush(sheet);
}

static void print_calls(struct sheet *sheet, const struct shown *shown)
{
    bool has_overhead = !isnan(shown->items[0]->overhead_seconds);
    table_add_heading(&sheet->table, "Each call",
                      TITLES("mean", "min", "max", has_overhead ? "overhead of all" : NULL));
    array_for_each (at, shown) {
        const struct region_summary *region = *at;
        add_name(sheet, region);
        sheet_plain(sheet, sheet_seconds(region->mean_seconds));
        sheet_plain(sheet, sheet_seconds(region->min_seconds));
        sheet_plain(sheet, sheet_seconds(region->max_seconds));
        if (has_overhead)
            table_add_figure(&sheet->table, STYLE_PLAIN, "~",
                             sheet_seconds(region->overhead_seconds));
    }
    sheet_flush(sheet);
}

static const struct region_metric *find_metric(const struct region_summary *region, size_t metric)
{
    array_for_each (entry, &region->metrics)
        if (entry->metric == metric)
            return entry;
    return NULL;
}

static void add_estimate(struct sheet *sheet, const struct region_metric *entry)
{
    const struct metric_summary *metric = &sheet->summary->metrics.items[entry->metric];
    bool counts_events = metric->figures.is_whole && strcmp(metric->definition.unit, "#") == 0;
    sheet_figure(
        sheet, STYLE_PLAIN,
        quantity_rough(counts_events ? round(entry->value) : entry->value, metric->definition.unit),
        &(struct quality){.estimate = entry->estimate, .coverage = NAN});
}

static void print_counter_table(struct sheet *sheet, const struct shown *shown,
                                const size_t *columns, size_t count)
{
    const struct metric_summary *metrics = sheet->summary->metrics.items;
    const char *titles[COUNTERS_A_TABLE + 1] = {0};
    for (size_t i = 0; i < count; i++)
        titles[i] = metrics[columns[i]].definition.name;
    table_add_heading(&sheet->table, "In regions", titles);
    array_for_each (region, shown) {
        add_name(sheet, *region);
        for (size_t i = 0; i < count; i++) {
            const struct region_metric *entry = find_metric(*region, columns[i]);
            const char *unit = metrics[columns[i]].definition.unit;
            if (entry && entry->estimate)
                add_estimate(sheet, entry);
            else
                sheet_plain(sheet, quantity_of(entry ? entry->value : NAN, unit));
        }
    }
    sheet_flush(sheet);
}

static void print_counters(struct sheet *sheet, const struct shown *shown)
{
    const struct summary *summary = sheet->summary;
    AUTO_FREE size_t *columns = xcalloc(summary->metrics.count, sizeof *columns);
    size_t count = 0;
    for (size_t metric = 0; metric < summary->metrics.count; metric++)
        array_for_each (region, shown)
            if (summary->metrics.items[metric].energy != ENERGY_TOTAL &&
                find_metric(*region, metric)) {
                columns[count++] = metric;
                break;
            }
    size_t step = sheet->screen.width < 70 ? 1 : sheet->screen.width < 100 ? 3 : COUNTERS_A_TABLE;
    for (size_t i = 0; i < count; i += step)
        print_counter_table(sheet, shown, columns + i, count - i < step ? count - i : step);
}

static void print_spreads(struct sheet *sheet, const struct shown *shown, bool over_ranks)
{
    array_for_each (region, shown) {
        const struct spread *spread = over_ranks ? &(*region)->ranks : &(*region)->threads;
        bool is_new = over_ranks || spread->count > (*region)->ranks.count;
        if (spread->count < 2 || !is_new)
            continue;
        sheet_heading_once(sheet, over_ranks ? "Time over ranks" : "Time over threads",
                           SPREAD_TITLES);
        add_name(sheet, *region);
        sheet_spread(sheet, spread, "s");
    }
    sheet_flush(sheet);
}

void sheet_regions(struct sheet *sheet)
{
    struct shown shown = choose_longest(sheet->summary, sheet->full ? FULL_REGIONS : BRIEF_REGIONS);
    if (shown.count)
        print_tree(sheet, &shown);
    if (shown.count && sheet->full) {
        print_calls(sheet, &shown);
        print_counters(sheet, &shown);
        print_spreads(sheet, &shown, false);
        print_spreads(sheet, &shown, true);
    }
    free(shown.items);
}
