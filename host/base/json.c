#include "base/json.h"

#include <errno.h>

#include "base/text.h"

struct json_object *json_text(const char *text)
{
    if (!text)
        return NULL;
    AUTO_FREE char *clean = text_as_utf8(text);
    return json_object_new_string(clean);
}

struct json_object *json_set(struct json_object *object, const char *key, struct json_object *value)
{
    if (json_object_object_add(object, key, value) != 0)
        out_of_memory();
    return value;
}

struct json_object *json_append(struct json_object *array, struct json_object *value)
{
    if (json_object_array_add(array, value) != 0)
        out_of_memory();
    return value;
}

static const char *serialise(struct json_object *value, int style)
{
    errno = 0; /* the only trace of a piece that json-c has dropped */
    const char *text =
        json_object_to_json_string_ext(value, style | JSON_C_TO_STRING_NOSLASHESCAPE);
    if (!text || errno == ENOMEM)
        out_of_memory();
    return text;
}

const char *json_line(struct json_object *value)
{
    return serialise(value, JSON_C_TO_STRING_PLAIN);
}

const char *json_pretty(struct json_object *value)
{
    return serialise(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}
