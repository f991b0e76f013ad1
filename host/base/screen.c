#include "base/screen.h"

#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "base/memory.h"
#include "base/quantity.h"

enum { NARROWEST = 20, USUAL_WIDTH = 80 };

/* An empty variable counts as unset. */
static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

struct screen screen_for(FILE *stream)
{
    struct winsize size = {0};
    bool is_terminal = ioctl(fileno(stream), TIOCGWINSZ, &size) == 0;
    long width = strtol(variable("COLUMNS", "0"), NULL, 10);
    if (width <= 0 && is_terminal)
        width = size.ws_col ? size.ws_col : USUAL_WIDTH;
    const char *locale = variable("LC_ALL", variable("LC_CTYPE", variable("LANG", "")));
    return (struct screen){
        .out = stream,
        .width = width <= 0 ? SIZE_MAX : (size_t)(width < NARROWEST ? NARROWEST : width),
        .colour = is_terminal && !variable("NO_COLOR", NULL) &&
                  strcmp(variable("TERM", "dumb"), "dumb") != 0,
        .unicode = strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"),
    };
}

/* Of the character at `*text`, which moves past it. The locale is loaded only if one needs it. */
static size_t next_columns(const char **text)
{
    const char *start = (*text)++;
    if ((unsigned char)*start < 0x80)
        return 1;
    while ((**text & 0xc0) == 0x80)
        ++*text;
    static locale_t utf8;
    if (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)))
        return 1;
    locale_t before = uselocale(utf8);
    wchar_t character = L'?';
    mbrtowc(&character, start, (size_t)(*text - start), &(mbstate_t){0});
    int columns = wcwidth(character);
    uselocale(before);
    return columns < 0 ? 1 : (size_t)columns;
}

/* The end of as much of `text` as fits in `*columns`, which becomes the number it takes. */
static const char *fit(const char *text, size_t *columns)
{
    size_t taken = 0;
    for (const char *next = text; *text; text = next) {
        size_t more = next_columns(&next);
        if (taken + more > *columns)
            break;
        taken += more;
    }
    *columns = taken;
    return text;
}

size_t screen_columns(const char *text)
{
    size_t columns = SIZE_MAX;
    fit(text, &columns);
    return columns;
}

static void begin_style(const struct screen *screen, enum style style)
{
    static const char *const codes[] = {"",         "\033[1m",  "\033[2m",
                                        "\033[36m", "\033[33m", "\033[1;31m"};
    if (screen->colour)
        fputs(codes[style], screen->out);
}

static void end_style(const struct screen *screen, enum style style)
{
    if (screen->colour && style != STYLE_PLAIN)
        fputs("\033[m", screen->out);
}

size_t screen_put(const struct screen *screen, enum style style, const char *text, size_t columns)
{
    size_t taken = columns, mark_columns = screen->unicode ? 1 : 3;
    const char *end = fit(text, &taken), *mark = "";
    if (*end && columns > mark_columns) {
        mark = screen->unicode ? "…" : "...";
        taken = columns - mark_columns;
        end = fit(text, &taken);
        taken += mark_columns;
    }
    begin_style(screen, style);
    fwrite(text, 1, (size_t)(end - text), screen->out);
    fputs(mark, screen->out);
    end_style(screen, style);
    return taken;
}

/* A word that is too long, such as a path, is left whole so that it can be copied. */
static const char *end_of_line(const char *text, size_t columns)
{
    const char *end = fit(text, &columns);
    if (!*end)
        return end;
    const char *space = memrchr(text, ' ', (size_t)(end - text) + 1);
    return space && space > text ? space : strchrnul(end + 1, ' ');
}

void screen_paragraph(const struct screen *screen, enum style style, const char *label,
                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *text = printable(raw);

    fprintf(screen->out, "%*s", SCREEN_MARGIN, "");
    size_t indent = SCREEN_MARGIN + (*label ? screen_put(screen, style, label, SIZE_MAX) : 0);
    enum style text_style = *label ? STYLE_PLAIN : style;
    size_t room = screen->width > indent ? screen->width - indent : 1;
    for (const char *line = text;;) {
        const char *end = end_of_line(line, room);
        begin_style(screen, text_style);
        fwrite(line, 1, (size_t)(end - line), screen->out);
        end_style(screen, text_style);
        fputc('\n', screen->out);
        if (!*(line = end + strspn(end, " ")))
            return;
        fprintf(screen->out, "%*s", (int)indent, "");
    }
}

static double column_mean(const struct timeline *timeline, size_t column, size_t columns)
{
    size_t first = column * timeline->count / columns;
    size_t end = (column + 1) * timeline->count / columns, known = 0;
    double sum = 0;
    for (size_t i = first; i < end || i == first; i++)
        if (isfinite(timeline->buckets[i].mean)) {
            sum += timeline->buckets[i].mean;
            known++;
        }
    return known ? sum / (double)known : NAN;
}

void screen_sparkline(const struct screen *screen, const struct timeline *timeline, size_t columns)
{
    enum { LEVELS = 8 };
    static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const marks[LEVELS] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    AUTO_FREE double *means = xcalloc(columns, sizeof *means);
    double low = 0, high = 0;
    size_t drawn = 0;
    for (size_t i = 0; i < columns; i++) {
        if (!isfinite(means[i] = column_mean(timeline, i, columns)))
            continue;
        low = means[i] < low ? means[i] : low;
        high = means[i] > high ? means[i] : high;
        drawn = i + 1;
    }
    begin_style(screen, STYLE_ACCENT);
    for (size_t i = 0; i < drawn; i++) {
        double level = (means[i] - low) / (high - low) * (LEVELS - 1) + 0.5;
        const char *symbol = (screen->unicode ? blocks : marks)[level >= 1 ? (int)level : 0];
        fputs(isfinite(means[i]) ? symbol : " ", screen->out);
    }
    end_style(screen, STYLE_ACCENT);
}
