#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/campaigns.h"
#include "cli/command.h"
#include "cli/progress.h"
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
    OPTION_FUNCTION
};

struct report_request {
    const char *path, *html, *from, *to;
    bool json;
    struct summary_options options;
};

static void request_free(struct report_request *request)
{
    strings_free(&request->options.derive);
}

/* Returns 0, or the exit status. */
static int parse(int argc, char **argv, struct report_request *request)
{
    for (int key; (key = command_next_option(&report_command, argc, argv)) != OPTIONS_DONE;) {
        switch (key) {
        case OPTION_JSON:
            request->json = true;
            break;
        case OPTION_HTML:
            request->html = optarg;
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
        default:
            return EXIT_USAGE;
        }
    }
    if (argc - optind != 1)
        return command_misused(&report_command, "give one folder: that of a run, job or campaign");
    request->path = argv[optind];
    if (request->json && request->html && strcmp(request->html, "-") == 0)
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
    if (request->html)
        html_ask(&request->options);
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    if (snapshot_take(&snapshot, request->path, request->html))
        return command_fail(EXIT_FAILURE);
    struct progress_line line;
    request->options.progress = progress_begin(&line, "Reading");
    CLEANUP(summary_free) struct summary *summary = NULL;
    int error = summary_read(snapshot.path, &request->options, &summary);
    if (!error && request->html)
        error = html_report(request->html, summary, request->options.progress);
    progress_end(&line);
    if (error)
        return command_fail(EXIT_FAILURE);
    summary->path = request->path;
    struct json_writer json = json_writer_indented(stdout);
    if (request->json)
        json_report(&json, NULL, summary);
    else if (!request->html)
        terminal_report(stdout, summary, TERMINAL_FULL);
    return EXIT_SUCCESS;
}

static int report_campaign(const struct report_request *request)
{
    if (request->from || request->to || request->options.derive.count || request->options.region ||
        profile_is_asked_for(&request->options.profile))
        return command_misused(&report_command,
                               "%s is a campaign, and takes only --json and --html. The other "
                               "options are for one of its runs",
                               request->path);
    return campaigns_report(request->path, request->json, request->html);
}

static int report_main(int argc, char **argv)
{
    CLEANUP(request_free) struct report_request request = {0};
    int status = parse(argc, argv, &request);
    if (status)
        return status;
    return campaigns_is_folder(request.path) ? report_campaign(&request) : report_trace(&request);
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
            {0},
        },
    .examples = "metrihost report run\n"
                "metrihost report run --from 2s --to 10s --json\n"
                "metrihost report run --derive 'ipc=instructions/cycles'\n"
                "metrihost report scorep-results/traces.otf2 --html report.html",
    .main = report_main,
};
