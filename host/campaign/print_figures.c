/* Figures for a paper. A bar is a confidence interval, except in the figure of runs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "campaign/matrix.h"
#include "campaign/print.h"
#include "campaign/svg.h"
#include "common/fail.h"

#define DASHED "stroke=\"#444\" stroke-dasharray=\"4 3\""

enum { PLOT_WIDTH = 420, PLOT_HEIGHT = 280, ROW = 22, MARGIN = 14, LEFT = 80, BELOW = 46 };

struct figure {
    FILE *out;
    const struct results *results;
    const struct column *column;
    const struct configuration *all;
    size_t count;
    struct texts *texts;
    double top, bottom; /* of the plot */
};

static const char *title_of(struct figure *figure, const struct column *column)
{
    const char *unit = column->metric.unit, *doubt = words_doubt(&column->quality);
    if (!*unit || strcmp(unit, "#") == 0)
        return texts_format(&figure->texts, "%s%s", column->label, doubt);
    return texts_format(&figure->texts, "%s (%s)%s", column->label, unit, doubt);
}

static double width_of(const char *text)
{
    AUTO_FREE char *clean = printable(text);
    return SVG_CHARACTER * (double)screen_columns(clean);
}

static void begin(struct figure *figure, double width, double plot_height, const char *title)
{
    AUTO_FREE char *method = words_method(figure->results);
    figure->top = MARGIN;
    figure->bottom = MARGIN + plot_height;
    svg_begin(figure->out, width, figure->bottom + BELOW, title, method);
}

/* Begins a figure with a line for each label. */
static void begin_rows(struct figure *figure, const struct strings *labels, struct svg_axis *x)
{
    double left = 0, overhang = fmax(0, width_of(x->title) - PLOT_WIDTH) / 2;
    array_for_each (label, labels)
        left = fmax(left, width_of(*label));
    left = fmax(left, overhang) + MARGIN;
    begin(figure, left + PLOT_WIDTH + 2 * MARGIN + overhang, ROW * (double)labels->count, x->title);
    svg_axis_fit(x, left, left + PLOT_WIDTH);
    svg_x_axis(figure->out, x, figure->top, figure->bottom);
    for (size_t i = 0; i < labels->count; i++)
        svg_text(figure->out, (struct svg_point){left - 6, figure->top + ROW * ((double)i + 0.5)},
                 "end", labels->items[i]);
}

static void draw_span(const struct figure *figure, const struct svg_axis *x, double y, double low,
                      double high, const char *style)
{
    svg_line(figure->out, (struct svg_point){svg_place(x, low), y},
             (struct svg_point){svg_place(x, high), y}, style);
}

/* The name of the baseline that all ratios have, or NULL. */
static const char *one_baseline(const struct figure *figure)
{
    const struct configuration *one = NULL;
    for (size_t i = 0; i < figure->count; i++) {
        const struct configuration *baseline = results_baseline(figure->results, i);
        if (one && baseline && baseline != one)
            return NULL;
        one = baseline ? baseline : one;
    }
    return one ? one->name : NULL;
}

