/*
 * Reads the JSON that metrihost stores: a trace's properties, and a campaign's files.
 *
 * Every function takes NULL for `object`, and a value of the wrong type, as an empty object. A NULL
 * `key` means `object` itself. What they return lives as long as the parsed object.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/json_writer.h"
#include "base/memory.h"

struct json_object;

/* NULL unless `text` is a JSON object. */
struct json_object *stored_json_parse(const char *text);
/* For CLEANUP. */
void stored_json_free(struct json_object **object);

/* NULL if the member is absent or null. */
struct json_object *stored_json_member(struct json_object *object, const char *key);
/* NULL if there is no such string. */
const char *stored_json_text(struct json_object *object, const char *key);
/* NaN if there is no such number. */
double stored_json_number(struct json_object *object, const char *key);
/* 0 if there is no such number; true is 1. */
uint64_t stored_json_count(struct json_object *object, const char *key);
/* Adds the strings of an array to `texts`. */
void stored_json_strings(struct json_object *object, const char *key, struct strings *texts);

/* The items of an array, or the members of an object, in their order. An array has no keys. */
size_t stored_json_length(struct json_object *object);
struct json_object *stored_json_at(struct json_object *object, size_t index);
const char *stored_json_key_at(struct json_object *object, size_t index);

/* Writes `value` again, with the digits that its numbers had. */
void stored_json_write(struct json_writer *json, const char *key, struct json_object *value);
