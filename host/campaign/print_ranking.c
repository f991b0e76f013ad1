#include "base/table.h"
#include "campaign/print.h"

enum { MOST_COLUMNS = 5, MOST_NAMED = 6 };

struct ranking_columns {
    const struct column *items[MOST_COLUMNS];
    size_t count;
};

static void add_column(struct ranking_columns *columns, const struct column *column)
{
    for (size_t i = 0; i < columns->count; i++)
        if (columns->items[i] == column)
            return;
    if (column->measured && columns->count < MOST_COLUMNS)
        columns->items[columns->count++] = column;
}

/* The headline, and then the chosen columns, or else energy, time and the formulas. */
static struct ranking_columns columns_of(const struct results *results)
{
    struct ranking_columns columns = {0};
    add_column(&columns, results->headline);
    array_for_each (column, &results->measured)
        if (results->revision.columns.count || *column - results->columns.items <= COLUMN_SECONDS ||
            plan_defines(&results->plan.derive, (*column)->metric.name))
            add_column(&columns, *column);
    return columns;
}

static void add_heading(struct table *table, const struct ranking_columns *columns, bool has_ratios)
{
    CLEANUP(strings_free) struct strings titles = {0};
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = columns->items[i];
        strings_format(&titles, "%s%s", column->label, words_sign(&column->quality));
        if (i == 0)
            strings_add(&titles, "+/-");
    }
    if (has_ratios)
        strings_add(&titles, "to its baseline");
    table_add_heading(table, "Ranking", (const char *const *)titles.items);
}

void campaign_write_ranking(const struct screen *screen, const struct results *results)
{
    struct ranking_columns columns = columns_of(results);
    const struct column *headline = results->headline;
    bool has_ratios = plan_comparisons(&results->plan);
    int digits = snprintf(NULL, 0, "%zu", results->ranking.count);
    struct table table = {0};
    add_heading(&table, &columns, has_ratios);
    for (size_t place = 0; place < results->ranking.count; place++) {
        size_t index = results->ranking.items[place];
        struct mean mean = headline->cells[index].mean[ALL_RUNS];
        struct table_row *row = table_add_row(&table, "  %*zu  %s", digits, place + 1,
                                              results->plan.configurations.items[index].name);
        snprintf(row->note, sizeof row->note, "%s", results->rows[index].is_on_front ? " (P)" : "");
        table_add_figure(&table, STYLE_PLAIN, "", quantity_of(mean.value, headline->metric.unit));
        table_add_figure(&table, STYLE_DIM, "",
                         quantity_of(mean.high - mean.value, headline->metric.unit));
        for (size_t i = 1; i < columns.count; i++)
            table_add_figure(&table, STYLE_PLAIN, "",
                             quantity_of(columns.items[i]->cells[index].mean[ALL_RUNS].value,
                                         columns.items[i]->metric.unit));
        struct ratio ratio = headline->cells[index].ratio[ALL_RUNS];
        if (results_baseline(results, index))
            table_add_text(&table, words_shows_difference(ratio) ? STYLE_ACCENT : STYLE_DIM,
                           words_ratio(ratio).text);
        else if (has_ratios)
            table_add_text(&table, STYLE_DIM, "baseline");
    }
    table_print(&table, screen);
    if (results->columns.items[COLUMN_ENERGY].measured)
        screen_paragraph(
            screen, STYLE_DIM, "  (P) ", "%s",
            "on the Pareto front: by their means, none beats it in both energy and time");
    fputc('\n', screen->out);
}

char *words_winner(const struct results *results)
{
    const struct column *column = results->headline;
    const struct configuration *all = results->plan.configurations.items;
    size_t first = results->ranking.items[0], second = results->ranking.items[1];
    CLEANUP(strings_free) struct strings close = {0};
    for (size_t place = 1; place < results->ranking.count; place++)
        if (results->rows[results->ranking.items[place]].is_tied && close.count <= MOST_NAMED)
            strings_format(&close, close.count < MOST_NAMED ? "'%s'" : "and more",
                           all[results->ranking.items[place]].name);
    AUTO_FREE char *names = strings_join(&close, ", ");
    AUTO_FREE char *rest = close.count
                               ? xasprintf("no difference is shown to %s", names)
                               : xasprintf("the next, '%s', %s %s", all[second].name, column->verb,
                                           words_change(results->rows[second].to_first).text);
    return xasprintf(
        "'%s' %s the %s %s%s%s; %s", all[first].name, column->verb,
        results->ranks_most_first ? "most" : "least", column->label, words_doubt(&column->quality),
        results->rows[first].failures ? " in those of its runs that did not fail" : "", rest);
}
