/* Building json-c values. NULL is JSON's null. */
#pragma once

#include <json.h>

/* Made valid UTF-8; null for NULL. */
struct json_object *json_text(const char *text);

/* These take over `value`, and return it. */
struct json_object *json_set(struct json_object *object, const char *key,
                             struct json_object *value);
struct json_object *json_append(struct json_object *array, struct json_object *value);

/* On one line. `value` owns the text. */
const char *json_line(struct json_object *value);
