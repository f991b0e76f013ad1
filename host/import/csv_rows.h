/* Splits a table in text into rows and cells, as RFC 4180 and spreadsheets have it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { CSV_MOST_CELLS = 1024, CSV_ROW_SIZE = 65536 };

/* A copy reads on from the same place. */
struct csv_cursor {
    const char *at;
    char separator; /* ' ' stands for any run of blanks */
    size_t lines;   /* that it has passed */
};

/* Cells are trimmed and unquoted. What does not fit is dropped. */
struct csv_row {
    size_t line, count;
    const char *cells[CSV_MOST_CELLS];
    char text[CSV_ROW_SIZE + CSV_MOST_CELLS];
};

/* False at the end. Passes over comments, which begin with "# ". */
bool csv_next_row(struct csv_cursor *cursor, struct csv_row *row);
/* "" past the row's end. */
const char *csv_cell(const struct csv_row *row, size_t column);

/* The text of a file in UTF-8, or in UTF-16 with a byte order mark. The caller frees it. */
int csv_load(const char *path, char **text);
