#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/json.h"

static void values_are_read_as_json_c_reads_them(void **state)
{
    static const char *const texts[] = {
        " {\"a\" : [1, -2, 0.10, 1e-9, true, false, null], \"b\": {}, \"c\": [] }\n",
        "[18446744073709551615, 9223372036854775807, -9223372036854775808]",
        "[NaN, Infinity, -Infinity]",
        "\"\\\"\\\\\\/\\b\\f\\n\\r\\t \\u001b \\u00e9 \\u20AC \\ud83d\\ude00 \\ud83d \xc3\xa9\"",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct json_object *ours = json_parse(texts[i]), *theirs = json_tokener_parse(texts[i]);
        assert_non_null(theirs);
        assert_string_equal(json_line(ours), json_line(theirs));
        json_object_put(ours);
        json_object_put(theirs);
    }
}

static void what_is_no_json_is_refused(void **state)
{
    static const char *const texts[] = {"",        "{",     "[1,]",     "{\"a\"}", "{a:1}",
                                        "\"open",  "\"\\",  "\"\\x\"",  "[1] 2",   "[1e]",
                                        "[1, 2 3", "[tru]", "\"\\u12\""};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_null(json_parse(texts[i]));
    char deep[2001] = "";
    memset(deep, '[', 1000);
    memset(deep + 1000, ']', 1000);
    assert_null(json_parse(deep));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_as_json_c_reads_them),
        cmocka_unit_test(what_is_no_json_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
