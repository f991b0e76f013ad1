/* Members of JSON objects, as a campaign stores them. Readers take a NULL object. */
#pragma once

#include <json-c/json.h>
#include <stdint.h>

#include "base/text.h"

#define AUTO_JSON __attribute__((cleanup(field_release)))

/* These store null for NULL and for a number that is not finite. */
void field_set_text(json_object *object, const char *key, const char *text);
void field_set_number(json_object *object, const char *key, double number);
void field_set_count(json_object *object, const char *key, uint64_t count);
void field_set_flag(json_object *object, const char *key, bool flag);
void field_set_list(json_object *object, const char *key, const struct strings *texts);
/* Adds an empty object, and gives it. */
json_object *field_set_object(json_object *object, const char *key);

/* For a member that is absent or of another type these give NULL, NaN and 0. */
json_object *field_get(json_object *object, const char *key, json_type type);
const char *field_text(json_object *object, const char *key);
double field_number(json_object *object, const char *key);
uint64_t field_count(json_object *object, const char *key);

bool field_is(json_object *object, const char *key, const char *text);

/* On one line. `value` owns the text. */
const char *field_as_json(json_object *value);

void field_release(json_object **object);
