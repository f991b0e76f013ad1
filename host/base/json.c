#include "base/json.h"

#include "base/memory.h"
#include "base/text.h"

struct json_object *json_text(const char *text)
{
    if (!text)
        return NULL;
    AUTO_FREE char *clean = text_as_utf8(text);
    return must(json_object_new_string(clean));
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

const char *json_line(struct json_object *value)
{
    return must((char *)json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN |
                                                                  JSON_C_TO_STRING_NOSLASHESCAPE));
}
