#include "base/csv_text.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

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
