#include "base/text.h"

#include <ctype.h>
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

void strings_split(struct strings *strings, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        strings_take(strings, xstrndup(text, length));
        text += length;
    }
}

bool strings_contain(const struct strings *strings, const char *text)
{
    array_for_each (item, strings)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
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

/* The length of the character at `text`, or 0 if it is malformed (RFC 3629, section 4). */
static size_t utf8_length(const unsigned char *text)
{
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

char *text_as_utf8(const char *text)
{
    static const char replacement[] = "\xEF\xBF\xBD";
    char *clean = xcalloc(strlen(text) * strlen(replacement) + 1, 1);
    char *end = clean;
    while (*text) {
        size_t length = utf8_length((const unsigned char *)text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
        text += length ? length : 1;
    }
    return xreallocarray(clean, (size_t)(end - clean) + 1, 1);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