static int draw_ratios(struct figure *figure)
{
    const struct results *results = figure->results;
    const char *baseline = one_baseline(figure);
    CLEANUP(strings_free) struct strings labels = {0};
    struct svg_axis x = svg_axis_new(NULL, true);
    for (size_t i = 0; i < figure->count; i++) {
        struct ratio ratio = figure->column->cells[i].ratio[ALL_RUNS];
        x.is_log &= !results_baseline(results, i) || !(fmin(ratio.low, ratio.value) <= 0);
    }
    svg_axis_include(&x, 1);
    for (size_t i = 0; i < figure->count; i++) {
        struct ratio ratio = figure->column->cells[i].ratio[ALL_RUNS];
        if (!results_baseline(results, i))
            continue;
        strings_add(&labels, baseline ? figure->all[i].name
                                      : texts_format(&figure->texts, "%s / %s", figure->all[i].name,
                                                     results_baseline(results, i)->name));
        svg_axis_include(&x, ratio.value);
        svg_axis_include(&x, ratio.low);
        svg_axis_include(&x, ratio.high);
    }
    if (!labels.count)
        return fail(EINVAL, "this campaign has no ratios; draw its runs, with --figure runs");
    x.title = texts_format(&figure->texts, "%s%s, as a ratio to %s%s", figure->column->label,
                           words_doubt(&figure->column->quality),
                           baseline ? baseline : "the baseline", x.is_log ? " (log scale)" : "");
    begin_rows(figure, &labels, &x);
    svg_line(figure->out, (struct svg_point){svg_place(&x, 1), figure->top},
             (struct svg_point){svg_place(&x, 1), figure->bottom}, DASHED);
    double y = figure->top - ROW / 2.0;
    for (size_t i = 0; i < figure->count; i++) {
        struct ratio ratio = figure->column->cells[i].ratio[ALL_RUNS];
        if (!results_baseline(results, i))
            continue;
        y += ROW;
        draw_span(figure, &x, y, ratio.low, ratio.high, svg_stroke(0));
        svg_marker(figure->out, (struct svg_point){svg_place(&x, ratio.value), y}, 0,
                   words_shows_difference(ratio));
    }
    return 0;
}

static int draw_runs(struct figure *figure)
{
    const struct results *results = figure->results;
    CLEANUP(strings_free) struct strings labels = {0};
    struct svg_axis x = svg_axis_new(title_of(figure, figure->column), false);
    array_for_each (index, &results->ranking) {
        struct sample sample = results_sample(results, figure->column, *index);
        strings_add(&labels, figure->all[*index].name);
        for (size_t block = 0; block < sample.count; block++)
            svg_axis_include(&x, sample.values[block]);
    }
    begin_rows(figure, &labels, &x);
    for (size_t row = 0; row < labels.count; row++) {
        struct sample sample = results_sample(results, figure->column, results->ranking.items[row]);
        struct quartiles quartiles = statistics_quartiles(sample);
        double y = figure->top + ROW * ((double)row + 0.5),
               median = svg_place(&x, quartiles.median);
        draw_span(figure, &x, y, quartiles.lower, quartiles.upper,
                  "stroke=\"#c6dcec\" stroke-width=\"16\"");
        for (size_t block = 0; block < sample.count; block++) {
            struct svg_point at = {svg_place(&x, sample.values[block]),
                                   y + 2.5 * ((double)(block % 5) - 2)};
            if (!isnan(at.x))
                fprintf(figure->out,
                        "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"1.8\" fill=\"#0072b2\"/>\n", at.x,
                        at.y);
        }
        svg_line(figure->out, (struct svg_point){median, y - 9}, (struct svg_point){median, y + 9},
                 "stroke=\"#000\" stroke-width=\"1.4\"");
    }
    return 0;
}

static void include_mean(struct svg_axis *axis, struct mean mean)
{
    svg_axis_include(axis, mean.value);
    svg_axis_include(axis, mean.low);
    svg_axis_include(axis, mean.high);
}

/* Begins a figure with two axes, and a legend beside them. */
static void begin_plot(struct figure *figure, struct svg_axis *x, struct svg_axis *y,
                       const struct strings *legend)
{
    double width = 0;
    array_for_each (label, legend)
        width = fmax(width, width_of(*label) + 2 * MARGIN);
    begin(figure, LEFT + PLOT_WIDTH + 2 * MARGIN + width,
          fmax(PLOT_HEIGHT, ROW * (double)legend->count),
          texts_format(&figure->texts, "%s against %s", y->title, x->title));
    svg_axis_fit(x, LEFT, LEFT + PLOT_WIDTH);
    svg_axis_fit(y, figure->bottom, figure->top);
    svg_x_axis(figure->out, x, figure->top, figure->bottom);
    svg_y_axis(figure->out, y, LEFT, LEFT + PLOT_WIDTH);
    for (size_t i = 0; i < legend->count; i++) {
        struct svg_point at = {LEFT + PLOT_WIDTH + 20, figure->top + ROW * ((double)i + 0.5)};
        svg_marker(figure->out, at, i, true);
        svg_text(figure->out, (struct svg_point){at.x + 10, at.y}, "start", legend->items[i]);
    }
}

