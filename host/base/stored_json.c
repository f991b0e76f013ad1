#include "base/stored_json.h"

#include <math.h>
#include <stdbool.h>

struct json_object *stored_json_parse(const char *text)
{
    struct json_object *object = json_parse(text);
    if (!json_object_is_type(object, json_type_object))
        stored_json_free(&object);
    return object;
}

void stored_json_free(struct json_object **object)
{
    json_object_put(*object);
    *object = NULL;
}

const char *stored_json_text(struct json_object *object, const char *key)
{
    struct json_object *value = json_object_object_get(object, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

double stored_json_number(struct json_object *object, const char *key)
{
    struct json_object *value = json_object_object_get(object, key);
    bool is_number =
        json_object_is_type(value, json_type_double) || json_object_is_type(value, json_type_int);
    return is_number ? json_object_get_double(value) : NAN;
}

uint64_t stored_json_count(struct json_object *object, const char *key)
{
    return json_object_get_uint64(json_object_object_get(object, key));
}
