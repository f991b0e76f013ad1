#include "cli/progress.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "record/relay.h"

static void draw(struct progress_line *line, double done)
{
    uint64_t now = clock_now();
    if (!line->is_on_terminal || now < line->next)
        return;
    line->next = now + 100 * NS_PER_MS;
    /* A terminal that is paused must not hold the work up. */
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) < 1)
        return;
    line->shown = true;
    fprintf(stderr, "\r%s %3.0f%%", line->label, 100 * done);
}

static void report(void *context, double done)
{
    struct progress_line *line = context;
    if (wait_check(&line->wait)) {
        progress_end(line);
        relay_die_of(wait_interruption());
    }
    draw(line, done);
}

struct trace_progress progress_begin(struct progress_line *line, const char *label)
{
    *line = (struct progress_line){
        .label = label,
        .next = clock_now() + 500 * NS_PER_MS,
        .is_on_terminal = isatty(STDERR_FILENO),
        .wait = wait_begin(NULL),
    };
    return (struct trace_progress){.report = report, .context = line};
}

void progress_end(struct progress_line *line)
{
    if (line->shown)
        fprintf(stderr, "\r%*s\r", (int)(strlen(line->label) + strlen(" 100%")), "");
    line->shown = false;
}

void progress_show_writing(double done)
{
    static struct progress_line line;
    if (done == 0)
        progress_begin(&line, "Writing the trace");
    else if (done < 1)
        draw(&line, done);
    else
        progress_end(&line);
}
