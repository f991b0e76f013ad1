/* Reads the small JSON objects that a trace holds as properties. */
#pragma once

#include <stdint.h>

#include "base/json.h"

/* NULL unless `text` is an object. */
struct json_object *stored_json_parse(const char *text);
/* For CLEANUP. */
void stored_json_free(struct json_object **object);

/* NULL if there is no such string. It lives as long as `object`. */
const char *stored_json_text(struct json_object *object, const char *key);
/* NaN if there is no such number. */
double stored_json_number(struct json_object *object, const char *key);
/* 0 if there is no such number; true is 1. */
uint64_t stored_json_count(struct json_object *object, const char *key);
