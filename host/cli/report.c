#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/campaigns.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "model/formula.h"
#include "report/report.h"
#include "trace/snapshot.h"

enum {
    OPTION_HTML = OPTION_AFTER_SHARED,
    OPTION_FROM,
    OPTION_TO,
    OPTION_DERIVE,
    OPTION_REGION,
    OPTION_PID,
    OPTION_RANK,
    OPTION_CARBON,
    OPTION_BASELINE,
    OPTION_METRIC,
    OPTION_BEST,
    OPTION_COLUMNS,
    OPTION_MEDIAN,
    OPTION_ALL,
    OPTION_TABLE,
    OPTION_SVG,
    OPTION_FIGURE,
    OPTION_FUNCTION
};

struct report_request {
    const char *path, *from, *to;
    struct summary_options options;
    struct campaigns_view view; /* a run takes `json` and `html` from it too */
    bool needs_campaign;
};

static void request_free(struct report_request *request)
{
    strings_free(&request->options.derive);
    strings_free(&request->view.revision.columns);
    gate_free(&request->view.gate);
}

/* Returns 0, or the exit status. */
static int take_campaign_option(struct campaigns_view *view, int key)
{
    if (key == OPTION_BASELINE)
        view->revision.baseline = optarg;
    else if (key == OPTION_METRIC)
        view->revision.headline = optarg;
    else if (key == OPTION_BEST && !text_matches(optarg, "@(most|least)"))
        return command_misused(&report_command, "--best takes most or least");
    else if (key == OPTION_BEST)
        view->revision.best = strcmp(optarg, "most") == 0 ? BEST_MOST : BEST_LEAST;
    else if (key == OPTION_COLUMNS)
        strings_split(&view->revision.columns, optarg, ",");
    else if (key == OPTION_MEDIAN)
        view->medians = true;
    else if (key == OPTION_ALL)
        view->all = true;
    else if (key == OPTION_TABLE)
        view->table = optarg;
    else if (key == OPTION_SVG)
        view->svg = optarg;
    else if (key == OPTION_FIGURE)
        view->figure = optarg;
    else if (key != OPTION_FAIL_IF)
        return EXIT_USAGE;
    else if (gate_add_rule(&view->gate, optarg))
        return command_fail(EXIT_USAGE);
    return 0;
}

/* Returns 0, or the exit status. */
static int parse(int argc, char **argv, struct report_request *request)
{
    for (int key; (key = command_next_option(&report_command, argc, argv)) != OPTIONS_DONE;) {
        switch (key) {
        case OPTION_JSON:
            request->view.json = true;
            break;
        case OPTION_HTML:
            request->view.html = optarg;
            break;
        case OPTION_FROM:
            request->from = optarg;
            break;
        case OPTION_TO:
            request->to = optarg;
            break;
        case OPTION_DERIVE:
            strings_add(&request->options.derive, optarg);
            break;
        case OPTION_REGION:
            request->options.region = optarg;
            break;
        case OPTION_PID:
        case OPTION_RANK:
            if (profile_choose(&request->options.profile, key == OPTION_RANK, optarg) != 0)
                return command_fail(EXIT_USAGE);
            break;
        case OPTION_FUNCTION:
            request->options.profile.function = optarg;
            break;
        case OPTION_CARBON:
            if (formula_add_carbon(&request->options.derive, optarg))
                return command_fail(EXIT_USAGE);
            break;
        default:
            request->needs_campaign = true;
            if (take_campaign_option(&request->view, key))
                return EXIT_USAGE;
        }
    }
    if (argc - optind != 1)
        return command_misused(&report_command, "give one folder: that of a run, job or campaign");
    request->path = argv[optind];
    if (request->view.json && request->view.html && strcmp(request->view.html, "-") == 0)
        return command_misused(&report_command,
                               "--json and --html - would both write to standard output");
    if (window_parse(request->from, request->to, &request->options.window) != 0)
        return command_fail(EXIT_USAGE);
    return 0;
}

