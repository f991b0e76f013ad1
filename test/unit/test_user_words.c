/* Times, lists of events, and slips of the finger. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/quantity.h"
#include "record/selection.h"

static void durations_take_units_and_fractions(void **state)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } cases[] = {{"100us", 100000},   {"2.5s", 2500000000}, {"0.1ms", 100000},    {"0", 0},
                 {"10 ms", 10000000}, {"5\u00b5s", 5000},   {"1h", 3600000000000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t ns = 1;
        assert_int_equal(parse_duration(cases[i].text, &ns), 0);
        assert_int_equal(ns, cases[i].ns);
    }
}

static void what_is_no_duration_is_refused(void **state)
{
    static const char *const texts[] = {"",     "10",    "-1s", "nans",      "infs", "0x10s",
                                        "1,5s", "1e99s", "s",   "5 parsecs", "."};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_true(parse_duration(texts[i], &(uint64_t){0}) < 0);
}

static void assert_split(const char *list, const char *expected)
{
    CLEANUP(selection_free) struct selection selection = {0};
    CLEANUP(strings_free) struct strings tokens = {0};
    assert_int_equal(selection_add_events(&selection, list), 0);
    array_for_each (event, &selection.events)
        strings_add(&tokens, event->token);
    AUTO_FREE char *joined = strings_join(&tokens, "|");
    assert_string_equal(joined, expected);
}

static void events_split_at_commas_outside_groups_and_terms(void **state)
{
    assert_split("cycles, instructions ,,cycles", "cycles|instructions");
    assert_split("{a,b}:u,c", "{a,b}:u|c");
    assert_split("cpu/event=0x3c,umask=0/u,msr/tsc/", "cpu/event=0x3c,umask=0/u|msr/tsc/");
    assert_split("package-0/dram,gpu0/power", "package-0/dram|gpu0/power");
    assert_split("package-0/dram,msr/tsc/", "package-0/dram|msr/tsc/");
    assert_split("papi:perf::TASK-CLOCK,perf::CYCLES,sched:sched_switch",
                 "perf::TASK-CLOCK|perf::CYCLES|sched:sched_switch");
}

static void only_a_close_name_is_suggested(void **state)
{
    CLEANUP(strings_free) struct strings names = {0};
    strings_split(&names, "cycles page-faults energy", " ");
    assert_string_equal(text_suggest("cylces", &names), "cycles");
    assert_string_equal(text_suggest("Page_Faults", &names), "page-faults");
    assert_null(text_suggest("temperature", &names));
}

static void bad_bytes_become_replacement_characters(void **state)
{
    AUTO_FREE char *text = text_as_utf8("\xE6\x97\xA5 \xC0\xAF \xE6\x97");
    assert_string_equal(text, "\u65E5 \uFFFD\uFFFD \uFFFD\uFFFD");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_take_units_and_fractions),
        cmocka_unit_test(what_is_no_duration_is_refused),
        cmocka_unit_test(events_split_at_commas_outside_groups_and_terms),
        cmocka_unit_test(only_a_close_name_is_suggested),
        cmocka_unit_test(bad_bytes_become_replacement_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
