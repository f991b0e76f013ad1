#include "output/json_values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/decimal.h"
#include "base/memory.h"
#include "base/text.h"
#include "output/quantity.h"

struct json_object *json_number(double value)
{
    if (!isfinite(value))
        return NULL;
    char text[DECIMAL_SIZE + sizeof ".0"];
    *decimal_double(text, value) = '\0';
    if (!strpbrk(text, ".e"))
        strcat(text, ".0");
    return must(json_object_new_double_s(value, text));
}

struct json_object *json_whole(__int128 value)
{
    if (value >= INT64_MIN && value <= INT64_MAX)
        return must(json_object_new_int64((int64_t)value));
    return must(json_object_new_double_s((double)value, quantity_digits(value, '\0').number));
}

struct json_object *json_known(int64_t value)
{
    return value < 0 ? NULL : json_whole(value);
}

void json_print(FILE *out, struct json_object *value)
{
    const char *text = must((void *)json_object_to_json_string_ext(
        value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE));
    /* json-c escapes only those below 0x20. */
    const char *plain = text;
    for (const char *at = text; *at;) {
        size_t length = (unsigned char)*at >= 0x7f ? text_control_length(at) : 0;
        if (length == 0) {
            at++;
            continue;
        }
        unsigned code = (unsigned char)*at & (length == 1 ? 0x7f : 0x7f >> length);
        for (size_t i = 1; i < length; i++)
            code = code << 6 | (at[i] & 0x3f);
        fprintf(out, "%.*s\\u%04x", (int)(at - plain), plain, code);
        plain = at += length;
    }
    fprintf(out, "%s\n", plain);
}
