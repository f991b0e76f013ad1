#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/table.h"
#include "campaign/print.h"

enum { MOST_LISTED = 20, FEWEST_TO_RANK = 3, MOST_IN_FULL = 5 };

/* Most default metrics would bury the results, so they are listed only on request. */
static bool is_detail(const struct results *results, const struct column *column)
{
    static const char *const details[] = {
        "user-time",    "system-time",      "queue-time",  "mean:pss",   "mean:rss",
        "io-read",      "io-write",         "disk-read",   "disk-write", "page-faults",
        "major-faults", "context-switches", "mean:threads"};
    if (results->shows_all || results->revision.columns.count || column == results->headline ||
        results->plan.events.count || results->plan.sets.count)
        return false;
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (strcmp(column->metric.name, details[i]) == 0)
            return true;
    return false;
}

static bool hides_details(const struct results *results)
{
    array_for_each (column, &results->measured)
        if (is_detail(results, *column))
            return true;
    return false;
}

static void add_median_row(struct table *table, const struct results *results,
                           const struct column *column, size_t configuration)
{
    struct quartiles quartiles =
        statistics_quartiles(results_sample(results, column, configuration));
    struct table_row *row = table_add_row(table, "  %s", column->label);
    snprintf(row->note, sizeof row->note, "%s", words_sign(&column->quality));
    table_add_figure(table, STYLE_PLAIN, "", quantity_of(quartiles.median, column->metric.unit));
    table_add_figure(table, STYLE_DIM, "", quantity_of(quartiles.lower, column->metric.unit));
    table_add_figure(table, STYLE_DIM, "to ", quantity_of(quartiles.upper, column->metric.unit));
    if (results_baseline(results, configuration))
        table_add_text(table, STYLE_PLAIN,
                       words_rank_test(results_rank_test(results, column, configuration)).text);
}

static void add_row(struct table *table, const struct column *column, size_t configuration,
                    enum run_subset subset)
{
    struct mean mean = column->cells[configuration].mean[subset];
    struct ratio ratio = column->cells[configuration].ratio[subset];
    struct table_row *row = table_add_row(table, "  %s%s", column->label,
                                          subset == ALL_RUNS ? "" : " without outliers");
    snprintf(row->note, sizeof row->note, "%s", words_sign(&column->quality));
    table_add_figure(table, STYLE_PLAIN, "", quantity_of(mean.value, column->metric.unit));
    if (mean.count > 1)
        table_add_figure(table, STYLE_DIM, "+/- ",
                         quantity_of(mean.high - mean.value, column->metric.unit));
    else
        table_add_text(table, STYLE_DIM, "");
    if (!ratio.count || isnan(ratio.value))
        return;
    /* Padded, so that a ratio without an interval stands under the other ratios. */
    AUTO_FREE char *text =
        xasprintf("%-*s", (int)sizeof "1.000 [1.000, 1.000]" - 1, words_ratio(ratio).text);
    table_add_text(table, STYLE_PLAIN, text);
    table_add_text(table, words_shows_difference(ratio) ? STYLE_ACCENT : STYLE_DIM,
                   words_change(ratio).text);
}

static void write_configuration(const struct screen *screen, const struct results *results,
                                size_t index)
{
    const struct configuration *configuration = &results->plan.configurations.items[index];
    const struct configuration *baseline = results_baseline(results, index);
    size_t runs = results_time(results, index)->mean[ALL_RUNS].count;
    bool named = !text_starts_with(configuration->name, configuration->command);
    screen_paragraph(screen, STYLE_BOLD, "", "%s%s%s (%zu run%s%s%s)", configuration->name,
                     named ? ": " : "", named ? configuration->command : "", runs,
                     text_plural(runs), baseline ? ", against " : "",
                     baseline ? baseline->name : "");
    struct table table = {0};
    array_for_each (column, &results->measured) {
        if (!runs || is_detail(results, *column))
            continue;
        if (results->shows_medians)
            add_median_row(&table, results, *column, index);
        else
            add_row(&table, *column, index, ALL_RUNS);
    }
    if (results->rows[index].idle.count && !plan_has_one_idle_group(&results->plan)) {
        table_add_row(&table, "  idle power");
        table_add_figure(&table, STYLE_PLAIN, "",
                         quantity_of(results->rows[index].idle.value, "W"));
    }
    for (size_t i = COLUMN_ENERGY; i <= COLUMN_SECONDS; i++)
        if (results->columns.items[i].measured && !results->shows_medians &&
            words_outliers_matter(results, index))
            add_row(&table, &results->columns.items[i], index, WITHOUT_OUTLIERS);
    table_print(&table, screen);
    fputc('\n', screen->out);
}

struct odd_runs {
    const struct screen *screen;
    size_t left_out;
    struct strings outliers;
};

