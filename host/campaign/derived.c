#include "campaign/outcome.h"

#include <stdlib.h>
#include <string.h>

#include "common/fail.h"
#include "model/formula.h"

/* What a formula may name, side by side. */
struct operands {
    struct strings names, units;
    ARRAY(double) numbers;
    ARRAY(struct quality) qualities;
};

static void operands_free(struct operands *operands)
{
    strings_free(&operands->names);
    strings_free(&operands->units);
    free(operands->numbers.items);
    free(operands->qualities.items);
}

static void add_operand(struct operands *operands, const char *name, struct run_value value)
{
    if (strings_contain(&operands->names, name))
        return;
    strings_add(&operands->names, name);
    strings_add(&operands->units, or_empty(value.unit));
    *array_push(&operands->numbers) = value.number;
    *array_push(&operands->qualities) = value.quality;
}

/* The value "mean:rss" is also "rss", as in the formulas of a run. */
static void add_values(struct operands *operands, const struct log_entry *run)
{
    static const char *const prefixes[] = {"", "mean:", "max:", "metric:"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        array_for_each (value, &run->values)
            if (text_starts_with(value->name, prefixes[i]) &&
                strcmp(value->name, VALUE_SECONDS) != 0)
                add_operand(operands, value->name + strlen(prefixes[i]), *value);
}

static int add_formula(struct log_entry *run, struct operands *operands, const char *definition)
{
    CLEANUP(formula_free) struct formula formula = {0};
    int error = formula_parse(&formula, definition, &operands->names);
    if (error)
        return error;
    AUTO_FREE char *unit = formula_unit(&formula, &operands->names, &operands->units);
    struct run_value value = {.name = formula.name, .unit = unit, .quality = QUALITY_EXACT};
    value.number =
        formula_evaluate(&formula, operands->numbers.items, entry_number(run, VALUE_SECONDS));
    array_for_each (input, &formula.inputs)
        quality_add(&value.quality, &operands->qualities.items[*input]);
    add_operand(operands, formula.name, value);
    if (entry_reserves(formula.name))
        value.name = texts_format(&run->texts, "metric:%s", formula.name);
    entry_set_value(run, value);
    return 0;
}

int derived_add(struct log_entry *run, const struct plan *plan,
                const struct configuration *configuration, const struct strings *formulas)
{
    if (!formulas->count)
        return 0;
    CLEANUP(operands_free) struct operands operands = {0};
    add_values(&operands, run);
    /* A parameter that only other configurations have is unknown, which is no error. */
    CLEANUP(strings_free) struct strings parameters = {0};
    plan_parameter_names(plan, &parameters);
    array_for_each (name, &parameters) {
        double number = plan_number_of(facts_text(&configuration->parameters, *name));
        add_operand(&operands, *name,
                    (struct run_value){.number = number, .quality = QUALITY_EXACT});
    }
    const char *cause = NULL;
    int first_error = 0;
    array_for_each (definition, formulas) {
        int error = add_formula(run, &operands, *definition);
        if (error && !first_error) {
            first_error = error;
            cause = entry_keep(run, fail_message());
        }
    }
    return first_error ? fail(-first_error, "%s", cause) : 0;
}

/* What the formula would be if all that the run has in `unit` were twice as much. */
static double with_doubled(const struct log_entry *run, const struct plan *plan,
                           const struct configuration *configuration, const char *name,
                           const char *unit)
{
    CLEANUP(entry_free) struct log_entry changed = entry_new(ENTRY_OTHER);
    array_for_each (value, &run->values) {
        struct run_value copy = *value;
        copy.number *= unit && strcmp(value->unit, unit) == 0 ? 2 : 1;
        if (!plan_defines(&plan->derive, value->name))
            entry_set_value(&changed, copy);
    }
    derived_add(&changed, plan, configuration, &plan->derive);
    return entry_number(&changed, name);
}

bool derived_falls_with_cost(const struct log_entry *run, const struct plan *plan,
                             const struct configuration *configuration, const char *name)
{
    double as_run = with_doubled(run, plan, configuration, name, NULL);
    double hungrier = with_doubled(run, plan, configuration, name, "J");
    double slower = with_doubled(run, plan, configuration, name, "s");
    return fmax(hungrier, slower) <= as_run && fmin(hungrier, slower) < as_run;
}
