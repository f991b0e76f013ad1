#include "campaign/fields.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

void field_set_text(json_object *object, const char *key, const char *text)
{
    json_set(object, key, json_text(text));
}

void field_set_number(json_object *object, const char *key, double number)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", number);
    json_set(object, key, isfinite(number) ? json_object_new_double_s(number, digits) : NULL);
}

void field_set_count(json_object *object, const char *key, uint64_t count)
{
    json_set(object, key, json_object_new_uint64(count));
}

void field_set_flag(json_object *object, const char *key, bool flag)
{
    json_set(object, key, json_object_new_boolean(flag));
}

void field_set_list(json_object *object, const char *key, const struct strings *texts)
{
    json_object *list = json_object_new_array();
    array_for_each (text, texts)
        json_append(list, json_text(*text));
    json_set(object, key, list);
}

json_object *field_set_object(json_object *object, const char *key)
{
    json_object *member = json_object_new_object();
    json_set(object, key, member);
    return member;
}

json_object *field_get(json_object *object, const char *key, json_type type)
{
    json_object *member = json_object_object_get(object, key);
    return json_object_is_type(member, type) ? member : NULL;
}

void field_get_list(json_object *object, const char *key, struct strings *texts)
{
    json_object *list = field_get(object, key, json_type_array);
    for (size_t i = 0; list && i < json_object_array_length(list); i++) {
        const char *text = json_object_get_string(json_object_array_get_idx(list, i));
        if (text)
            strings_add(texts, text);
    }
}

bool field_is(json_object *object, const char *key, const char *text)
{
    const char *found = stored_json_text(object, key);
    return found && strcmp(found, text) == 0;
}
