/* What `compare`, `campaign` and `report` share: running a plan, and giving its results. */
#pragma once

#include "campaign/engine.h"
#include "cli/command.h"

enum { OPTION_JSON = OPTION_LONG, OPTION_DRY_RUN, OPTION_SHOW_OUTPUT, OPTION_AFTER_SHARED };

/* For a command's table of options. */
// clang-format off
#define CAMPAIGNS_OPTIONS                                                                          \
    {"output", 'o', "DIR", "the folder; one that is unfinished is resumed"},                       \
    {"json", OPTION_JSON, NULL, "print the results as JSON"},                                      \
    {"dry-run", OPTION_DRY_RUN, NULL, "show the plan, and run no command"},                        \
    {"show-output", OPTION_SHOW_OUTPUT, NULL, "let the commands print, on standard error"},        \
    {"quiet", 'q', NULL, "show no progress"}
// clang-format on

struct campaigns_options {
    const char *output;
    bool json, dry_run, show_output, quiet;
};

/* False if `key` is not one of CAMPAIGNS_OPTIONS. */
bool campaigns_take_option(struct campaigns_options *options, int key);

/* These print the results or the error, and return the exit status. */
int campaigns_run(struct plan *plan, const struct campaigns_options *options);
/* `html_path` may be NULL. */
int campaigns_report(const char *folder, bool json, const char *html_path);

bool campaigns_is_folder(const char *path);

/* campaign_progress.c: a bar on a terminal, and a line for each step in a log. */

struct campaign_progress {
    bool quiet, as_bar, shown, busy_told;
    size_t done, total;
    struct strings waits_told;
};

struct campaign_progress campaign_progress_begin(const struct plan *plan, size_t done,
                                                 const struct campaigns_options *options);
/* Fits engine_options.watch. */
void campaign_progress_show(void *progress, const struct step *step);
void campaign_progress_end(struct campaign_progress *progress);
