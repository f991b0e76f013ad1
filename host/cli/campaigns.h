/* What `compare`, `campaign` and `report` share: running a plan, and giving its results. */
#pragma once

#include "campaign/engine.h"
#include "campaign/gate.h"
#include "cli/command.h"

enum {
    OPTION_JSON = OPTION_LONG,
    OPTION_DRY_RUN,
    OPTION_SHOW_OUTPUT,
    OPTION_FAIL_IF,
    OPTION_AFTER_SHARED
};
enum { EXIT_TRIPPED = 3 }; /* a rule of --fail-if */

/* For a command's table of options. */
// clang-format off
#define FAIL_IF_OPTION                                                                             \
    {"fail-if", OPTION_FAIL_IF, "RULE", "exit with 3 after a change such as 'seconds>+5%'",        \
     .is_repeatable = true}
#define CAMPAIGNS_OPTIONS                                                                          \
    {"output", 'o', "DIR", "the folder; one that is unfinished is resumed"},                       \
    {"json", OPTION_JSON, NULL, "print the results as JSON"},                                      \
    FAIL_IF_OPTION,                                                                                \
    {"dry-run", OPTION_DRY_RUN, NULL, "show the plan, and run no command"},                        \
    {"show-output", OPTION_SHOW_OUTPUT, NULL, "let the commands print, on standard error"},        \
    {"quiet", 'q', NULL, "show no progress"}
// clang-format on

struct campaigns_options {
    const char *output;
    bool json, dry_run, show_output, quiet;
    struct strings rules; /* of --fail-if; campaigns_run frees them */
};

/* What `report` is asked for of a stored campaign. Texts may be NULL. */
struct campaigns_view {
    struct revision revision;
    bool json, medians, all;
    const char *html, *svg, *figure, *table;
    struct gate gate;
};

/* False if `key` is not one of CAMPAIGNS_OPTIONS. */
bool campaigns_take_option(struct campaigns_options *options, int key);

/* These print the results or the error, and return the exit status. */
int campaigns_run(struct plan *plan, const struct campaigns_options *options);
/* campaign_report.c */
int campaigns_show(const char *folder, struct campaigns_view *view);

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
