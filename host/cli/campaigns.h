/* What `compare`, `campaign` and `report` share: running a plan, and giving its results. */
#pragma once

#include "campaign/engine.h"
#include "campaign/gate.h"
#include "cli/command.h"

enum { EXIT_TRIPPED = 3 }; /* a rule of --fail-if */

/* For a command's table of options. */
// clang-format off
#define FAIL_IF_OPTION(rules)                                                                      \
    {"fail-if", 0, "RULE", "exit with 3 after a change such as 'seconds>+5%'", .list = &(rules)}
#define CAMPAIGNS_OPTIONS(given)                                                                   \
    {"output", 'o', "DIR", "the folder; one that is unfinished is resumed",                        \
     .text = &(given).output},                                                                     \
    {"json", 0, NULL, "print the results as JSON", .flag = &(given).json},                         \
    FAIL_IF_OPTION((given).rules),                                                                 \
    {"dry-run", 0, NULL, "show the plan, and run no command", .flag = &(given).dry_run},           \
    {"show-output", 0, NULL, "let the commands print, on standard error",                          \
     .flag = &(given).show_output},                                                                \
    {"quiet", 'q', NULL, "show no progress", .flag = &(given).quiet}
// clang-format on

struct campaigns_options {
    const char *output;
    bool json, dry_run, show_output, quiet;
    struct strings rules; /* of --fail-if */
};

/* What `report` is asked for of a stored campaign. Texts may be NULL. */
struct campaigns_view {
    struct revision revision;
    bool json, medians, all;
    const char *html, *svg, *figure, *table;
    struct strings rules; /* of --fail-if */
};

/* These print the results or the error, and return the exit status. */
int campaigns_run(struct plan *plan, const struct campaigns_options *options);
/* campaign_report.c */
int campaigns_show(const char *folder, const struct campaigns_view *view);

/* Prints what the rules found, and returns the exit status. */
int campaigns_close_gate(const struct gate *gate);

/* Writes runs.csv and the results' files again. Returns 0 or a negative errno. */
int campaigns_store_results(const char *folder);

/* campaign_progress.c: a bar on a terminal, and a line for each step in a log. */

struct campaign_progress {
    bool quiet, as_bar, shown, busy_told;
    size_t done, total;
    struct strings waits_told; /* a log gets each kind once, since most come with every run */
};

struct campaign_progress campaign_progress_begin(const struct plan *plan, size_t done,
                                                 const struct campaigns_options *options);
/* Fits engine_options.watch. */
void campaign_progress_show(void *progress, const struct step *step);
void campaign_progress_end(struct campaign_progress *progress);
