#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "common/fail.h"
#include "model/formula.h"

#define NAMES                                                                                      \
    "a b page-faults minor-faults task-clock package-0 package-0/dram cycles:u msr/tsc/ "          \
    "perf::TASK-CLOCK cpu/event=0x3c,umask=1/ L2.MISS left right left/right unknown zero 3d"
static const double values[] = {6, 3, 100, 90, 4, 50, 10, 20, 8, 2, 16, 5, 12, 2, 7, NAN, 0, 9};
enum { SECONDS = 2 };

static struct strings names;

static int set_up(void **state)
{
    strings_split(&names, NAMES, " ");
    return names.count != COUNT_OF(values);
}

static int tear_down(void **state)
{
    strings_free(&names);
    return 0;
}

static double value_of(const char *expression)
{
    AUTO_FREE char *definition = xasprintf("x=%s", expression);
    CLEANUP(formula_free) struct formula formula;
    assert_string_equal(formula_parse(&formula, definition, &names) ? fail_message() : "", "");
    return formula_evaluate(&formula, values, SECONDS);
}

/* `marked` is the definition with '@' before the place that the caret must show. */
static void assert_refused(const char *marked, int code, const char *words)
{
    int column = (int)strcspn(marked, "@");
    AUTO_FREE char *definition = xasprintf("%.*s%s", column, marked, marked + column + 1);
    struct formula formula;
    assert_int_equal(formula_parse(&formula, definition, &names), -code);
    assert_null(formula.name);
    AUTO_FREE char *pointer = xasprintf("\n  %s\n  %*s^", definition, column, "");
    assert_string_equal(strchr(fail_message(), '\n'), pointer);
    assert_string_equal(strstr(fail_message(), words) ? words : fail_message(), words);
}

static void computes_as_arithmetic_does(void **state)
{
    assert_true(value_of("1 + a * b") == 19);
    assert_true(value_of("(1 + a) * b") == 21);
    assert_true(value_of("a - b - 1") == 2);
    assert_true(value_of("a / b / 2") == 1);
    assert_true(value_of("-a * -b") == 18);
    assert_true(value_of("a - -b") == 9);
    assert_true(value_of("1e-1 * 10 + .5") == 1.5);
    assert_true(value_of("max(a, min (b, 1)) + abs(-2)") == 8);
    assert_true(value_of("a/seconds") == 3);
    assert_true(value_of("2 * b^2 - pow(b, 2) + 2**-1") == 9.5);
    assert_true(value_of("-2^b^2") == -512);
    assert_true(value_of("sqrt(16) + log2(8) + log10(100) + ln(exp(0))") == 9);
    assert_true(value_of("floor(1.7) + ceil(1.2) + round(2.5)") == 6);
    assert_false(signbit(value_of("-zero")));
}

static void takes_the_longest_name(void **state)
{
    assert_true(value_of("page-faults/task-clock") == 25);
    assert_true(value_of("page-faults-minor-faults") == 10);
    assert_true(value_of("a-b") == 3);
    assert_true(value_of("package-0/dram") == 10);
    assert_true(value_of("package-0/dram/package-0") == 0.2);
    assert_true(value_of("package-0/seconds") == 25);
    assert_true(value_of("msr/tsc//perf::TASK-CLOCK") == 4);
    assert_true(value_of("min(cpu/event=0x3c,umask=1/,L2.MISS)") == 5);
    assert_true(value_of("\"left/right\" + left / right + '3d'") == 22);
}

static void has_no_value_without_all_of_its_inputs(void **state)
{
    static const char *const expressions[] = {
        "a / zero",           "zero / zero", "1 / (1 / zero)", "0 * unknown", "max(a, unknown)",
        "min(1e308 * 10, 1)", "sqrt(-1)",    "ln(zero)",       "unknown^0",
    };
    for (size_t i = 0; i < COUNT_OF(expressions); i++)
        assert_true(isnan(value_of(expressions[i])));
}

static void passes_on_the_user_only_label(void **state)
{
    CLEANUP(formula_free) struct formula formula;
    assert_int_equal(formula_parse(&formula, " rate = cycles / a + a", &names), 0);
    assert_string_equal(formula.name, "rate:u");
    assert_string_equal(formula.expression, "cycles / a + a");
    assert_int_equal(formula.inputs.count, 2);

    formula_free(&formula);
    assert_int_equal(formula_parse(&formula, "rate=cycles:u", &names), 0);
    assert_string_equal(formula.name, "rate");
}

static void points_at_the_error(void **state)
{
    assert_refused("x=a/@task-clok", ENOENT, "did you mean 'task-clock'");
    assert_refused("x=@instructions/a", ENOENT, "record it with -e");
    assert_refused("x=\"@nothing here\"", ENOENT, "'nothing here'");
    assert_refused("x=left@/right", EINVAL, "one metric or two");
    assert_refused("x=a +@", EINVAL, "expected a metric");
    assert_refused("x=@", EINVAL, "expected a metric");
    assert_refused("x=(a + b@", EINVAL, "expected ')'");
    assert_refused("x=a@)", EINVAL, "never opened");
    assert_refused("x=a @b", EINVAL, "expected +");
    assert_refused("x=a*1@,5", EINVAL, "with a point");
    assert_refused("x=@64k", EINVAL, "expected a number");
    assert_refused("x=@1e999", EINVAL, "too large");
    assert_refused("x=@\"a", EINVAL, "never closed");
    assert_refused("x[@J=a", EINVAL, "expected a unit");
    assert_refused("x=@sine(a)", EINVAL, "no such function");
    assert_refused("x=min(a@)", EINVAL, "expected ','");
    assert_refused("a@/b", EINVAL, "NAME=FORMULA");
    assert_refused("@a=b", EEXIST, "is taken");
    assert_refused("@seconds=b", EEXIST, "is taken");
}

static char *nested(int depth)
{
    char *text = xstrdup("1+1*1");
    while (depth--) {
        AUTO_FREE char *inner = text;
        text = xasprintf("1+1*max(0,%s)", inner);
    }
    return text;
}

static void keeps_to_its_limits(void **state)
{
    AUTO_FREE char *deepest = nested(FORMULA_MAX_DEPTH);
    assert_true(value_of(deepest) == FORMULA_MAX_DEPTH + 2);

    struct formula formula;
    AUTO_FREE char *too_deep = xasprintf("x=(%s)", deepest);
    assert_int_equal(formula_parse(&formula, too_deep, &names), -EINVAL);
    assert_non_null(strstr(fail_message(), "at most 64 deep"));

    AUTO_FREE char *too_long = xasprintf("x=%*s", FORMULA_MAX_LENGTH, "1");
    assert_int_equal(formula_parse(&formula, too_long, &names), -EINVAL);
    assert_non_null(strstr(fail_message(), "at most 4096 bytes"));
}

static void shows_no_control_character(void **state)
{
    struct formula formula;
    assert_int_equal(formula_parse(&formula, "x=\"\033[2J\"", &names), -ENOENT);
    assert_null(strchr(fail_message(), '\033'));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(computes_as_arithmetic_does),
        cmocka_unit_test(takes_the_longest_name),
        cmocka_unit_test(has_no_value_without_all_of_its_inputs),
        cmocka_unit_test(passes_on_the_user_only_label),
        cmocka_unit_test(points_at_the_error),
        cmocka_unit_test(keeps_to_its_limits),
        cmocka_unit_test(shows_no_control_character),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
