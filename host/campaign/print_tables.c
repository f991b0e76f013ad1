/* Tables for a paper: of means and of ratios, in Markdown or LaTeX. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "campaign/print.h"

/* As many as fit across a page. Further metrics get further tables. */
enum { METRICS_IN_A_TABLE = 5 };

#define CAPTION_OF_RATIOS                                                                          \
    "Ratios to the baseline. Where an interval contains 1, no difference is shown."
#define CAPTION_OF_TESTS                                                                           \
    "Signed-rank tests against the baseline. A positive r means more than the baseline."

struct markup {
    void (*text)(FILE *out, const char *text);
    void (*begin)(FILE *out, const char *caption, const char *label, size_t left, size_t right);
    void (*rule)(FILE *out, size_t left, size_t right);
    const char *row_begin, *between, *row_end, *rows_end, *end, *plus_minus, *note, *note_end;
};

struct paper_table {
    FILE *out;
    const struct markup *markup;
    const struct results *results;
    ARRAY(const struct column *) columns; /* a part of results.measured */
    size_t part;                          /* from 0; the first has the method and the notes */
    bool of_ratios;
};

static void markdown_text(FILE *out, const char *text)
{
    AUTO_FREE char *clean = printable(text);
    for (const char *at = clean; *at; at++)
        fprintf(out, "%s%c", strchr("\\`*_[]<>|&~$#", *at) ? "\\" : "", *at);
}

static void markdown_begin(FILE *out, const char *caption, const char *label, size_t left,
                           size_t right)
{
    markdown_text(out, caption);
    fputs("\n\n", out);
}

static void markdown_rule(FILE *out, size_t left, size_t right)
{
    for (size_t i = 0; i < left + right; i++)
        fputs(i < left ? "|:--" : "|--:", out);
    fputs("|\n", out);
}

static void latex_text(FILE *out, const char *text)
{
    static const char *const named[128] = {
        ['\\'] = "\\textbackslash{}", ['~'] = "\\textasciitilde{}", ['^'] = "\\textasciicircum{}",
        ['<'] = "\\textless{}",       ['>'] = "\\textgreater{}",    ['|'] = "\\textbar{}",
        ['`'] = "\\textasciigrave{}", ['"'] = "\\texttt{\\char34}",
    };
    AUTO_FREE char *clean = printable(text);
    for (const char *at = clean; *at; at++) {
        /* The end of a row takes a [ or * that follows, and -- would become a dash. */
        bool apart = strchr("[*", *at) || (*at == '-' && at[1] == '-');
        if (!(*at & 0x80) && named[(int)*at])
            fputs(named[(int)*at], out);
        else
            fprintf(out, apart ? "{%c}" : strchr("#$%&_{}", *at) ? "\\%c" : "%c", *at);
    }
}

static void latex_begin(FILE *out, const char *caption, const char *label, size_t left,
                        size_t right)
{
    fputs("\\begin{table*}\n\\centering\\footnotesize\n\\caption{", out);
    latex_text(out, caption);
    fprintf(out, "}\n\\label{%s}\n", label);
    fputs("\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n"
          "\\begin{tabular}{",
          out);
    for (size_t i = 0; i < left + right; i++)
        fputc(i < left ? 'l' : 'r', out);
    fputs("}\n\\toprule\n", out);
}

static void latex_rule(FILE *out, size_t left, size_t right)
{
    fputs("\\midrule\n", out);
}

static const struct markup markdown = {
    .text = markdown_text,
    .begin = markdown_begin,
    .rule = markdown_rule,
    .row_begin = "| ",
    .between = " | ",
    .row_end = " |\n",
    .rows_end = "\n",
    .end = "",
    .plus_minus = " \u00b1 ",
    .note = "Note: ",
    .note_end = "\n\n",
};

static const struct markup latex = {
    .text = latex_text,
    .begin = latex_begin,
    .rule = latex_rule,
    .row_begin = "",
    .between = " & ",
    .row_end = " \\\\\n",
    .rows_end = "\\bottomrule\n\\end{tabular}}\n",
    .end = "\\end{table*}\n\n",
    .plus_minus = " $\\pm$ ",
    .note = "\\par\\smallskip\\raggedright Note: ",
    .note_end = "\\par\n",
};

/* "tab:study-results:means", of the characters that a label can always have. */
static char *label_of(const struct paper_table *table)
{
    AUTO_FREE char *path = realpath(table->results->path, NULL);
    char *name = path ? strrchr(path, '/') + 1 : (char[]){""};
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) || (*at & 0x80))
            *at = '-';
    static const char *const kinds[2][2] = {{"means", "ratios"}, {"medians", "tests"}};
    const char *kind = kinds[table->results->shows_medians][table->of_ratios];
    if (table->part)
        return xasprintf("tab:%s:%s-%zu", name, kind, table->part + 1);
    return xasprintf("tab:%s:%s", name, kind);
}

static void write_head(const struct paper_table *table, const char *caption)
{
    const struct markup *markup = table->markup;
    size_t left = 1 + table->of_ratios, right = 1 + table->columns.count;
    AUTO_FREE char *label = label_of(table);
    markup->begin(table->out, caption, label, left, right);
    fprintf(table->out, "%sconfiguration%s", markup->row_begin, markup->between);
    if (table->of_ratios)
        fprintf(table->out, "baseline%s", markup->between);
    fputs(table->of_ratios ? "pairs" : "runs", table->out);
    array_for_each (item, &table->columns) {
        const struct column *column = *item;
        bool with_unit =
            !table->of_ratios && *column->metric.unit && strcmp(column->metric.unit, "#") != 0;
        AUTO_FREE char *title = xasprintf("%s%s%s%s%s", column->label, with_unit ? " (" : "",
                                          with_unit ? column->metric.unit : "",
                                          with_unit ? ")" : "", words_sign(&column->quality));
        fputs(markup->between, table->out);
        markup->text(table->out, title);
    }
    fputs(markup->row_end, table->out);
    markup->rule(table->out, left, right);
}

