#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/quantity.h"
#include "base/screen.h"
#include "cli/progress.h"
#include "model/job_part.h"
#include "record/options.h"

static bool is_drawn;
static char label[64];

struct live_figure {
    char *text;
    bool is_shown;
};

void live_line_name_rank(const struct job_part *part)
{
    if (part->ranks > 0)
        snprintf(label, sizeof label, ", rank %" PRId64 " of %" PRId64, part->rank, part->ranks);
    else
        snprintf(label, sizeof label, ", rank %" PRId64, part->rank);
}

void live_line_clear(void)
{
    if (is_drawn)
        fputs("\033[K", stderr);
    is_drawn = false;
}

static char *describe(const struct live_value *value)
{
    struct quantity figure = value->is_rate ? quantity_rate(value->value, value->unit)
                                            : quantity_of(value->value, value->unit);
    AUTO_FREE char *text = xasprintf(
        "%s %s%s", value->name, value->is_estimate && !isnan(value->value) ? "~" : "", figure.text);
    return printable(text);
}

static bool is_first_of_its_unit(const struct live_value *values, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (values[i].is_rate == values[index].is_rate &&
            strcmp(values[i].unit, values[index].unit) == 0)
            return false;
    return *values[index].unit;
}

/* A narrow line shows one time, one size and one power, say, before a second of any. */
static void choose(struct live_figure *parts, const struct live_value *values, size_t count,
                   size_t room)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < count; i++) {
            size_t columns = screen_columns(parts[i].text) + strlen(", ");
            if (parts[i].is_shown || columns > room ||
                (pass == 0 && !is_first_of_its_unit(values, i)))
                continue;
            parts[i].is_shown = true;
            room -= columns;
        }
    }
}

static char *fit(const struct live_value *values, size_t count, size_t room)
{
    AUTO_FREE struct live_figure *parts = xcalloc(count, sizeof *parts);
    size_t all = 0;
    for (size_t i = 0; i < count; i++) {
        parts[i].text = describe(&values[i]);
        all += screen_columns(parts[i].text) + (i ? strlen(", ") : 0);
    }
    choose(parts, values, count, all <= room ? SIZE_MAX : room - MIN(room, strlen("+99")));

    CLEANUP(strings_free) struct strings shown = {0};
    for (size_t i = 0; i < count; i++) {
        if (parts[i].is_shown)
            strings_add(&shown, parts[i].text);
        free(parts[i].text);
    }
    if (shown.count < count)
        strings_format(&shown, "+%zu", count - shown.count);
    return strings_join(&shown, ", ");
}

void live_line_show(double seconds, const struct live_value *values, size_t count)
{
    /* A terminal that is paused, or a pipe that is full, must not hold the journal up. */
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) < 1)
        return;
    struct screen screen = screen_for(stderr);
    size_t width = screen.width - 1;
    AUTO_FREE char *head = xasprintf("[%.0f s%s] ", seconds, label);
    AUTO_FREE char *figures = fit(values, count, width - MIN(width, strlen(head)));
    AUTO_FREE char *line = xasprintf("%s%s", head, figures);

    is_drawn = isatty(STDERR_FILENO);
    screen_put(&screen, STYLE_DIM, line, width);
    fputs(is_drawn ? "\033[K\r" : "\n", stderr);
}