static void list_run(void *context, const struct log_entry *run,
                     const struct configuration *configuration, bool is_outlier)
{
    struct odd_runs *listing = context;
    if (run->status != RUN_OK && listing->left_out++ < MOST_LISTED)
        screen_paragraph(listing->screen, STYLE_ERROR, "Left out: ", "run %" PRIu64 " of %s: %s",
                         run->number, configuration->name, or_empty(run->reason));
    if (is_outlier && listing->outliers.count <= MOST_LISTED)
        strings_format(&listing->outliers,
                       listing->outliers.count < MOST_LISTED ? "%" PRIu64 : "...", run->number);
}

static int write_odd_runs(const struct screen *screen, const struct results *results)
{
    if (!results->excluded && !results->outliers)
        return 0;
    struct odd_runs listing = {.screen = screen};
    int error = results_each_run(results, list_run, &listing);
    if (listing.left_out > MOST_LISTED)
        screen_paragraph(screen, STYLE_ERROR,
                         "Left out: ", "%zu more, which runs.csv and --json list",
                         listing.left_out - MOST_LISTED);
    AUTO_FREE char *outliers = strings_join(&listing.outliers, ", ");
    if (results->outliers)
        screen_paragraph(screen, STYLE_WARNING,
                         "Outliers: ", "run %s; kept in, except where stated", outliers);
    strings_free(&listing.outliers);
    return error;
}

/* NULL if it has none to explain: the columns that follow from energy share its mark. */
static char *mark_of(const struct results *results, size_t index)
{
    const struct column *column = &results->columns.items[index];
    bool has_mark_of_energy = index > COLUMN_SECONDS && index < FIXED_COLUMNS;
    return has_mark_of_energy || is_detail(results, column) ? NULL : entry_mark(&column->quality);
}

/* Each reason once, after the metrics that share it. */
static void write_marks(const struct screen *screen, const struct results *results)
{
    CLEANUP(strings_free) struct strings written = {0};
    for (size_t first = 0; first < results->columns.count; first++) {
        AUTO_FREE char *mark = mark_of(results, first);
        if (!mark || strings_contain(&written, mark))
            continue;
        strings_add(&written, mark);
        CLEANUP(strings_free) struct strings labels = {0};
        for (size_t i = first; i < results->columns.count; i++) {
            AUTO_FREE char *other = mark_of(results, i);
            if (other && strcmp(other, mark) == 0)
                strings_add(&labels, results->columns.items[i].label);
        }
        AUTO_FREE char *list = strings_join(&labels, ", ");
        AUTO_FREE char *sign = xasprintf("%s ", words_sign(&results->columns.items[first].quality));
        screen_paragraph(screen, STYLE_WARNING, sign + 1, "%s: %s", list, mark);
    }
}

static void write_remarks(const struct screen *screen, const struct results *results)
{
    write_marks(screen, results);
    array_for_each (note, &results->notes)
        screen_paragraph(screen, STYLE_WARNING, "Note: ", "%s", *note);
    AUTO_FREE char *method = words_method(results);
    screen_paragraph(screen, STYLE_DIM, "", "%s", method);
    if (results->own_cpu_seconds >= 0)
        screen_paragraph(screen, STYLE_DIM, "", "Recording took %s of CPU time in a run.",
                         quantity_of(results->own_cpu_seconds, "s").text);
}

static void write_conclusion(const struct screen *screen, const struct results *results,
                             size_t index)
{
    for (size_t i = 0; i < results->columns.count; i++) {
        const struct column *column = &results->columns.items[i];
        if (!column->measured || (i > COLUMN_SECONDS && column != results->headline))
            continue;
        AUTO_FREE char *sentence = words_sentence(results, column, index);
        screen_paragraph(screen, column == results->headline ? STYLE_BOLD : STYLE_PLAIN, "", "%s",
                         sentence);
        const struct ratio *ratio = column->cells[index].ratio;
        if (ratio[ALL_RUNS].verdict != ratio[WITHOUT_OUTLIERS].verdict)
            screen_paragraph(screen, STYLE_WARNING, "  but without outliers: ", "%s",
                             words_change(ratio[WITHOUT_OUTLIERS]).text);
    }
}

int campaign_write_text(FILE *out, const struct results *results)
{
    struct screen screen = screen_for(out);
    fputc('\n', out);
    size_t count = results->plan.configurations.count;
    bool is_ranked = results->ranking.count >= FEWEST_TO_RANK;
    bool in_full =
        !is_ranked || count <= MOST_IN_FULL || results->shows_all || results->shows_medians;
    for (size_t i = 0; in_full && i < count; i++)
        write_configuration(&screen, results, i);
    if (is_ranked)
        campaign_write_ranking(&screen, results);
    int error = write_odd_runs(&screen, results);
    write_remarks(&screen, results);
    if (!in_full || hides_details(results))
        screen_paragraph(&screen, STYLE_DIM, "",
                         "`metrihost report` with --all lists every metric of each.");
    fputc('\n', out);
    if (is_ranked) {
        AUTO_FREE char *winner = words_winner(results);
        screen_paragraph(&screen, STYLE_BOLD, "", "%s", winner);
    }
    for (size_t i = 0; in_full && i < count; i++)
        if (results_baseline(results, i))
            write_conclusion(&screen, results, i);
    return error;
}
