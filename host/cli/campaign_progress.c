#include "cli/campaigns.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/quantity.h"
#include "campaign/print.h"

enum { BAR_WIDTH = 20 };

struct campaign_progress campaign_progress_begin(const struct plan *plan, size_t done,
                                                 const struct campaigns_options *options)
{
    bool as_bar =
        isatty(STDERR_FILENO) && !options->show_output && !text_equals(getenv("TERM"), "dumb");
    struct campaign_progress progress = {
        .quiet = options->quiet, .as_bar = as_bar, .done = done, .total = plan_total_runs(plan)};
    if (!options->quiet && done)
        fprintf(stderr, "Resuming %s after %zu of %zu runs (seed %" PRIu64 ")\n", options->output,
                done, progress.total, plan->seed);
    else if (!options->quiet)
        fprintf(stderr, "Making %zu run%s in %s (seed %" PRIu64 ")\n", progress.total,
                text_plural(progress.total), options->output, plan->seed);
    return progress;
}

static void erase(struct campaign_progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}

void campaign_progress_end(struct campaign_progress *progress)
{
    erase(progress);
    strings_free(&progress->waits_told);
}

static char *describe_step(const struct step *step)
{
    if (step->kind == STEP_WAIT)
        return xasprintf("waiting for %s", step->waiting_for);
    if (!step->configuration)
        return xstrdup(step->kind == STEP_IDLE ? "idle power" : "setup");
    AUTO_FREE char *name = printable(step->configuration->name);
    return xasprintf("%s %zu/%zu %s", step->kind == STEP_RUN ? "run" : "warm-up", step->number,
                     step->count, name);
}

static char *describe_time_left(const struct step *step)
{
    if (!(step->seconds_left > 0))
        return xstrdup("");
    return xasprintf("  %s left", words_duration(step->seconds_left).text);
}

static void draw_bar(struct campaign_progress *progress, const struct step *step)
{
    char bar[BAR_WIDTH + 1] = "";
    for (size_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < BAR_WIDTH * progress->done / progress->total ? '#' : '.';
    AUTO_FREE char *left = describe_time_left(step), *what = describe_step(step);
    AUTO_FREE char *text =
        xasprintf("[%s] %3zu%%%s  %s", bar, 100 * progress->done / progress->total, left, what);
    /* A line that wraps cannot be drawn again in place. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int length = (int)text_cut_length(text, (window.ws_col ? window.ws_col : 80) - 1);
    fprintf(stderr, "\r%.*s\033[K", length, text);
    progress->shown = true;
}

static char *describe_outcome(const struct log_entry *entry)
{
    if (entry->status != RUN_OK)
        return printable(entry->reason);
    if (entry->kind == ENTRY_IDLE)
        return xstrdup(quantity_of(entry->watts, "W").text);
    struct quantity time = quantity_of(entry_number(entry, VALUE_SECONDS), "s");
    const struct run_value *energy = entry_value(entry, VALUE_ENERGY);
    if (!energy)
        return xstrdup(time.text);
    if (isnan(energy->number))
        return xasprintf("%s, energy lost", time.text);
    return xasprintf("%s, %s%s%s", time.text, quantity_of(energy->number, "J").text,
                     words_sign(&energy->quality), entry->is_busy ? ", on a busy machine" : "");
}

void campaign_progress_show(void *context, const struct step *step)
{
    struct campaign_progress *progress = context;
    if (progress->quiet)
        return;
    if (step->kind == STEP_START) {
        /* While it can still be mended, and not after hours of runs. */
        AUTO_FREE char *why = printable(or_empty(step->entry->no_energy));
        if (*why) {
            erase(progress);
            fprintf(stderr, "Energy cannot be measured: %s\n", why);
        }
        return;
    }
    if (!step->entry) {
        if (progress->as_bar)
            draw_bar(progress, step);
        else if (step->kind == STEP_WAIT &&
                 !strings_contain(&progress->waits_told, step->waiting_for))
            fprintf(stderr, "waiting for %s\n",
                    strings_format(&progress->waits_told, "%s", step->waiting_for));
        return;
    }
    progress->done += step->kind == STEP_RUN;
    bool is_news = step->entry->is_busy && !progress->busy_told;
    progress->busy_told |= is_news;
    if (progress->as_bar && step->entry->status == RUN_OK && !is_news)
        return;
    erase(progress);
    AUTO_FREE char *what = describe_step(step), *outcome = describe_outcome(step->entry);
    AUTO_FREE char *left = describe_time_left(step);
    fprintf(stderr, "%s: %s%s\n", what, outcome, progress->as_bar ? "" : left);
}
