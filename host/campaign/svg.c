#include "campaign/svg.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define GRID "stroke=\"#e2e2e2\""
#define FRAME "stroke=\"#444\""
/* From Okabe and Ito's palette, which colour-blind readers can tell apart. */
#define COLOUR(fill)                                                                               \
    {                                                                                              \
        fill, "stroke=\"" fill "\" stroke-width=\"1.4\""                                           \
    }
static const struct {
    const char *fill, *stroke;
} colours[] = {COLOUR("#0072b2"), COLOUR("#d55e00"), COLOUR("#009e73"), COLOUR("#cc79a7"),
               COLOUR("#e69f00"), COLOUR("#56b4e9"), COLOUR("#000")};

enum { MOST_TICKS = 12 };

struct svg_axis svg_axis_new(const char *title, bool is_log)
{
    return (struct svg_axis){.least = NAN, .most = NAN, .is_log = is_log, .title = title};
}

static double scaled(const struct svg_axis *axis, double value)
{
    value = axis->is_log ? log(value) : value;
    return isfinite(value) ? value : NAN;
}

void svg_axis_include(struct svg_axis *axis, double value)
{
    if (isnan(scaled(axis, value)))
        return;
    axis->least = fmin(axis->least, value);
    axis->most = fmax(axis->most, value);
}

void svg_axis_fit(struct svg_axis *axis, double from, double to)
{
    if (isnan(axis->least))
        axis->least = axis->most = 1;
    double least = scaled(axis, axis->least), most = scaled(axis, axis->most);
    double margin = fmax(0.07 * (most - least), 1e-4 * fabs(most));
    if (margin == 0)
        margin = 0.1;
    axis->least = axis->is_log ? exp(least - margin) : least - margin;
    axis->most = axis->is_log ? exp(most + margin) : most + margin;
    axis->from = from;
    axis->to = to;
}

double svg_place(const struct svg_axis *axis, double value)
{
    double least = scaled(axis, axis->least);
    double share = (scaled(axis, value) - least) / (scaled(axis, axis->most) - least);
    return axis->from + share * (axis->to - axis->from);
}

static void put_text(FILE *out, const char *text)
{
    AUTO_FREE char *clean = printable(text);
    for (const char *at = clean; *at; at++) {
        /* XML forbids U+FFFE and U+FFFF, which are valid UTF-8. */
        if (text_starts_with(at, "\xEF\xBF\xBE") || text_starts_with(at, "\xEF\xBF\xBF")) {
            fputs(TEXT_REPLACEMENT, out);
            at += 2;
        } else {
            fprintf(out, strchr("<>&\"'", *at) ? "&#%d;" : "%c", *at);
        }
    }
}

void svg_begin(FILE *out, double width, double height, const char *title, const char *description)
{
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
            "viewBox=\"0 0 %.0f %.0f\" font-family=\"Helvetica, Arial, sans-serif\" "
            "font-size=\"%d\">\n<title>",
            width, height, width, height, SVG_FONT);
    put_text(out, title);
    fputs("</title>\n<desc>", out);
    put_text(out, description);
    fputs("</desc>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n", out);
}

void svg_end(FILE *out)
{
    fputs("</svg>\n", out);
}

void svg_text(FILE *out, struct svg_point at, const char *anchor, const char *text)
{
    if (!isfinite(at.x + at.y))
        return;
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">", at.x, at.y + 0.35 * SVG_FONT,
            anchor);
    put_text(out, text);
    fputs("</text>\n", out);
}

void svg_line(FILE *out, struct svg_point from, struct svg_point to, const char *style)
{
    if (isfinite(from.x + from.y + to.x + to.y))
        fprintf(out, "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\" %s/>\n", from.x, from.y,
                to.x, to.y, style);
}

const char *svg_stroke(size_t series)
{
    return colours[series % COUNT_OF(colours)].stroke;
}

void svg_marker(FILE *out, struct svg_point at, size_t series, bool is_filled)
{
    static const char *const shapes[] = {"m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0z", "m-3-3h6v6h-6z",
                                         "m0-4l3.5 6.5h-7z", "m0-4l4 4l-4 4l-4-4z"};
    if (isfinite(at.x + at.y))
        fprintf(out, "<path d=\"M%.1f %.1f%s\" fill=\"%s\" %s/>\n", at.x, at.y,
                shapes[series % COUNT_OF(shapes)],
                is_filled ? colours[series % COUNT_OF(colours)].fill : "#fff", svg_stroke(series));
}

/* A log axis that spans little gets the ticks of a linear one. */
static size_t round_ticks(const struct svg_axis *axis, double ticks[MOST_TICKS])
{
    static const double multiples[] = {1, 2, 5, 10};
    size_t count = 0;
    double decades = log10(axis->most / axis->least);
    if (axis->is_log && decades > 0.8) {
        int stride = (int)ceil(decades / 8), first = (int)floor(log10(axis->least) / stride);
        for (int power = first * stride; power <= (int)log10(axis->most); power += stride) {
            for (size_t i = 0; i < (decades > 3 ? 1 : 3) && count < MOST_TICKS; i++) {
                ticks[count] = multiples[i] * pow(10, power);
                count += ticks[count] >= axis->least && ticks[count] <= axis->most;
            }
        }
        return count;
    }
    double rough = (axis->most - axis->least) / 7, step = pow(10, floor(log10(rough)));
    const double *multiple = multiples;
    while (multiple < multiples + COUNT_OF(multiples) - 1 && *multiple * step < rough)
        multiple++;
    step *= *multiple;
    for (double first = ceil(axis->least / step); count < MOST_TICKS; count++)
        if (!((ticks[count] = (first + (double)count) * step + 0.0) <= axis->most))
            break;
    return count;
}

static struct svg_point point_of(bool is_x, double along, double across)
{
    return is_x ? (struct svg_point){along, across} : (struct svg_point){across, along};
}

/* The axis lies at `edge`, and its grid lines reach to `far`. */
static void draw_axis(FILE *out, const struct svg_axis *axis, bool is_x, double edge, double far)
{
    double round[MOST_TICKS], last = INFINITY;
    size_t count = axis->ticks ? axis->count : round_ticks(axis, round);
    for (size_t i = 0; i < count; i++) {
        double tick = axis->ticks ? axis->ticks[i] : round[i], place = svg_place(axis, tick);
        AUTO_FREE char *label = axis->ticks ? xstrdup(axis->labels[i]) : xasprintf("%.7g", tick);
        if (axis->ticks && fabs(place - last) < SVG_CHARACTER * (double)(strlen(label) + 1))
            continue;
        last = place;
        svg_line(out, point_of(is_x, place, edge), point_of(is_x, place, far), GRID);
        svg_text(out, point_of(is_x, place, is_x ? edge + 13 : edge - 6), is_x ? "middle" : "end",
                 label);
    }
    svg_line(out, point_of(is_x, axis->from, edge), point_of(is_x, axis->to, edge), FRAME);
}

void svg_x_axis(FILE *out, const struct svg_axis *axis, double top, double bottom)
{
    draw_axis(out, axis, true, bottom, top);
    svg_text(out, (struct svg_point){(axis->from + axis->to) / 2, bottom + 33}, "middle",
             axis->title);
}

void svg_y_axis(FILE *out, const struct svg_axis *axis, double left, double right)
{
    draw_axis(out, axis, false, left, right);
    fputs("<g transform=\"rotate(-90)\">\n", out);
    svg_text(out, (struct svg_point){-(axis->from + axis->to) / 2, SVG_FONT}, "middle",
             axis->title);
    fputs("</g>\n", out);
}
