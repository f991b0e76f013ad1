#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <json-c/json.h>

#include "base/stored_json.h"

static struct json_object *parse_as_member(const char *value)
{
    AUTO_FREE char *text = xasprintf("{\"value\":%s}", value);
    return stored_json_parse(text);
}

static void values_are_read_as_json_c_reads_them(void **state)
{
    static const char *const texts[] = {
        " {\"a\" : [1, -2, 0.10, 1e-9, true, false, null], \"b\": {}, \"c\": [] }\n",
        "[18446744073709551615, 9223372036854775807, -9223372036854775808]",
        "[NaN, Infinity, -Infinity]",
        "\"\\\"\\\\\\/\\b\\f\\n\\r\\t \\u001b \\u00e9 \\u20AC \\ud83d\\ude00 \\ud83d \xc3\xa9\"",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        CLEANUP(stored_json_free) struct json_object *parsed = parse_as_member(texts[i]);
        char copy[256];
        struct json_writer json = {.stream = fmemopen(copy, sizeof copy, "w")};
        stored_json_write(&json, NULL, stored_json_member(parsed, "value"));
        fclose(json.stream);

        json_object *ours = json_tokener_parse(copy), *theirs = json_tokener_parse(texts[i]);
        assert_non_null(theirs);
        assert_string_equal(json_object_to_json_string(ours), json_object_to_json_string(theirs));
        json_object_put(ours);
        json_object_put(theirs);
    }
}

static void what_is_no_json_is_refused(void **state)
{
    static const char *const texts[] = {"",     "{",       "[1,]",  "{\"a\"}",  "{a:1}",   "\"open",
                                        "\"\\", "\"\\x\"", "[1] 2", "[1e]",     "[1, 2 3", "[tru]",
                                        "0x10", "+1",      "inf",   "\"\\u12\""};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_null(parse_as_member(texts[i]));
    char deep[2001] = "";
    memset(deep, '[', 1000);
    memset(deep + 1000, ']', 1000);
    assert_null(parse_as_member(deep));
    assert_null(stored_json_parse("[]"));
    assert_null(stored_json_parse("{} {}"));
}

static void members_are_found_by_key_and_type(void **state)
{
    CLEANUP(stored_json_free)
    struct json_object *object = stored_json_parse(
        "{\"most\":18446744073709551615, \"real\":2.5e3, \"less\":-1, \"yes\":true, \"none\":null,"
        "\"text\":\"first\", \"text\":\"7\", \"list\":[null,\"a\"], \"nan\":NaN}");
    assert_true(stored_json_count(object, "most") == UINT64_MAX);
    assert_int_equal(stored_json_count(object, "real"), 2500);
    assert_int_equal(stored_json_count(object, "less"), 0);
    assert_int_equal(stored_json_count(object, "nan"), 0);
    assert_int_equal(stored_json_count(object, "yes"), 1);
    assert_true(stored_json_number(object, "less") == -1);
    assert_true(isnan(stored_json_number(object, "text")));
    assert_string_equal(stored_json_text(object, "text"), "7");
    assert_null(stored_json_text(object, "real"));
    assert_null(stored_json_member(object, "none"));
    assert_null(stored_json_text(stored_json_member(object, "absent"), "text"));
    assert_string_equal(stored_json_key_at(object, 1), "real");

    struct json_object *list = stored_json_member(object, "list");
    assert_int_equal(stored_json_length(list), 2);
    assert_string_equal(stored_json_text(stored_json_at(list, 1), NULL), "a");
    assert_null(stored_json_at(list, 2));
    assert_null(stored_json_member(list, "a"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_as_json_c_reads_them),
        cmocka_unit_test(what_is_no_json_is_refused),
        cmocka_unit_test(members_are_found_by_key_and_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
