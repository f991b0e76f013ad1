#include "campaign/gate.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "campaign/matrix.h"
#include "campaign/print.h"
#include "common/fail.h"

int gate_add_rule(struct gate *gate, const char *text)
{
    const char *name = text + strspn(text, " "), *sign = NULL;
    for (const char *at = name; (at = strpbrk(at, "<>")); at++)
        sign = at;
    char *end = NULL;
    double percent = sign ? strtod(sign + 1, &end) : NAN;
    if (!sign || sign == name || end == sign + 1 || !isfinite(percent) ||
        strcmp(end + strspn(end, " "), "%") != 0)
        return fail(EINVAL,
                    "--fail-if: '%.100s' is no rule; write one like 'seconds>+5%%' or "
                    "'rate<-5%%', in quotes",
                    text);
    bool limits_rise = *sign == '>';
    if (limits_rise ? percent < 0 : percent > 0 || percent <= -100)
        return fail(EINVAL,
                    "--fail-if: '%.100s' does not limit a change; a rise is written >+5%%, and a "
                    "fall <-5%%",
                    text);
    size_t length = (size_t)(sign - name);
    while (name[length - 1] == ' ')
        length--;
    *array_push(&gate->rules) =
        (struct gate_rule){.text = texts_keep(&gate->texts, text),
                           .name = texts_take(&gate->texts, xstrndup(name, length)),
                           .limits_rise = limits_rise,
                           .limit = 1 + percent / 100};
    return 0;
}

int gate_add_rules(struct gate *gate, const struct strings *texts)
{
    int error = 0;
    for (size_t i = 0; !error && i < texts->count; i++)
        error = gate_add_rule(gate, texts->items[i]);
    return error;
}

void gate_free(struct gate *gate)
{
    texts_free(&gate->texts);
    free(gate->rules.items);
    strings_free(&gate->trips);
    strings_free(&gate->doubts);
    strings_free(&gate->obstacles);
}

int gate_check_names(const struct gate *gate, const struct log_entry *run)
{
    CLEANUP(strings_free) struct strings names = {0};
    results_name_columns(run, &names);
    array_for_each (rule, &gate->rules)
        if (!strings_contain(&names, rule->name))
            return fail_context(matrix_refuse_unknown("metric", rule->name, &names), "--fail-if %s",
                                rule->text);
    return 0;
}

void gate_judge(struct gate *gate, const struct gate_case *figure)
{
    struct ratio ratio = figure->ratio;
    array_for_each (rule, &gate->rules) {
        if (strcmp(rule->name, figure->name) != 0)
            continue;
        rule->is_judged = true;
        bool is_within =
            rule->limits_rise ? ratio.value <= rule->limit : ratio.value >= rule->limit;
        if (is_within || (figure->before == 0 && figure->after == 0))
            continue;
        AUTO_FREE char *lead = xasprintf("%s: %s", rule->text, figure->subject);
        struct phrase change = words_percent(ratio);
        if (isnan(ratio.value))
            strings_format(&gate->obstacles,
                           "%s: there is no ratio, as a figure is unknown or the baseline's is 0",
                           lead);
        else if (ratio.verdict == VERDICT_TOO_FEW)
            strings_format(&gate->trips, "%s: %s, from a single run, so it may be noise", lead,
                           change.text);
        else if (words_shows_difference(ratio))
            strings_format(&gate->trips, "%s: %s", lead, change.text);
        else
            strings_format(&gate->doubts, "%s: %s, which may be noise; more runs would tell", lead,
                           change.text);
    }
}

void gate_finish(struct gate *gate, const struct strings *names, bool lacks_runs)
{
    AUTO_FREE char *all = strings_join(names, ", ");
    array_for_each (rule, &gate->rules)
        if (!rule->is_judged)
            strings_format(&gate->obstacles, "%s: no comparison has '%s'%s%s", rule->text,
                           rule->name, names->count ? "; there are " : "", all);
    /* A failed run looks efficient, so it must not pass. */
    if (gate->rules.count && lacks_runs)
        strings_add(&gate->obstacles, "some runs failed, are invalid or were not made");
}

void gate_judge_results(struct gate *gate, const struct results *results)
{
    CLEANUP(strings_free) struct strings names = {0};
    const struct plan *plan = &results->plan;
    if (!gate->rules.count)
        return;
    array_for_each (column, &results->columns) {
        if (column->measured && plan_comparisons(plan))
            strings_add(&names, column->metric.name);
        for (size_t i = 0; column->measured && i < plan->configurations.count; i++) {
            const struct configuration *own = &plan->configurations.items[i];
            if (own->baseline == i)
                continue;
            AUTO_FREE char *subject =
                xasprintf("'%s' against '%s'", own->name, results_baseline(results, i)->name);
            gate_judge(gate, &(struct gate_case){
                                 .name = column->metric.name,
                                 .subject = subject,
                                 .before = column->cells[own->baseline].mean[ALL_RUNS].value,
                                 .after = column->cells[i].mean[ALL_RUNS].value,
                                 .ratio = column->cells[i].ratio[ALL_RUNS]});
        }
    }
    gate_finish(gate, &names, results->runs - results->excluded < plan_total_runs(plan));
}
