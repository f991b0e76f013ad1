#include "campaign/gate.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "campaign/matrix.h"
#include "campaign/print.h"
#include "common/fail.h"

static const char *last_comparison_sign(const char *text)
{
    const char *sign = NULL;
    for (const char *at = text; (at = strpbrk(at, "<>")); at++)
        sign = at;
    return sign;
}

int gate_add_rule(struct gate *gate, const char *text)
{
    const char *name = text + strspn(text, " "), *sign = last_comparison_sign(name);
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
    *array_push(&gate->rules) = (struct gate_rule){.text = xstrdup(text),
                                                   .name = xstrndup(name, length),
                                                   .limits_rise = limits_rise,
                                                   .limit = 1 + percent / 100};
    return 0;
}

void gate_free(struct gate *gate)
{
    array_for_each (rule, &gate->rules) {
        free(rule->text);
        free(rule->name);
    }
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

static void add_sentence(struct strings *sentences, const struct gate_rule *rule,
                         const struct gate_case *figure, const char *finding, const char *tail)
{
    AUTO_FREE char *text = xasprintf("%s: %s: %s%s", rule->text, figure->subject, finding, tail);
    strings_add(sentences, text);
}

static void judge(struct gate *gate, const struct gate_rule *rule, const struct gate_case *figure)
{
    struct ratio ratio = figure->ratio;
    if (figure->before == 0 && figure->after == 0)
        return;
    if (isnan(ratio.value)) {
        add_sentence(&gate->obstacles, rule, figure,
                     "there is no ratio, as a figure is unknown or the baseline's is 0", "");
        return;
    }
    if (rule->limits_rise ? ratio.value <= rule->limit : ratio.value >= rule->limit)
        return;
    struct phrase change = words_percent(ratio);
    if (ratio.verdict == VERDICT_TOO_FEW)
        add_sentence(&gate->trips, rule, figure, change.text,
                     ", from a single run, so it may be noise");
    else if (words_shows_difference(ratio))
        add_sentence(&gate->trips, rule, figure, change.text, "");
    else
        add_sentence(&gate->doubts, rule, figure, change.text,
                     ", which may be noise; more runs would tell");
}

void gate_judge(struct gate *gate, const struct gate_case *figure)
{
    array_for_each (rule, &gate->rules) {
        if (strcmp(rule->name, figure->name) == 0) {
            rule->is_judged = true;
            judge(gate, rule, figure);
        }
    }
}

void gate_finish(struct gate *gate, const struct strings *names)
{
    array_for_each (rule, &gate->rules) {
        if (rule->is_judged)
            continue;
        AUTO_FREE char *all = strings_join(names, ", ");
        AUTO_FREE char *text = xasprintf("%s: no comparison has '%s'%s%s", rule->text, rule->name,
                                         names->count ? "; there are " : "", all);
        strings_add(&gate->obstacles, text);
    }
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
    gate_finish(gate, &names);
    if (results->runs - results->excluded < plan_total_runs(plan))
        strings_add(&gate->obstacles, GATE_LACKS_RUNS);
}
