#include "base/stored_json.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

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
    struct json_object *value = stored_json_member(object, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

double stored_json_number(struct json_object *object, const char *key)
{
    struct json_object *value = stored_json_member(object, key);
    bool is_number =
        json_object_is_type(value, json_type_double) || json_object_is_type(value, json_type_int);
    return is_number ? json_object_get_double(value) : NAN;
}

uint64_t stored_json_count(struct json_object *object, const char *key)
{
    return json_object_get_uint64(stored_json_member(object, key));
}

struct json_object *stored_json_member(struct json_object *object, const char *key)
{
    return key ? json_object_object_get(object, key) : object;
}

size_t stored_json_length(struct json_object *object)
{
    if (json_object_is_type(object, json_type_array))
        return json_object_array_length(object);
    return json_object_is_type(object, json_type_object) ? json_object_object_length(object) : 0;
}

const char *stored_json_key_at(struct json_object *object, size_t index)
{
    if (!json_object_is_type(object, json_type_object))
        return NULL;
    struct lh_entry *entry = json_object_get_object(object)->head;
    while (entry && index-- > 0)
        entry = entry->next;
    return entry ? entry->k : NULL;
}

struct json_object *stored_json_at(struct json_object *object, size_t index)
{
    if (json_object_is_type(object, json_type_array))
        return json_object_array_get_idx(object, index);
    const char *key = stored_json_key_at(object, index);
    return key ? stored_json_member(object, key) : NULL;
}

void stored_json_write(struct json_writer *json, const char *key, struct json_object *value)
{
    bool is_array = json_object_is_type(value, json_type_array);
    if (is_array || json_object_is_type(value, json_type_object)) {
        (is_array ? json_begin_array : json_begin_object)(json, key);
        for (size_t i = 0; i < stored_json_length(value); i++)
            stored_json_write(json, stored_json_key_at(value, i), stored_json_at(value, i));
        (is_array ? json_end_array : json_end_object)(json);
    } else if (json_object_is_type(value, json_type_string)) {
        json_write_text(json, key, json_object_get_string(value));
    } else {
        const char *word = json_line(value);
        json_write_digits(json, key, word, word + strlen(word));
    }
}

struct json_object *stored_json_object(struct json_object *object, const char *key)
{
    struct json_object *value = stored_json_member(object, key);
    return json_object_is_type(value, json_type_object) ? value : NULL;
}

struct json_object *stored_json_array(struct json_object *object, const char *key)
{
    struct json_object *value = stored_json_member(object, key);
    return json_object_is_type(value, json_type_array) ? value : NULL;
}

void stored_json_strings(struct json_object *object, const char *key, struct strings *texts)
{
    struct json_object *array = stored_json_array(object, key);
    for (size_t i = 0; i < stored_json_length(array); i++) {
        const char *text = stored_json_text(stored_json_at(array, i), NULL);
        if (text)
            strings_add(texts, text);
    }
}
