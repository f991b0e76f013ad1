#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/campaigns.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "common/fail.h"
#include "model/formula.h"
#include "report/report.h"
#include "trace/snapshot.h"

enum { OPTION_PID = OPTION_LONG, OPTION_RANK, OPTION_CARBON, OPTION_BEST, OPTION_COLUMNS };

static const char *from, *to;
static struct summary_options options;
static struct campaigns_view view; /* a run takes `json` and `html` from it too */

static const struct command_option option_table[] = {
    {"json", 0, NULL, "print JSON, with every thread and region", .flag = &view.json},
    {"html", 0, "FILE", "write a page with timelines, which works offline", .text = &view.html},
    {"from", 0, "TIME", "leave out what came before: 500ms, 2.5s", .text = &from},
    {"to", 0, "TIME", "leave out what came after", .text = &to},
    {"derive", 0, "NAME=FORMULA", "compute a metric from others; repeatable",
     .list = &options.derive},
    {"region", 0, "NAME", "this region's functions, and all energy used while it ran",
     .text = &options.region},
    {"pid", OPTION_PID, "PID", "only this process's functions"},
    {"rank", OPTION_RANK, "RANK", "only this rank's functions"},
    {"function", 0, "NAME", "this function's callers, callees and lines",
     .text = &options.profile.function},
    {"carbon", OPTION_CARBON, "GRAMS", "add kWh and CO2, at so many grams for each kWh"},
    {"baseline", 0, "NAME", "campaigns: compare with this, or with threads=4",
     .text = &view.revision.baseline},
    {"metric", 0, "NAME", "campaigns: what to rank by and to draw",
     .text = &view.revision.headline},
    {"best", OPTION_BEST, "most|least", "campaigns: which end of that metric ranks first"},
    {"columns", OPTION_COLUMNS, "LIST", "campaigns: only these, each NAME or NAME=LABEL",
     .is_repeatable = true},
    {"median", 0, NULL, "campaigns: medians, quartiles and rank tests", .flag = &view.medians},
    {"all", 0, NULL, "campaigns: every configuration and metric", .flag = &view.all},
    {"table", 0, "FORMAT", "campaigns: print markdown, latex or csv", .text = &view.table},
    {"svg", 0, "FILE", "campaigns: draw a figure", .text = &view.svg},
    {"figure", 0, "KIND", "for --svg: ratios, runs, pareto, or a parameter", .text = &view.figure},
    FAIL_IF_OPTION(view.rules),
    {0},
};

static int take_option(const struct command_option *option, const char *value)
{
    switch (option->key) {
    case OPTION_CARBON:
        return formula_add_carbon(&options.derive, value);
    case OPTION_BEST:
        view.revision.best = strcmp(value, "most") == 0 ? BEST_MOST : BEST_LEAST;
        return text_matches(value, "@(most|least)") ? 0
                                                    : fail(EINVAL, "--best takes most or least");
    case OPTION_COLUMNS:
        strings_split(&view.revision.columns, value, ",");
        return 0;
    default:
        return profile_choose(&options.profile, option->key == OPTION_RANK, value);
    }
}

static bool needs_campaign(void)
{
    const struct revision *revision = &view.revision;
    return revision->baseline || revision->headline || revision->best || revision->columns.count ||
           view.medians || view.all || view.table || view.svg || view.figure || view.rules.count;
}

static int report_trace(const char *path)
{
    options.buckets = TERMINAL_BUCKETS;
    options.profile.counters = true;
    if (view.html)
        html_ask(&options);
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    if (snapshot_take(&snapshot, path, view.html))
        return command_fail(EXIT_FAILURE);
    struct progress_line line;
    options.progress = progress_begin(&line, "Reading");
    CLEANUP(summary_free) struct summary *summary = NULL;
    int error = summary_read(snapshot.path, &options, &summary);
    if (!error && view.html)
        error = html_report(view.html, summary, options.progress);
    progress_end(&line);
    if (error)
        return command_fail(EXIT_FAILURE);
    summary->path = path;
    struct json_writer json = json_writer_indented(stdout);
    if (view.json)
        json_report(&json, NULL, summary);
    else if (!view.html)
        terminal_report(stdout, summary, TERMINAL_FULL);
    return EXIT_SUCCESS;
}

static int report_campaign(const char *path)
{
    if (from || to || profile_is_asked_for(&options.profile))
        return command_misused(&report_command,
                               "%s is a campaign. --from, --to, --pid, --rank and --function "
                               "are for one of its runs",
                               path);
    view.revision.derive = options.derive;
    view.revision.region = options.region;
    return campaigns_show(path, &view);
}

static int report_main(int count, char **operands)
{
    if (count != 1)
        return command_misused(&report_command, "give one folder: that of a run, job or campaign");
    if (view.json && text_equals(view.html, "-"))
        return command_misused(&report_command,
                               "--json and --html - would both write to standard output");
    if (window_parse(from, to, &options.window))
        return command_fail(EXIT_USAGE);

    const char *path = operands[0];
    if (folder_is_campaign(path))
        return report_campaign(path);
    if (needs_campaign())
        return command_misused(&report_command,
                               "%s is no campaign, and some of these options need one", path);
    return report_trace(path);
}

const struct command report_command = {
    .name = "report",
    .summary = "show the totals, energy, threads and regions of a recorded run",
    .usage = "DIR [OPTIONS]",
    .options = option_table,
    .examples = "metrihost report run\n"
                "metrihost report run --from 2s --to 10s --json\n"
                "metrihost report run --derive 'ipc=instructions/cycles'\n"
                "metrihost report study-results --svg energy.svg --figure threads\n"
                "metrihost report scorep-results/traces.otf2 --html report.html",
    .take = take_option,
    .main = report_main,
};
