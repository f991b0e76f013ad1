#include "base/table.h"

#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    GAP = 2,
    SHORTEST_SPARKLINE = 8,
    LONGEST_SPARKLINE = 40,
    PIPED_SPARKLINE = 24,
    SHORTEST_NAME = 8,
    KEPT_NAME = 24, /* a longer one is cut before a column is dropped */
};

struct table_widths {
    size_t name, columns, sparkline;
    size_t numbers[TABLE_COLUMNS], units[TABLE_COLUMNS];
};

struct table_row *table_add_row(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *name = xvasprintf(format, arguments);
    va_end(arguments);
    struct table_row *row = array_push(&table->rows);
    row->name = printable(name);
    return row;
}

static void add_cell(struct table *table, enum style style, const char *number, const char *unit)
{
    struct table_row *row = array_last(&table->rows);
    assert(row->count < TABLE_COLUMNS);
    row->cells[row->count++] =
        (struct table_cell){printable(number), unit ? printable(unit) : NULL, style};
}

void table_add_text(struct table *table, enum style style, const char *text)
{
    add_cell(table, style, text, NULL);
}

void table_add_figure(struct table *table, enum style style, const char *sign,
                      struct quantity quantity)
{
    AUTO_FREE char *number = xasprintf("%s%s", sign, quantity.number);
    add_cell(table, style, number, quantity.unit);
}

void table_add_heading(struct table *table, const char *name, const char *const *titles)
{
    struct table_row *row = table_add_row(table, "%s", name);
    row->is_heading = true;
    row->style = STYLE_BOLD;
    for (; *titles; titles++)
        table_add_text(table, STYLE_DIM, *titles);
}

/* Text has no unit, and may reach into the room for one. */
static struct table_widths measure(const struct table *table)
{
    struct table_widths widths = {0};
    array_for_each (row, &table->rows) {
        widths.name = MAX(widths.name, screen_columns(row->name) + strlen(row->note));
        widths.columns = MAX(widths.columns, row->count);
        for (size_t i = 0; i < row->count; i++)
            if (row->cells[i].unit && *row->cells[i].unit)
                widths.units[i] = MAX(widths.units[i], 1 + screen_columns(row->cells[i].unit));
    }
    array_for_each (row, &table->rows)
        for (size_t i = 0; i < row->count; i++) {
            size_t width = screen_columns(row->cells[i].number);
            size_t shared = row->cells[i].unit ? 0 : widths.units[i];
            widths.numbers[i] = MAX(widths.numbers[i], width > shared ? width - shared : 0);
        }
    return widths;
}

static size_t width_of_figures(const struct table_widths *widths)
{
    size_t width = SCREEN_MARGIN;
    for (size_t i = 0; i < widths->columns; i++)
        width += GAP + widths->numbers[i] + widths->units[i];
    return width;
}

static void squeeze(struct table_widths *widths, size_t width)
{
    size_t kept_name = MIN(widths->name, KEPT_NAME);
    while (widths->columns > 1 && width_of_figures(widths) + kept_name > width)
        widths->columns--;
    size_t figures = width_of_figures(widths);
    size_t room = width > figures + SHORTEST_NAME ? width - figures : SHORTEST_NAME;
    widths->name = MIN(widths->name, room);
    room -= widths->name;
    if (width == SIZE_MAX)
        widths->sparkline = PIPED_SPARKLINE;
    else if (room >= GAP + SHORTEST_SPARKLINE)
        widths->sparkline = MIN(room - GAP, LONGEST_SPARKLINE);
}

/* Spaces are owed until something follows them, so that no line ends in any. */
static void pay_spaces(const struct screen *screen, size_t *owed)
{
    for (; *owed; --*owed)
        fputc_unlocked(' ', screen->out);
}

static void print_cell(const struct screen *screen, const struct table_cell *cell,
                       size_t number_room, size_t unit_room, size_t *owed)
{
    size_t width = screen_columns(cell->number), room = number_room + unit_room;
    size_t before = width < number_room ? number_room - width : 0;
    *owed += GAP + before;
    if (width) {
        pay_spaces(screen, owed);
        screen_put(screen, cell->style, cell->number, SIZE_MAX);
    }
    if (cell->unit && *cell->unit) {
        fputc(' ', screen->out);
        width += 1 + screen_put(screen, cell->style, cell->unit, SIZE_MAX);
    }
    *owed += room - before - width;
}

static void print_row(const struct screen *screen, const struct table_widths *widths,
                      const struct table_row *row)
{
    fprintf(screen->out, "%s%*s", row->is_heading ? "\n" : "", SCREEN_MARGIN, "");
    size_t note = strlen(row->note), room = widths->name > note ? widths->name - note : 0;
    size_t owed = room - screen_put(screen, row->style, row->name, room);
    if (note)
        screen_put(screen, STYLE_WARNING, row->note, SIZE_MAX);
    for (size_t i = 0; i < widths->columns; i++)
        print_cell(screen, i < row->count ? &row->cells[i] : &(struct table_cell){""},
                   widths->numbers[i], widths->units[i], &owed);
    if (row->timeline && widths->sparkline) {
        owed += GAP;
        pay_spaces(screen, &owed);
        screen_sparkline(screen, row->timeline, widths->sparkline);
    }
    fputc('\n', screen->out);
}

void table_print(struct table *table, const struct screen *screen)
{
    struct table_widths widths = measure(table);
    squeeze(&widths, screen->width);
    array_for_each (row, &table->rows) {
        print_row(screen, &widths, row);
        free(row->name);
        for (size_t i = 0; i < row->count; i++) {
            free(row->cells[i].number);
            free(row->cells[i].unit);
        }
    }
    array_free(&table->rows);
}
