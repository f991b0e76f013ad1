#include <stdio.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/progress.h"
#include "common/fail.h"
#include "export/export.h"
#include "trace/snapshot.h"

enum { OPTION_PID = OPTION_LONG, OPTION_RANK };

static struct export_request request;
static const char *format, *from, *to;

static const struct command_option options[] = {
    {"format", 'f', "FORMAT", "csv, json, npy, paje, perfetto, ctf, folded or pprof; or by OUT",
     .text = &format},
    {"output", 'o', "OUT", "a file, or - for standard output; for ctf or npy, a new folder",
     .text = &request.output},
    {"metric", 'm', "LIST", "only these metrics: names or glob patterns; repeatable",
     .list = &request.metrics},
    {"regions", 0, NULL, "only the regions; with --metric, those as well",
     .flag = &request.regions},
    {"from", 0, "TIME", "leave out what came before: 500ms, 2.5s", .text = &from},
    {"to", 0, "TIME", "leave out what came after", .text = &to},
    {"derive", 0, "NAME=FORMULA", "compute a metric from others; repeatable",
     .list = &request.options.derive},
    {"region", 0, "NAME", "folded, pprof: only the stacks in this region",
     .text = &request.options.region},
    {"pid", OPTION_PID, "PID", "folded, pprof: only this process's stacks"},
    {"rank", OPTION_RANK, "RANK", "folded, pprof: only this rank's stacks"},
    {"wide", 0, NULL, "csv: rates and levels on one time grid, a column a metric",
     .flag = &request.is_wide},
    {"interval", 'i', "TIME", "between the rows of --wide (default: the run's)",
     .duration = &request.interval_ns},
    {0},
};

static int take_option(const struct command_option *option, const char *value)
{
    return profile_choose(&request.options.profile, option->key == OPTION_RANK, value);
}

static int run_export(void)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    if (snapshot_take(&snapshot, request.input, request.output))
        return command_fail(EXIT_FAILURE);
    if (snapshot.temporary)
        fprintf(stderr, "metrihost: %s is still going; this is what it holds so far\n",
                request.input);
    request.input = snapshot.path;
    struct progress_line line;
    request.options.progress = progress_begin(&line, "Exporting");
    CLEANUP(strings_free) struct strings warnings = {0};
    int error = export_trace(&request, &warnings);
    progress_end(&line);
    if (error)
        return command_fail(EXIT_FAILURE);
    array_for_each (warning, &warnings)
        fprintf(stderr, "metrihost: warning: %s\n", *warning);
    return EXIT_SUCCESS;
}

static int export_main(int count, char **operands)
{
    if (count != 1)
        return command_misused(&export_command, "give one folder: that of a run or job");
    request.input = operands[0];
    if (!request.output || !*request.output)
        return command_misused(&export_command, "name the output with -o; -o - is standard output");
    if (export_choose_format(&request, format) || window_parse(from, to, &request.options.window))
        return command_misused(&export_command, "%s", fail_message());
    const char *contradiction = export_contradiction(&request);
    return contradiction ? command_misused(&export_command, "%s", contradiction) : run_export();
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
    .take = take_option,
    .main = export_main,
};