static int report_trace(struct report_request *request)
{
    request->options.buckets = TERMINAL_BUCKETS;
    request->options.profile.counters = true;
    if (request->view.html)
        html_ask(&request->options);
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    if (snapshot_take(&snapshot, request->path, request->view.html))
        return command_fail(EXIT_FAILURE);
    struct progress_line line;
    request->options.progress = progress_begin(&line, "Reading");
    CLEANUP(summary_free) struct summary *summary = NULL;
    int error = summary_read(snapshot.path, &request->options, &summary);
    if (!error && request->view.html)
        error = html_report(request->view.html, summary, request->options.progress);
    progress_end(&line);
    if (error)
        return command_fail(EXIT_FAILURE);
    summary->path = request->path;
    struct json_writer json = json_writer_indented(stdout);
    if (request->view.json)
        json_report(&json, NULL, summary);
    else if (!request->view.html)
        terminal_report(stdout, summary, TERMINAL_FULL);
    return EXIT_SUCCESS;
}

static int report_campaign(struct report_request *request)
{
    if (request->from || request->to || profile_is_asked_for(&request->options.profile))
        return command_misused(&report_command,
                               "%s is a campaign. --from, --to, --pid, --rank and --function "
                               "are for one of its runs",
                               request->path);
    struct campaigns_view *view = &request->view;
    view->revision.derive = request->options.derive;
    view->revision.region = request->options.region;
    return campaigns_show(request->path, view);
}

static int report_main(int argc, char **argv)
{
    CLEANUP(request_free) struct report_request request = {0};
    int status = parse(argc, argv, &request);
    if (status)
        return status;
    if (folder_is_campaign(request.path))
        return report_campaign(&request);
    if (request.needs_campaign)
        return command_misused(
            &report_command, "%s is no campaign, and some of these options need one", request.path);
    return report_trace(&request);
}

const struct command report_command = {
    .name = "report",
    .summary = "show the totals, energy, threads and regions of a recorded run",
    .usage = "DIR [OPTIONS]",
    .options =
        (const struct command_option[]){
            {"json", OPTION_JSON, NULL, "print JSON, with every thread and region"},
            {"html", OPTION_HTML, "FILE", "write a page with timelines, which works offline"},
            {"from", OPTION_FROM, "TIME", "leave out what came before: 500ms, 2.5s"},
            {"to", OPTION_TO, "TIME", "leave out what came after"},
            {"derive", OPTION_DERIVE, "NAME=FORMULA", "compute a metric from others; repeatable",
             .is_repeatable = true},
            {"region", OPTION_REGION, "NAME",
             "this region's functions, and all energy used while it ran"},
            {"pid", OPTION_PID, "PID", "only this process's functions"},
            {"rank", OPTION_RANK, "RANK", "only this rank's functions"},
            {"function", OPTION_FUNCTION, "NAME", "this function's callers, callees and lines"},
            {"carbon", OPTION_CARBON, "GRAMS", "add kWh and CO2, at so many grams for each kWh"},
            {"baseline", OPTION_BASELINE, "NAME",
             "campaigns: compare with this, or with threads=4"},
            {"metric", OPTION_METRIC, "NAME", "campaigns: what to rank by and to draw"},
            {"best", OPTION_BEST, "most|least", "campaigns: which end of that metric ranks first"},
            {"columns", OPTION_COLUMNS, "LIST", "campaigns: only these, each NAME or NAME=LABEL",
             .is_repeatable = true},
            {"median", OPTION_MEDIAN, NULL, "campaigns: medians, quartiles and rank tests"},
            {"all", OPTION_ALL, NULL, "campaigns: every configuration in full"},
            {"table", OPTION_TABLE, "FORMAT", "campaigns: print markdown, latex or csv"},
            {"svg", OPTION_SVG, "FILE", "campaigns: draw a figure"},
            {"figure", OPTION_FIGURE, "KIND", "for --svg: ratios, runs, pareto, or a parameter"},
            FAIL_IF_OPTION,
            {0},
        },
    .examples = "metrihost report run\n"
                "metrihost report run --from 2s --to 10s --json\n"
                "metrihost report run --derive 'ipc=instructions/cycles'\n"
                "metrihost report study-results --svg energy.svg --figure threads\n"
                "metrihost report scorep-results/traces.otf2 --html report.html",
    .main = report_main,
};
