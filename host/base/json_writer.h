/*
 * Streams JSON, holding nothing in memory. Write errors are the stream's to report.
 *
 *     struct json_writer json = json_writer_indented(stdout);
 *     json_begin_object(&json, NULL);
 *     json_write_text(&json, "name", name);
 *     json_end_object(&json);
 *
 * `key` names a member of an object. It is NULL in an array, and for the outermost value.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/text.h"

/* With `stream` alone set, it writes one line without spaces. */
struct json_writer {
    FILE *stream;
    unsigned line_depth; /* values nested this deep or less begin a line; so does the end */
    bool indents;
    bool in_html; /* escapes '<', which could end the script element */

    unsigned depth;
    bool has_value; /* in the innermost open object or array */
};

/* For people to read too: a line for each value. */
struct json_writer json_writer_indented(FILE *stream);

void json_begin_object(struct json_writer *json, const char *key);
void json_end_object(struct json_writer *json);
void json_begin_array(struct json_writer *json, const char *key);
void json_end_array(struct json_writer *json);

void json_write_null(struct json_writer *json, const char *key);
void json_write_bool(struct json_writer *json, const char *key, bool value);
void json_write_integer(struct json_writer *json, const char *key, __int128 value);
/* Null if it is negative, which stands for unknown. */
void json_write_known(struct json_writer *json, const char *key, int64_t value);
/* With the fewest digits that read back the same, and never as an integer. Null unless finite. */
void json_write_double(struct json_writer *json, const char *key, double value);
/* Nanoseconds as seconds. Null if they are negative. */
void json_write_seconds(struct json_writer *json, const char *key, int64_t ns);
/* To 15 digits, which hides the noise of arithmetic, and with no ".0". Null unless finite. */
void json_write_rounded(struct json_writer *json, const char *key, double value);
/* The same, to so many digits. */
void json_write_significant(struct json_writer *json, const char *key, double value, int digits);
/* A value that is JSON text already, such as a number, from `digits` up to `end`. */
void json_write_digits(struct json_writer *json, const char *key, const char *digits,
                       const char *end);
/* Null for NULL. Control characters are escaped, and a byte that is not UTF-8 becomes U+FFFD. */
void json_write_text(struct json_writer *json, const char *key, const char *text);
/* The same, and null for an empty text too. */
void json_write_nonempty(struct json_writer *json, const char *key, const char *text);
/* The same as json_write_text, but NULL leaves the member out. */
void json_write_if_set(struct json_writer *json, const char *key, const char *text);
/* As an array. */
void json_write_strings(struct json_writer *json, const char *key, const struct strings *texts);

/* Begins an object that exists, and writes null for one that does not. Returns `exists`. */
static inline bool json_begin_object_if(struct json_writer *json, const char *key, bool exists)
{
    if (exists)
        json_begin_object(json, key);
    else
        json_write_null(json, key);
    return exists;
}
