#include "cli/live_line.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "output/quantity.h"
#include "output/screen.h"

static bool is_drawn;

void live_line_clear(void)
{
    if (is_drawn)
        fputs("\033[K", stderr);
    is_drawn = false;
}

void live_line_show(double seconds, const struct live_value *values, size_t count)
{
    /* A terminal that is paused, or a pipe that is full, must not hold the journal up. */
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) < 1)
        return;
    CLEANUP(strings_free) struct strings parts = {0};
    for (const struct live_value *value = values; value < values + count; value++) {
        struct quantity figure = value->is_rate ? quantity_rate(value->value, value->unit)
                                                : quantity_of(value->value, value->unit);
        AUTO_FREE char *part =
            xasprintf("%s %s%s", value->name, value->is_estimate && !isnan(value->value) ? "~" : "",
                      figure.text);
        strings_add(&parts, part);
    }
    AUTO_FREE char *joined = strings_join(&parts, ", ");
    AUTO_FREE char *raw = xasprintf("[%.0f s] %s", seconds, joined);
    AUTO_FREE char *line = printable(raw);

    struct screen screen = screen_for(stderr);
    is_drawn = isatty(STDERR_FILENO);
    screen_put(&screen, STYLE_DIM, line, screen.width - 1);
    fputs(is_drawn ? "\033[K\r" : "\n", stderr);
}
