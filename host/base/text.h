/* Lists of strings, and text that came from users or plugins. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Owns its strings. Zeroed, it is empty; otherwise `items` ends in NULL, as argv does. */
struct strings {
    char **items;
    size_t count;
};

void strings_add(struct strings *strings, const char *text);
/* Adds a text, and gives it. */
const char *strings_format(struct strings *strings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* These two add it unless it is there, and give its index. */
size_t strings_add_once(struct strings *strings, const char *text);
size_t strings_format_once(struct strings *strings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The index of `text`, or `count` if it is absent. */
size_t strings_find(const struct strings *strings, const char *text);
/* Adds the pieces of `text` that lie between any of `separators`, leaving out empty ones. */
void strings_split(struct strings *strings, const char *text, const char *separators);
bool strings_contain(const struct strings *strings, const char *text);
/* The caller frees the result. */
char *strings_join(const struct strings *strings, const char *separator);
void strings_free(struct strings *strings);

/* A pool keeps each text once, so that equal ones have one address. NULL stays NULL. */
struct texts;
const char *texts_keep(struct texts **pool, const char *text);
const char *texts_format(struct texts **pool, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The same for a text from malloc, which it frees. */
const char *texts_take(struct texts **pool, char *text);
void texts_free(struct texts **pool);

/* The candidate that `word` is most likely a slip for, or NULL if none is close. */
const char *text_suggest(const char *word, const struct strings *candidates);

#define TEXT_REPLACEMENT "\xEF\xBF\xBD" /* U+FFFD */

/* How many bytes the character at `character` has; 0 if it is no UTF-8. */
size_t text_utf8_length(const char *character);
/* The same for a character that a terminal would obey; 0 for any other. */
size_t text_control_length(const char *text);
/* The length of the longest start of `text` that has at most `most` bytes and cuts no character. */
size_t text_cut_length(const char *text, size_t most);
/* A copy with U+FFFD for each byte that is not UTF-8. The caller frees it. */
char *text_as_utf8(const char *text);
/* The same, with '?' for each control character. */
char *printable(const char *text);
/*
 * `text` as a cell: quoted where it must be, with an apostrophe before whatever a spreadsheet would
 * take for a formula, and '?' for what a terminal would obey. The caller frees it.
 */
char *csv_text(const char *text);

/* In single quotes, for a shell. */
void text_write_quoted(FILE *out, const char *text);

static inline const char *or_empty(const char *text)
{
    return text ? text : "";
}

bool text_starts_with(const char *text, const char *prefix);
/* The same, and moves `*text` past it. */
bool text_skip(const char **text, const char *prefix);
/* Either may be NULL, which equals only itself. */
bool text_equals(const char *a, const char *b);
/* By a pattern of fnmatch, with the extensions such as @(a|b). */
bool text_matches(const char *text, const char *pattern);
bool text_matches_any_case(const char *text, const char *pattern);
/* "s", unless `count` is 1. */
const char *text_plural(size_t count);

/* FNV-1a, which campaigns store. It tells contents apart, and is no defence against forgery. */
#define CHECKSUM_OF_NOTHING UINT64_C(0xCBF29CE484222325)
uint64_t checksum_add(uint64_t sum, const char *bytes, size_t size);
uint64_t checksum_of_text(const char *text);
