/* Derived metrics, over totals and over the buckets of the timelines. */
#include "analysis/summary_builder.h"

#include "common/fail.h"

static int add_formula(struct summary_builder *builder, const char *definition,
                       struct strings *names)
{
    struct formula formula;
    int error = formula_parse(&formula, definition, names);
    if (error)
        return error;
    CLEANUP(strings_free) struct strings units = {0};
    array_for_each (metric, &builder->summary->metrics)
        strings_add(&units, metric->definition.unit);
    AUTO_FREE char *unit = formula_unit(&formula, names, &units);
    strings_add(names, formula.name);
    *array_push(&builder->formulas) = formula;
    *array_push(&builder->summary->metrics) = (struct metric_summary){
        .definition = {.name = builder_keep(builder, formula.name),
                       .unit = builder_keep(builder, unit),
                       .description = ""},
        .plugin = "",
        .kind = METRIC_DERIVED,
        .formula = builder_keep(builder, formula.expression),
        .scope = SCOPE_RUN,
        .figures = figures_unknown(),
    };
    return 0;
}

int derive_parse(struct summary_builder *builder)
{
    const struct strings *asked = &builder->options->derive;
    CLEANUP(strings_free) struct strings names = {0};
    array_for_each (metric, &builder->summary->metrics)
        strings_add(&names, metric->definition.name);
    array_for_each (definition, &builder->stored_formulas)
        if (add_formula(builder, *definition, &names) != 0)
            builder_problem(builder, METRIHOST_WARNING, "derive", fail_message(), NULL);
    array_for_each (definition, asked) {
        if (strings_contain(&builder->stored_formulas, *definition))
            continue;
        int error = add_formula(builder, *definition, &names);
        if (error)
            return error;
    }
    return 0;
}

struct figures *derive_blank_figures(const struct summary_builder *builder)
{
    struct figures *figures = xcalloc(builder->summary->metrics.count, sizeof *figures);
    for (size_t i = 0; i < builder->summary->metrics.count; i++)
        figures[i] = figures_unknown();
    return figures;
}

void derive_figures(const struct summary_builder *builder, struct figures *figures, double seconds)
{
    if (builder->formulas.count == 0)
        return;
    const struct metric_summary *metrics = builder->summary->metrics.items;
    size_t count = builder->summary->metrics.count;
    AUTO_FREE double *values = xcalloc(count, sizeof *values);
    /* As in a run twice as long: a ratio stays as it is, and an amount doubles. */
    AUTO_FREE double *doubled = xcalloc(count, sizeof *doubled);
    for (size_t i = 0; i < builder->measured; i++) {
        values[i] = figures_value(&figures[i], &metrics[i]);
        doubled[i] = metrics[i].kind == METRIC_COUNTER ? 2 * values[i] : values[i];
    }
    for (size_t i = builder->measured; i < count; i++) {
        const struct formula *formula = &builder->formulas.items[i - builder->measured];
        struct figures derived = figures_unknown();
        derived.total = values[i] = formula_evaluate(formula, values, seconds);
        doubled[i] = formula_evaluate(formula, doubled, 2 * seconds);
        if (values[i] != 0 && doubled[i] == 2 * values[i] && seconds > 0)
            derived.rate = values[i] / seconds;
        array_for_each (input, &formula->inputs) {
            quality_add(&derived.quality, &figures[*input].quality);
            if (input == formula->inputs.items || figures[*input].samples < derived.samples)
                derived.samples = figures[*input].samples;
        }
        derived.quality.missed = 0;
        figures[i] = derived;
    }
}

/* A counter's buckets hold rates: what it would count in one second. */
static void derive_timeline(struct summary_builder *builder, const struct formula *formula,
                            struct metric_summary *metric, bool has_extremes)
{
    const struct metric_summary *metrics = builder->summary->metrics.items;
    array_for_each (input, &formula->inputs)
        if (metrics[*input].timeline.count == 0)
            return;
    if (formula->inputs.count == 0)
        return;
    struct timeline *timeline = &metric->timeline;
    *timeline = metrics[formula->inputs.items[0]].timeline;
    timeline->buckets = xcalloc(timeline->count, sizeof *timeline->buckets);
    AUTO_FREE double *values = xcalloc(builder->summary->metrics.count, sizeof *values);
    struct spread spread = {0};
    for (size_t i = 0; i < timeline->count; i++) {
        array_for_each (input, &formula->inputs)
            if (metrics[*input].definition.is_peak)
                values[*input] = metrics[*input].figures.max;
            else
                values[*input] = metrics[*input].timeline.buckets[i].mean;
        double value = formula_evaluate(formula, values, 1);
        timeline->buckets[i] = (struct bucket){value, value, value};
        spread_add(&spread, value, NULL);
    }
    if (has_extremes && spread.count && isnan(metric->figures.rate)) {
        metric->figures.min = spread.min;
        metric->figures.mean = spread.mean;
        metric->figures.max = spread.max;
    }
}

void derive_metrics(struct summary_builder *builder)
{
    struct summary *summary = builder->summary;
    if (builder->formulas.count == 0)
        return;
    AUTO_FREE struct figures *figures = xcalloc(summary->metrics.count, sizeof *figures);
    /* A formula of peaks alone is one number too. A formula's inputs come before it. */
    AUTO_FREE bool *varies = xcalloc(summary->metrics.count, sizeof *varies);
    for (size_t i = 0; i < builder->measured; i++) {
        figures[i] = summary->metrics.items[i].figures;
        varies[i] = !summary->metrics.items[i].definition.is_peak;
    }
    derive_figures(builder, figures, summary->seconds);
    for (size_t i = builder->measured; i < summary->metrics.count; i++) {
        const struct formula *formula = &builder->formulas.items[i - builder->measured];
        array_for_each (input, &formula->inputs)
            varies[i] |= varies[*input];
        summary->metrics.items[i].figures = figures[i];
        derive_timeline(builder, formula, &summary->metrics.items[i], varies[i]);
    }
}
