#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

static void strings_take(struct strings *strings, char *text)
{
    if (!strings->items)
        strings->items = xcalloc(1, sizeof(char *));
    strings->items[strings->count++] = text;
    strings->items = array_grow(strings->items, strings->count, sizeof(char *));
}

void strings_add(struct strings *strings, const char *text)
{
    strings_take(strings, xstrdup(text));
}

const char *strings_format(struct strings *strings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strings_take(strings, xvasprintf(format, arguments));
    va_end(arguments);
    return *array_last(strings);
}

size_t strings_add_once(struct strings *strings, const char *text)
{
    size_t index = strings_find(strings, text);
    if (index == strings->count)
        strings_add(strings, text);
    return index;
}

size_t strings_format_once(struct strings *strings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return strings_add_once(strings, text);
}

void strings_split(struct strings *strings, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        strings_take(strings, xstrndup(text, length));
        text += length;
    }
}

size_t strings_find(const struct strings *strings, const char *text)
{
    size_t index = 0;
    while (index < strings->count && strcmp(strings->items[index], text) != 0)
        index++;
    return index;
}

bool strings_contain(const struct strings *strings, const char *text)
{
    return strings_find(strings, text) < strings->count;
}

char *strings_join(const struct strings *strings, const char *separator)
{
    size_t size = 1;
    array_for_each (item, strings)
        size += strlen(*item) + strlen(separator);
    char *joined = xcalloc(size, 1);
    char *end = joined;
    array_for_each (item, strings)
        end = stpcpy(item == strings->items ? end : stpcpy(end, separator), *item);
    return joined;
}

void strings_free(struct strings *strings)
{
    array_for_each (item, strings)
        free(*item);
    free(strings->items);
    *strings = (struct strings){0};
}

enum { LONGEST_WORD = 96 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Letters added, dropped, changed or swapped with a neighbour. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b);
    if (rows >= LONGEST_WORD || columns >= LONGEST_WORD)
        return SIZE_MAX;
    uint8_t cost[LONGEST_WORD][LONGEST_WORD];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[rows][columns];
}

const char *text_suggest(const char *word, const struct strings *candidates)
{
    const char *closest = NULL;
    size_t limit = 2 + strlen(word) / 4;
    array_for_each (candidate, candidates) {
        size_t distance = edit_distance(word, *candidate);
        if (distance < limit) {
            limit = distance;
            closest = *candidate;
        }
    }
    return closest;
}

/* RFC 3629, section 4. */
size_t text_utf8_length(const char *character)
{
    const unsigned char *text = (const unsigned char *)character;
    unsigned lead = text[0];
    if (lead < 0x80)
        return 1;
    if (lead < 0xC2 || lead > 0xF4)
        return 0;
    unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (text[1] < low || text[1] > high)
        return 0;
    size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    for (size_t i = 2; i < length; i++)
        if ((text[i] & 0xC0) != 0x80)
            return 0;
    return length;
}

/* C0, DEL and C1, and the Unicode characters that break a line or reverse the text. */
size_t text_control_length(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    if (at[0] < 0x20 || at[0] == 0x7f)
        return 1;
    if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
        return 2;
    if (at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xa8 && at[2] <= 0xae) ||
                          (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9)))
        return 3;
    return 0;
}

size_t text_cut_length(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    while (length && (text[length] & 0xC0) == 0x80)
        length--;
    return length;
}

char *text_as_utf8(const char *text)
{
    char *clean = xcalloc(strlen(text) * strlen(TEXT_REPLACEMENT) + 1, 1);
    char *end = clean;
    while (*text) {
        size_t length = text_utf8_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, TEXT_REPLACEMENT);
        text += length ? length : 1;
    }
    return xreallocarray(clean, (size_t)(end - clean) + 1, 1);
}

void text_write_quoted(FILE *out, const char *text)
{
    fputc('\'', out);
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fputc(*text, out);
    }
    fputc('\'', out);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_skip(const char **text, const char *prefix)
{
    bool found = text_starts_with(*text, prefix);
    *text += found ? strlen(prefix) : 0;
    return found;
}

bool text_equals(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_matches(const char *text, const char *pattern)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

bool text_matches_any_case(const char *text, const char *pattern)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

const char *text_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

char *printable(const char *text)
{
    char *clean = text_as_utf8(text), *to = clean;
    for (const char *from = clean; *from;) {
        size_t length = text_control_length(from);
        *to++ = length ? '?' : *from;
        from += length ? length : 1;
    }
    *to = '\0';
    return clean;
}

/* Where the comma is the decimal mark, spreadsheets split at these, even between quotes. */
#define OTHER_SEPARATORS ";\t\r\n"

static bool is_formula(const char *text)
{
    text += strspn(text, " \"");
    return *text && strchr("=+-@", *text);
}

char *csv_text(const char *text)
{
    char *cell = xcalloc(2 * strlen(text) + sizeof "\"'\"", 1);
    char *at = cell;
    bool quoted = strpbrk(text, ",\"" OTHER_SEPARATORS);
    if (quoted)
        *at++ = '"';
    if (is_formula(text) || *text == '\t' || *text == '\r')
        *at++ = '\'';
    for (; *text; text++) {
        size_t control = strchr(OTHER_SEPARATORS, *text) ? 0 : text_control_length(text);
        if (control > 0) {
            *at++ = '?';
            text += control - 1;
            continue;
        }
        *at++ = *text;
        if (*text == '"')
            *at++ = '"';
        else if (strchr(OTHER_SEPARATORS, *text) && is_formula(text + 1))
            *at++ = '\'';
    }
    if (quoted)
        *at = '"';
    return cell;
}

uint64_t checksum_add(uint64_t sum, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001B3);
    return sum;
}

uint64_t checksum_of_text(const char *text)
{
    return checksum_add(CHECKSUM_OF_NOTHING, text, strlen(text));
}
