/* json-c values as reports need them. NULL is JSON's null. */
#pragma once

#include <json.h>
#include <stdio.h>

/* With the fewest digits that read back the same; null unless it is finite. */
struct json_object *json_number(double value);
struct json_object *json_whole(__int128 value);
/* Null if it is negative, which stands for unknown. */
struct json_object *json_known(int64_t value);
/* Made valid UTF-8; null for NULL. */
struct json_object *json_text(const char *text);

/* These take over `value`, and return it. */
struct json_object *json_set(struct json_object *object, const char *key,
                             struct json_object *value);
struct json_object *json_append(struct json_object *array, struct json_object *value);

/* Indented, with every control character escaped, and a newline. */
void json_print(FILE *out, struct json_object *value);
