/*
 * json-c, held to the promise of base/memory.h. Left to itself it answers a failed allocation with
 * NULL, which is also JSON's null, or drops a piece of text and reports success.
 */
#pragma once

#include <json.h>

#include "base/memory.h"

#define json_object_new_array() ((struct json_object *)must(json_object_new_array()))
#define json_object_new_object() ((struct json_object *)must(json_object_new_object()))
#define json_object_new_boolean(...)                                                               \
    ((struct json_object *)must(json_object_new_boolean(__VA_ARGS__)))
#define json_object_new_double(...)                                                                \
    ((struct json_object *)must(json_object_new_double(__VA_ARGS__)))
#define json_object_new_double_s(...)                                                              \
    ((struct json_object *)must(json_object_new_double_s(__VA_ARGS__)))
#define json_object_new_int(...) ((struct json_object *)must(json_object_new_int(__VA_ARGS__)))
#define json_object_new_int64(...) ((struct json_object *)must(json_object_new_int64(__VA_ARGS__)))
#define json_object_new_string(...)                                                                \
    ((struct json_object *)must(json_object_new_string(__VA_ARGS__)))
#define json_object_new_uint64(...)                                                                \
    ((struct json_object *)must(json_object_new_uint64(__VA_ARGS__)))

/* Made valid UTF-8; null for NULL. */
struct json_object *json_text(const char *text);

/* These take over `value`, and return it. */
struct json_object *json_set(struct json_object *object, const char *key,
                             struct json_object *value);
struct json_object *json_append(struct json_object *array, struct json_object *value);

/* On one line, and indented. `value` owns the text. */
const char *json_line(struct json_object *value);
const char *json_pretty(struct json_object *value);

/* NULL if the text is no JSON. */
struct json_object *json_parse(const char *text);