static void draw_height(const struct figure *figure, double x, const struct svg_axis *y,
                        struct mean mean, const char *style)
{
    svg_line(figure->out, (struct svg_point){x, svg_place(y, mean.low)},
             (struct svg_point){x, svg_place(y, mean.high)}, style);
}

static int by_time(const void *left, const void *right, void *results)
{
    double a = results_time(results, *(const size_t *)left)->mean[ALL_RUNS].value;
    double b = results_time(results, *(const size_t *)right)->mean[ALL_RUNS].value;
    return COMPARE(a, b);
}

/* Names in the plot would run into each other, so those of the front are in a legend. */
static int draw_pareto(struct figure *figure)
{
    const struct results *results = figure->results;
    const struct column *energy = &results->columns.items[COLUMN_ENERGY];
    if (!energy->measured)
        return fail(EINVAL, "this campaign measured no energy, so it has no Pareto front");
    struct svg_axis x =
        svg_axis_new(title_of(figure, &results->columns.items[COLUMN_SECONDS]), false);
    struct svg_axis y = svg_axis_new(title_of(figure, energy), false);
    AUTO_FREE size_t *front = xcalloc(figure->count, sizeof *front);
    size_t count = 0;
    for (size_t i = 0; i < figure->count; i++) {
        include_mean(&x, results_time(results, i)->mean[ALL_RUNS]);
        include_mean(&y, energy->cells[i].mean[ALL_RUNS]);
        if (results->rows[i].is_on_front)
            front[count++] = i;
    }
    qsort_r(front, count, sizeof *front, by_time, (void *)results);
    CLEANUP(strings_free) struct strings legend = {0};
    for (size_t i = 0; i < count; i++)
        strings_add(&legend, figure->all[front[i]].name);
    begin_plot(figure, &x, &y, &legend);
    AUTO_FREE struct svg_point *points = xcalloc(figure->count, sizeof *points);
    for (size_t i = 0; i < figure->count; i++) {
        struct mean time = results_time(results, i)->mean[ALL_RUNS];
        struct mean joules = energy->cells[i].mean[ALL_RUNS];
        points[i] = (struct svg_point){svg_place(&x, time.value), svg_place(&y, joules.value)};
        draw_span(figure, &x, points[i].y, time.low, time.high, "stroke=\"#999\"");
        draw_height(figure, points[i].x, &y, joules, "stroke=\"#999\"");
        if (!results->rows[i].is_on_front)
            svg_marker(figure->out, points[i], 0, false);
    }
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count)
            svg_line(figure->out, points[front[i]], points[front[i + 1]], DASHED);
        svg_marker(figure->out, points[front[i]], i, true);
    }
    return 0;
}

struct parameter_point {
    size_t configuration, series;
    double x;
};

static int by_series(const void *left, const void *right)
{
    const struct parameter_point *a = left, *b = right;
    return a->series != b->series ? COMPARE(a->series, b->series) : COMPARE(a->x, b->x);
}

