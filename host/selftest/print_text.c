/* A row for each check as it ends, so the columns have fixed widths. */
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "selftest/selftest.h"

#define ROW "  %-14s %22s %15s  "

static struct quantity figure(double value, const char *unit)
{
    if (strcmp(unit, "%") == 0 && !isnan(value))
        return quantity_percent(value);
    return quantity_of(*unit ? value : round(value), isnan(value) ? "" : unit);
}

static char *describe_expected(const struct known_answer *answer, const char *unit)
{
    struct quantity expected = figure(answer->expected, unit);
    if (isinf(answer->most))
        return xasprintf("at least %s", expected.text);
    if (isinf(answer->least))
        return xasprintf("at most %s", expected.text);
    if (answer->least < answer->expected)
        return xasprintf("%s +/- %.2g%%", expected.text,
                         100 * (1 - answer->least / answer->expected));
    return xstrdup(expected.text);
}

static const char *or_unknown(const char *text)
{
    return text ? text : "unknown";
}

static void print_heading(const struct screen *screen, const struct selftest_machine *machine)
{
    fputc('\n', screen->out);
    screen_paragraph(screen, STYLE_PLAIN, "",
                     "metrihost " METRIHOST_VERSION " on Linux %s, %s; as %s, at "
                     "perf_event_paranoid %s",
                     or_unknown(machine->kernel), machine->cpu ? machine->cpu : "an unknown CPU",
                     machine->is_root ? "root" : "an ordinary user", or_unknown(machine->paranoid));
    AUTO_FREE char *titles = xasprintf(ROW "verdict", "Check", "expected", "got");
    fputc('\n', screen->out);
    screen_put(screen, STYLE_BOLD, titles, SIZE_MAX);
    fputc('\n', screen->out);
}

void selftest_print_row(const struct screen *screen, const struct selftest *selftest,
                        const struct selftest_result *result)
{
    static const enum style styles[] = {[SELFTEST_PASS] = STYLE_ACCENT,
                                        [SELFTEST_FAIL] = STYLE_ERROR,
                                        [SELFTEST_ABSENT] = STYLE_DIM};
    if (result == selftest->results.items)
        print_heading(screen, &selftest->machine);
    const struct selftest_check *check = result->check;
    AUTO_FREE char *expected = describe_expected(&result->answer, check->unit);
    fprintf(screen->out, ROW, check->name, expected, figure(result->answer.got, check->unit).text);
    screen_put(screen, styles[result->verdict], selftest_verdict_name(result->verdict), SIZE_MAX);
    fputc('\n', screen->out);
    fflush(screen->out);
}

static bool have_one_cause(const struct selftest_result *a, const struct selftest_result *b)
{
    return a == b ||
           (a->verdict == b->verdict && a->reason && b->reason && !strcmp(a->reason, b->reason));
}

/* The table's four digits may hide the difference. */
static char *describe_cause(const struct selftest_result *result)
{
    if (result->reason)
        return xstrdup(result->reason);
    double excess = result->answer.got - result->answer.expected;
    return xasprintf("%s: %s too %s", result->check->description,
                     figure(fabs(excess), result->check->unit).text, excess > 0 ? "high" : "low");
}

/* Says a cause once, at the first of the checks that share it. */
static void explain(const struct screen *screen, const struct selftest *selftest,
                    const struct selftest_result *result)
{
    CLEANUP(strings_free) struct strings names = {0};
    array_for_each (other, &selftest->results) {
        if (have_one_cause(result, other) && other < result)
            return;
        if (have_one_cause(result, other))
            strings_add(&names, other->check->name);
    }
    AUTO_FREE char *list = strings_join(&names, ", "), *cause = describe_cause(result);
    const char *remedy = selftest_remedy(result);
    bool is_absent = result->verdict == SELFTEST_ABSENT;
    screen_paragraph(screen, is_absent ? STYLE_PLAIN : STYLE_ERROR,
                     is_absent ? "Absent: " : "Failed: ", "%s: %s%s%s", list, cause,
                     remedy ? ". " : "", or_empty(remedy));
}

void selftest_print_end(const struct screen *screen, const struct selftest *selftest)
{
    static const enum selftest_verdict explained[] = {SELFTEST_ABSENT, SELFTEST_FAIL};
    const size_t *counts = selftest->counts;
    for (size_t i = 0; i < COUNT_OF(explained); i++) {
        if (counts[explained[i]])
            fputc('\n', screen->out);
        array_for_each (result, &selftest->results)
            if (result->verdict == explained[i])
                explain(screen, selftest, result);
    }
    fputc('\n', screen->out);
    screen_paragraph(screen, STYLE_PLAIN, "", "%zu passed, %zu failed, %zu absent, in %.1f s.%s",
                     counts[SELFTEST_PASS], counts[SELFTEST_FAIL], counts[SELFTEST_ABSENT],
                     selftest->seconds,
                     counts[SELFTEST_FAIL]
                         ? " For a bug report, attach the output of `metrihost selftest --json`."
                         : "");
    fputc('\n', screen->out);
}
