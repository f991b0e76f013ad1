#include "cli/progress.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

static void draw(void *context, double done)
{
    struct progress_line *line = context;
    uint64_t now = clock_now();
    if (now < line->next)
        return;
    line->next = now + 100 * NS_PER_MS;
    line->shown = true;
    fprintf(stderr, "\r%s %3.0f%%", line->label, 100 * done);
}

struct trace_progress progress_begin(struct progress_line *line, const char *label)
{
    *line = (struct progress_line){.label = label, .next = clock_now() + 500 * NS_PER_MS};
    return (struct trace_progress){isatty(STDERR_FILENO) ? draw : NULL, line};
}

void progress_end(struct progress_line *line)
{
    if (line->shown)
        fprintf(stderr, "\r%*s\r", (int)(strlen(line->label) + strlen(" 100%")), "");
    line->shown = false;
}