/* Words stand in the plan's order. Numbers that rise like 1, 2, 4, 8, 16 get a log axis. */
static bool place_values(const struct strings *values, double *ticks, struct svg_axis *x)
{
    bool are_numbers = true;
    double least = INFINITY, most = -INFINITY, sum = 0;
    for (size_t i = 0; i < values->count; i++) {
        ticks[i] = plan_number_of(values->items[i]);
        are_numbers &= isfinite(ticks[i]);
        least = fmin(least, ticks[i]);
        most = fmax(most, ticks[i]);
        sum += ticks[i];
    }
    x->is_log = are_numbers && least > 0 && most >= 8 * least &&
                sum / (double)values->count < 0.43 * (least + most);
    for (size_t i = 0; i < values->count; i++) {
        ticks[i] = are_numbers ? ticks[i] : (double)i;
        svg_axis_include(x, ticks[i]);
    }
    x->ticks = ticks;
    x->labels = values->items;
    x->count = values->count;
    return are_numbers;
}

/* Configurations that differ in this parameter alone make a line. */
static int draw_against(struct figure *figure, const char *parameter)
{
    CLEANUP(strings_free) struct strings values = {0};
    CLEANUP(strings_free) struct strings series = {0};
    AUTO_FREE struct parameter_point *points = xcalloc(figure->count, sizeof *points);
    struct svg_axis x = svg_axis_new(parameter, false);
    struct svg_axis y = svg_axis_new(title_of(figure, figure->column), false);
    size_t count = 0;
    for (size_t i = 0; i < figure->count; i++) {
        const char *value = facts_text(&figure->all[i].parameters, parameter);
        if (!value)
            continue;
        AUTO_FREE char *name = revision_name_without(&figure->all[i], parameter);
        strings_add_once(&values, value);
        points[count++] =
            (struct parameter_point){.configuration = i, .series = strings_add_once(&series, name)};
        include_mean(&y, figure->column->cells[i].mean[ALL_RUNS]);
    }
    AUTO_FREE double *ticks = xcalloc(figure->count, sizeof *ticks);
    bool are_numbers = place_values(&values, ticks, &x);
    for (struct parameter_point *point = points; point < points + count; point++)
        point->x = ticks[strings_add_once(
            &values, facts_text(&figure->all[point->configuration].parameters, parameter))];
    qsort(points, count, sizeof *points, by_series);
    begin_plot(figure, &x, &y, series.count > 1 ? &series : &(struct strings){0});
    struct svg_point last = {0};
    for (size_t i = 0; i < count; i++) {
        struct mean mean = figure->column->cells[points[i].configuration].mean[ALL_RUNS];
        struct svg_point at = {svg_place(&x, points[i].x), svg_place(&y, mean.value)};
        if (are_numbers && i && points[i - 1].series == points[i].series)
            svg_line(figure->out, last, at, svg_stroke(points[i].series));
        draw_height(figure, at.x, &y, mean, svg_stroke(points[i].series));
        svg_marker(figure->out, at, points[i].series, true);
        last = at;
    }
    return 0;
}

static int draw(struct figure *figure, const char *name)
{
    static const struct {
        const char *name;
        int (*draw)(struct figure *figure);
    } kinds[] = {{"ratios", draw_ratios}, {"runs", draw_runs}, {"pareto", draw_pareto}};
    CLEANUP(strings_free) struct strings names = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(name, kinds[i].name) == 0)
            return kinds[i].draw(figure);
        strings_add(&names, kinds[i].name);
    }
    plan_parameter_names(&figure->results->plan, &names);
    if (strings_contain(&names, name))
        return draw_against(figure, name);
    return matrix_refuse_unknown("figure", name, &names);
}

int campaign_write_figure(FILE *out, const struct results *results, const char *name)
{
    if (!results->ranking.count)
        return fail(EINVAL, "%s has no good run to draw", results->path);
    struct figure figure = {.out = out,
                            .results = results,
                            .column = results->headline,
                            .all = results->plan.configurations.items,
                            .count = results->plan.configurations.count};
    if (!name)
        name = plan_comparisons(&results->plan) ? "ratios" : "runs";
    int error = draw(&figure, name);
    if (!error)
        svg_end(out);
    texts_free(&figure.texts);
    return error;
}
