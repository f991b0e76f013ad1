/* A table that fits the screen: a column of names, columns of figures, and room for a sparkline. */
#pragma once

#include "base/memory.h"
#include "base/quantity.h"
#include "base/screen.h"

enum { TABLE_COLUMNS = 12 };

/* A figure's digits end, and its unit begins, at the same place all down a column. */
struct table_cell {
    char *number, *unit;
    enum style style;
};

struct table_row {
    char *name;
    char note[24]; /* follows the name, and is never cut */
    enum style style;
    bool is_heading;
    size_t count;
    struct table_cell cells[TABLE_COLUMNS];
    const struct timeline *timeline;
};

/* Zeroed, it is empty. On a narrow screen it loses its sparklines, then columns from the right. */
struct table {
    ARRAY(struct table_row) rows;
};

/* The row lasts until the next is added. */
struct table_row *table_add_row(struct table *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* After an empty line. `titles` ends in NULL. */
void table_add_heading(struct table *table, const char *name, const char *const *titles);

/* These add a cell to the last row. */
void table_add_text(struct table *table, enum style style, const char *text);
void table_add_figure(struct table *table, enum style style, const char *sign,
                      struct quantity quantity);

/* Prints the table, and leaves it empty. */
void table_print(struct table *table, const struct screen *screen);
