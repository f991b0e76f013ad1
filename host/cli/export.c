#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "common/fail.h"
#include "export/export.h"
#include "trace/snapshot.h"

enum {
    OPTION_REGIONS = OPTION_LONG,
    OPTION_FROM,
    OPTION_TO,
    OPTION_DERIVE,
    OPTION_REGION,
    OPTION_PID,
    OPTION_RANK,
    OPTION_WIDE
};

static const struct command_option options[] = {
    {"format", 'f', "FORMAT", "csv, json, npy, paje, perfetto, ctf, folded or pprof; or by OUT"},
    {"output", 'o', "OUT", "a file, or - for standard output; for ctf or npy, a new folder"},
    {"metric", 'm', "LIST", "only these metrics: names or glob patterns; repeatable",
     .is_repeatable = true},
    {"regions", OPTION_REGIONS, NULL, "only the regions; with --metric, those as well"},
    {"from", OPTION_FROM, "TIME", "leave out what came before: 500ms, 2.5s"},
    {"to", OPTION_TO, "TIME", "leave out what came after"},
    {"derive", OPTION_DERIVE, "NAME=FORMULA", "compute a metric from others; repeatable",
     .is_repeatable = true},
    {"region", OPTION_REGION, "NAME", "folded, pprof: only the stacks in this region"},
    {"pid", OPTION_PID, "PID", "folded, pprof: only this process's stacks"},
    {"rank", OPTION_RANK, "RANK", "folded, pprof: only this rank's stacks"},
    {"wide", OPTION_WIDE, NULL, "csv: rates and levels on one time grid, a column a metric"},
    {"interval", 'i', "TIME", "between the rows of --wide (default: the run's)"},
    {0},
};

/* Returns 0, or an exit status with the complaint printed. */
static int parse_request(int argc, char **argv, struct export_request *request)
{
    const char *from = NULL, *to = NULL, *format = NULL;
    for (int key; (key = command_next_option(&export_command, argc, argv)) != OPTIONS_DONE;) {
        switch (key) {
        case 'f':
            format = optarg;
            break;
        case 'o':
            request->output = optarg;
            break;
        case 'm':
            strings_add(&request->metrics, optarg);
            break;
        case OPTION_REGIONS:
            request->regions = true;
            break;
        case OPTION_FROM:
            from = optarg;
            break;
        case OPTION_TO:
            to = optarg;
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
        case OPTION_WIDE:
            request->is_wide = true;
            break;
        case 'i':
            if (parse_duration(optarg, &request->interval_ns) != 0)
                return command_misused(&export_command, "--interval: %s", fail_message());
            break;
        default:
            return EXIT_USAGE;
        }
    }
    if (argc - optind != 1)
        return command_misused(&export_command, "give one folder: that of a run or job");
    request->input = argv[optind];
    if (!request->output || !*request->output)
        return command_misused(&export_command, "name the output with -o; -o - is standard output");
    if (export_choose_format(request, format) || window_parse(from, to, &request->options.window))
        return command_misused(&export_command, "%s", fail_message());
    const char *contradiction = export_contradiction(request);
    return contradiction ? command_misused(&export_command, "%s", contradiction) : 0;
}

static int run_export(struct export_request *request)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    if (snapshot_take(&snapshot, request->input, request->output))
        return command_fail(EXIT_FAILURE);
    if (snapshot.temporary)
        fprintf(stderr, "metrihost: %s is still going; this is what it holds so far\n",
                request->input);
    request->input = snapshot.path;
    struct progress_line line;
    request->options.progress = progress_begin(&line, "Exporting");
    CLEANUP(strings_free) struct strings warnings = {0};
    int error = export_trace(request, &warnings);
    progress_end(&line);
    if (error)
        return command_fail(EXIT_FAILURE);
    array_for_each (warning, &warnings)
        fprintf(stderr, "metrihost: warning: %s\n", *warning);
    return EXIT_SUCCESS;
}

static int export_main(int argc, char **argv)
{
    struct export_request request = {0};
    int status = parse_request(argc, argv, &request);
    if (status == 0)
        status = run_export(&request);
    strings_free(&request.metrics);
    strings_free(&request.options.derive);
    return status;
}

const struct command export_command = {
    .name = "export",
    .summary = "write a run's samples and regions as CSV, JSON, Paje, Perfetto or CTF",
    .usage = "DIR [--format FORMAT] -o OUT [OPTIONS]",
    .options = options,
    .examples = "metrihost export run -o run.csv\n"
                "metrihost export run --format json -o - --metric energy --from 2s --to 5s\n"
                "metrihost export run --format perfetto -o run.pftrace\n"
                "metrihost export run --format pprof -o run.pprof\n"
                "metrihost export run --format ctf -o run.ctf",
    .main = export_main,
};