/* To two digits of the spread, and at most six of the value. */
static int decimals_for(double value, double spread)
{
    double finest = fmax(spread, fabs(value) * (isnan(spread) ? 1e-2 : 1e-4));
    return finest > 0 ? (int)fmin(15, fmax(0, 1 - floor(log10(finest)))) : 0;
}

static void write_median(const struct paper_table *table, struct quartiles quartiles)
{
    int decimals = decimals_for(quartiles.median, quartiles.upper - quartiles.lower);
    if (isnan(quartiles.median))
        fputc('-', table->out);
    else
        fprintf(table->out, "%.*f [%.*f, %.*f]", decimals, quartiles.median, decimals,
                quartiles.lower, decimals, quartiles.upper);
}

static void write_mean(const struct paper_table *table, struct mean mean)
{
    double reach = mean.high - mean.value;
    int decimals = decimals_for(mean.value, reach);
    if (!mean.count)
        fputc('-', table->out);
    else
        fprintf(table->out, "%.*f", decimals, mean.value);
    if (mean.count > 1)
        fprintf(table->out, "%s%.*f", table->markup->plus_minus, decimals, reach);
}

static void write_row(const struct paper_table *table, size_t index, enum run_subset subset)
{
    const struct markup *markup = table->markup;
    const struct results *results = table->results;
    const struct result_cell *time = results_time(results, index);
    fputs(markup->row_begin, table->out);
    markup->text(table->out, results->plan.configurations.items[index].name);
    fputs(subset == WITHOUT_OUTLIERS ? ", without outliers" : "", table->out);
    if (table->of_ratios) {
        fputs(markup->between, table->out);
        markup->text(table->out, results_baseline(results, index)->name);
    }
    fprintf(table->out, "%s%zu", markup->between,
            table->of_ratios ? time->ratio[subset].count : time->mean[subset].count);
    array_for_each (column, &table->columns) {
        const struct result_cell *cell = &(*column)->cells[index];
        fputs(markup->between, table->out);
        if (results->shows_medians && table->of_ratios)
            fputs(words_rank_test(results_rank_test(results, *column, index)).text, table->out);
        else if (results->shows_medians)
            write_median(table, statistics_quartiles(results_sample(results, *column, index)));
        else if (!table->of_ratios)
            write_mean(table, cell->mean[subset]);
        else if (isnan(cell->ratio[subset].low))
            fputs(words_verdict(cell->ratio[subset].verdict), table->out);
        else
            fputs(words_ratio(cell->ratio[subset]).text, table->out);
    }
    fputs(markup->row_end, table->out);
}

static void write_table(const struct paper_table *table, const char *caption)
{
    const struct results *results = table->results;
    write_head(table, caption);
    for (size_t i = 0; i < results->plan.configurations.count; i++) {
        const struct mean *time = results_time(results, i)->mean;
        if (table->of_ratios && !results_baseline(results, i))
            continue;
        write_row(table, i, ALL_RUNS);
        if (results->shows_medians)
            continue;
        if (table->of_ratios ? words_outliers_matter(results, i)
                             : time[ALL_RUNS].count != time[WITHOUT_OUTLIERS].count)
            write_row(table, i, WITHOUT_OUTLIERS);
    }
    fputs(table->markup->rows_end, table->out);
    for (size_t i = 0; !table->part && !table->of_ratios && i < results->notes.count; i++) {
        fputs(table->markup->note, table->out);
        table->markup->text(table->out, results->notes.items[i]);
        fputs(table->markup->note_end, table->out);
    }
    fputs(table->markup->end, table->out);
}

static char *caption_of(const struct paper_table *table)
{
    const struct results *results = table->results;
    CLEANUP(strings_free) struct strings parts = {0};
    AUTO_FREE char *method = words_method(results);
    strings_add(&parts, !table->part ? method : "Further metrics of the same runs.");
    if (!table->part && results->excluded)
        strings_format(&parts, "%zu of %zu runs failed or were invalid, and are left out.",
                       results->excluded, results->runs);
    array_for_each (column, &table->columns) {
        AUTO_FREE char *why = entry_mark(&(*column)->quality);
        if (why)
            strings_format_once(&parts, "(%s) %s.", words_sign(&(*column)->quality) + 1, why);
    }
    return strings_join(&parts, " ");
}

static int write_tables(FILE *out, const struct markup *markup, const struct results *results)
{
    size_t count = results->measured.count;
    for (size_t first = 0; first == 0 || first < count; first += METRICS_IN_A_TABLE) {
        struct paper_table table = {
            .out = out, .markup = markup, .results = results, .part = first / METRICS_IN_A_TABLE};
        table.columns.items = count ? results->measured.items + first : NULL;
        table.columns.count = MIN(count - first, METRICS_IN_A_TABLE);
        AUTO_FREE char *caption = caption_of(&table);
        write_table(&table, caption);
        table.of_ratios = true;
        if (plan_comparisons(&results->plan))
            write_table(&table, results->shows_medians ? CAPTION_OF_TESTS : CAPTION_OF_RATIOS);
    }
    return 0;
}

int campaign_write_markdown(FILE *out, const struct results *results)
{
    return write_tables(out, &markdown, results);
}

int campaign_write_latex(FILE *out, const struct results *results)
{
    fputs("% Needs \\usepackage{booktabs,graphicx}.\n", out);
    return write_tables(out, &latex, results);
}
