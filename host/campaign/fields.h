/* Members of JSON objects, as a campaign stores them. base/stored_json.h reads them. */
#pragma once

#include "base/json.h"
#include "base/memory.h"
#include "base/stored_json.h"
#include "base/text.h"

#define AUTO_JSON CLEANUP(stored_json_free)

/* These store null for NULL and for a number that is not finite. */
void field_set_text(json_object *object, const char *key, const char *text);
void field_set_number(json_object *object, const char *key, double number);
void field_set_count(json_object *object, const char *key, uint64_t count);
void field_set_flag(json_object *object, const char *key, bool flag);
void field_set_list(json_object *object, const char *key, const struct strings *texts);
/* Adds an empty object, and gives it. */
json_object *field_set_object(json_object *object, const char *key);

/* NULL if the member is absent, or of another type. */
json_object *field_get(json_object *object, const char *key, json_type type);
/* Adds the texts of a list to `texts`. */
void field_get_list(json_object *object, const char *key, struct strings *texts);
bool field_is(json_object *object, const char *key, const char *text);
