/* A chart in SVG, with the plain elements that every converter to PDF knows. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum { SVG_FONT = 12, SVG_CHARACTER = 7 /* a generous mean width */ };

struct svg_axis {
    double least, most; /* NaN until a value is included */
    bool is_log;
    double from, to; /* where those two lie in the picture */
    const char *title;
    const double *ticks; /* NULL for round numbers */
    char *const *labels; /* of those ticks */
    size_t count;
};

struct svg_axis svg_axis_new(const char *title, bool is_log);
/* Passes over what has no place on the axis. */
void svg_axis_include(struct svg_axis *axis, double value);
/* Leaves a margin around the values. */
void svg_axis_fit(struct svg_axis *axis, double from, double to);
/* NaN if the value has no place. What is drawn at NaN is left out. */
double svg_place(const struct svg_axis *axis, double value);

struct svg_point {
    double x, y;
};

void svg_begin(FILE *out, double width, double height, const char *title, const char *description);
void svg_end(FILE *out);

/* `anchor` is "start", "middle" or "end". The text is centred on `at.y`, and stays text. */
void svg_text(FILE *out, struct svg_point at, const char *anchor, const char *text);
/* `style` has attributes, and is never a user's text. */
void svg_line(FILE *out, struct svg_point from, struct svg_point to, const char *style);
/* Series differ in shape as well as in colour, for print. */
void svg_marker(FILE *out, struct svg_point at, size_t series, bool is_filled);
const char *svg_stroke(size_t series);

/* With grid lines from `top` to `bottom`, or from `left` to `right`. */
void svg_x_axis(FILE *out, const struct svg_axis *axis, double top, double bottom);
void svg_y_axis(FILE *out, const struct svg_axis *axis, double left, double right);
