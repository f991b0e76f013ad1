#include "import/csv_rows.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "common/fail.h"

enum { MOST_FILE_MIB = 1024 };

static bool is_blank(char c, char separator)
{
    return c == ' ' || (c == '\t' && separator != '\t');
}

static bool ends_line(char c)
{
    return !c || c == '\n' || c == '\r';
}

/* Spreadsheets put no-break spaces in numbers and before AM, and a true minus sign. */
static char next_character(const char **at)
{
    static const struct {
        const char *text;
        char plain;
    } LOOKALIKES[] = {{"\u00a0", ' '},  {"\u202f", ' '}, {"\u2009", ' '}, {"\u2212", '-'},
                      {"\u2019", '\''}, {"\ufeff", ' '}, {"\u200b", ' '}};
    for (size_t i = 0; **at & 0x80 && i < COUNT_OF(LOOKALIKES); i++) {
        if (text_starts_with(*at, LOOKALIKES[i].text)) {
            *at += strlen(LOOKALIKES[i].text);
            return LOOKALIKES[i].plain;
        }
    }
    return *(*at)++;
}

/* Copies a cell to `to`, up to `limit`, and returns the end of the copy. */
static char *take_cell(struct csv_cursor *cursor, char *to, const char *limit)
{
    const char *at = cursor->at;
    char separator = cursor->separator;
    while (is_blank(*at, separator))
        at++;
    bool is_quoted = *at == '"';
    at += is_quoted;
    while (*at) {
        if (is_quoted && *at == '"' && *++at != '"') {
            is_quoted = false;
            continue;
        }
        if (!is_quoted && (*at == separator || ends_line(*at) || (separator == ' ' && *at == '\t')))
            break;
        cursor->lines += *at == '\n';
        char c = next_character(&at);
        if (to < limit)
            *to++ = c;
    }
    cursor->at = at;
    return to;
}

static void end_line(struct csv_cursor *cursor)
{
    cursor->at += *cursor->at == '\r';
    cursor->at += *cursor->at == '\n';
    cursor->lines++;
}

bool csv_next_row(struct csv_cursor *cursor, struct csv_row *row)
{
    while (*cursor->at == '#' && cursor->at[1] == ' ') {
        cursor->at += strcspn(cursor->at, "\r\n");
        end_line(cursor);
    }
    if (!*cursor->at)
        return false;
    row->line = cursor->lines + 1;
    row->count = 0;
    for (char *to = row->text;; cursor->at++) {
        bool has_room = row->count < CSV_MOST_CELLS;
        char *end = take_cell(cursor, to, has_room ? row->text + CSV_ROW_SIZE : to);
        if (has_room) {
            while (end > to && is_blank(end[-1], 0))
                end--;
            *end = '\0';
            row->cells[row->count++] = to + strspn(to, " '"); /* Excel's mark of a text */
            to = end + 1;
        }
        if (ends_line(*cursor->at))
            break;
    }
    end_line(cursor);
    return true;
}

const char *csv_cell(const struct csv_row *row, size_t column)
{
    return column < row->count ? row->cells[column] : "";
}

static int from_utf16(char **text, size_t *size)
{
    size_t left = *size, room = *size / 2 * 3;
    char *from = *text, *converted = xcalloc(room + 1, 1), *to = converted;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool is_open = (intptr_t)converter != -1;
    int error = 0;
    if (!is_open || iconv(converter, &from, &left, &to, &room) == (size_t)-1)
        error = fail(errno, "cannot read it as UTF-16: %m; save it again as CSV in UTF-8");
    if (is_open)
        iconv_close(converter);
    free(*text);
    *text = converted;
    *size = (size_t)(to - converted);
    return error;
}

static int read_whole(FILE *file, char **text, size_t *size)
{
    enum { PIECE = 1 << 20 };
    struct stat status;
    bool is_large = fstat(fileno(file), &status) == 0 && status.st_size / PIECE >= MOST_FILE_MIB;
    for (size_t got = PIECE; got == PIECE; *size += got) {
        if (is_large || *size / PIECE >= MOST_FILE_MIB)
            return fail(EFBIG, "it is over %d MiB; cut out the hours of the runs", MOST_FILE_MIB);
        *text = xreallocarray(*text, *size + PIECE + 1, 1);
        got = fread(*text + *size, 1, PIECE, file);
    }
    (*text)[*size] = '\0';
    return ferror(file) ? fail(errno, "%m") : 0;
}

int csv_load(const char *path, char **text)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(errno, "%m");
    size_t size = 0;
    int error = read_whole(file, text, &size);
    fclose(file);
    if (!error && (text_starts_with(*text, "\xFF\xFE") || text_starts_with(*text, "\xFE\xFF")))
        error = from_utf16(text, &size);
    if (error)
        return error;
    if (text_starts_with(*text, "\ufeff"))
        memset(*text, ' ', strlen("\ufeff"));
    if (strlen(*text) != size)
        return fail(EINVAL, "it is not text, or is UTF-16 with no byte order mark; save it as CSV");
    return 0;
}
