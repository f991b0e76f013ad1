#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <json-c/json.h>

#include "base/json_writer.h"

static char written[4096];

static FILE *open_written(void)
{
    return fmemopen(written, sizeof written, "w");
}

static const char *close_written(struct json_writer *json)
{
    fclose(json->stream);
    return written;
}

static void numbers_are_exact(void **state)
{
    struct json_writer json = {.stream = open_written()};
    json_begin_array(&json, NULL);
    json_write_integer(&json, NULL, UINT64_MAX);
    json_write_integer(&json, NULL, INT64_MIN);
    json_write_integer(&json, NULL, -((__int128)1 << 100));
    json_write_known(&json, NULL, -1);
    json_write_double(&json, NULL, 0.1);
    json_write_double(&json, NULL, 3);
    json_write_double(&json, NULL, 1e300);
    json_write_double(&json, NULL, NAN);
    json_write_double(&json, NULL, -INFINITY);
    json_end_array(&json);
    assert_string_equal(close_written(&json),
                        "[18446744073709551615,-9223372036854775808,"
                        "-1267650600228229401496703205376,null,0.1,3.0,1e300,null,null]");
}

static void every_ascii_character_reads_back(void **state)
{
    char text[128] = "";
    for (int i = 1; i < 128; i++)
        text[i - 1] = (char)i;
    struct json_writer json = {.stream = open_written(), .in_html = true};
    json_begin_object(&json, NULL);
    json_write_text(&json, text, text);
    json_end_object(&json);
    assert_null(strpbrk(close_written(&json), "<\n\x1b\x7f"));
    struct json_object *read = json_tokener_parse(written);
    assert_string_equal(json_object_get_string(json_object_object_get(read, text)), text);
    json_object_put(read);
}

static void text_is_valid_utf8(void **state)
{
    struct json_writer json = {.stream = open_written()};
    json_write_text(&json, NULL, "<\xc3\xa9\xc2\x9b\xe2\x80\xa8\xff\xe2\x80");
    assert_string_equal(close_written(&json),
                        "\"<\xc3\xa9\\u009b\\u2028\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd\"");
}

static const char *nested(struct json_writer json)
{
    json_begin_object(&json, NULL);
    json_begin_array(&json, "a");
    json_end_array(&json);
    json_begin_array(&json, "b");
    json_write_bool(&json, NULL, true);
    json_write_nonempty(&json, NULL, "");
    json_end_array(&json);
    json_end_object(&json);
    return close_written(&json);
}

static void lines_and_indentation(void **state)
{
    assert_string_equal(nested(json_writer_indented(open_written())),
                        "{\n  \"a\": [],\n  \"b\": [\n    true,\n    null\n  ]\n}\n");
    assert_string_equal(nested((struct json_writer){.stream = open_written(), .line_depth = 1}),
                        "{\n\"a\":[],\n\"b\":[true,null]\n}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_exact),
        cmocka_unit_test(every_ascii_character_reads_back),
        cmocka_unit_test(text_is_valid_utf8),
        cmocka_unit_test(lines_and_indentation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
