/* Text for a terminal or a pipe. Whatever is written here has its control characters replaced. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/timeline.h"

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_ACCENT, STYLE_WARNING, STYLE_ERROR };

enum { SCREEN_MARGIN = 2 };

struct screen {
    FILE *out;
    size_t width; /* SIZE_MAX for a pipe, unless COLUMNS is set */
    bool colour, unicode;
};

/* What suits `stream`, going by NO_COLOR, TERM, COLUMNS and the locale's variables. */
struct screen screen_for(FILE *stream);

/* The columns that printable text takes. */
size_t screen_columns(const char *text);

/* Printable text, cut to `columns` with a mark of that. Returns how many it took. */
size_t screen_put(const struct screen *screen, enum style style, const char *text, size_t columns);

/* Whole lines: `label`, and beside it the text, wrapped at spaces. */
void screen_paragraph(const struct screen *screen, enum style style, const char *label,
                      const char *format, ...) __attribute__((format(printf, 4, 5)));

/* From zero, or from the least value if that is negative. A gap is left blank. */
void screen_sparkline(const struct screen *screen, const struct timeline *timeline, size_t columns);
