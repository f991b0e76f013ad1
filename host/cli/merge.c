#include <stdlib.h>

#include "base/outfile.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "common/fail.h"
#include "job/overlay.h"
#include "job/stored_job.h"

static const char *output, *scorep;
static bool allow_missing;

static const struct command_option option_table[] = {
    {"output", 'o', "OUT", "a new or empty folder for the one archive", .text = &output},
    {"partial", 0, NULL, "merge although ranks or nodes are missing, and mark it",
     .flag = &allow_missing},
    {"scorep", 0, "TRACE", "lay the timelines over Score-P's trace of the same execution",
     .text = &scorep},
    {0},
};

static int write_archive(const struct stored_job *job)
{
    CLEANUP(outfile_discard) struct outfile out = {0};
    int error = outfile_open_folder(&out, output);
    if (error)
        return error;
    struct progress_line line;
    error = merge_write(job, out.temporary, progress_begin(&line, "Merging"));
    progress_end(&line);
    return error ? fail_context(error, "cannot write %s", output) : outfile_commit(&out);
}

static int open_job(struct stored_job *job, char **inputs)
{
    int error = 0;
    for (char **input = inputs; !error && *input; input++)
        error = outfile_spare_input(output, *input);
    if (error || (error = stored_job_list_runs(job, inputs)))
        return error;
    return stored_job_check(job, allow_missing);
}

static int merge(char **inputs)
{
    CLEANUP(stored_job_free) struct stored_job job = {0};
    if (open_job(&job, inputs) || write_archive(&job))
        return command_fail(EXIT_FAILURE);

    AUTO_FREE char *ranks =
        job.rank_count ? xasprintf("%zu rank%s on", job.rank_count, text_plural(job.rank_count))
                       : xstrdup("the runs of");
    AUTO_FREE char *text = xasprintf(
        "merged %s %zu node%s into %s%s%s\n%s", ranks, job.host_count, text_plural(job.host_count),
        output, job.missing ? "; partial, without " : "", or_empty(job.missing),
        job.alignment ? job.alignment : "all share one clock, so times line up exactly");
    command_tell(text);
    return EXIT_SUCCESS;
}

static int merge_with_scorep(char **inputs)
{
    CLEANUP(stored_job_free) struct stored_job job = {0};
    CLEANUP(outfile_discard) struct outfile out = {0};
    CLEANUP(strings_free) struct strings remarks = {0};
    if (open_job(&job, inputs) || outfile_spare_input(output, scorep) ||
        outfile_open_folder(&out, output) || overlay_write(&job, scorep, out.temporary, &remarks) ||
        outfile_commit(&out))
        return command_fail(EXIT_FAILURE);
    AUTO_FREE char *lines = strings_join(&remarks, "\n");
    AUTO_FREE char *text =
        xasprintf("%s has Score-P's trace with the timelines over it\n%s", output, lines);
    command_tell(text);
    return EXIT_SUCCESS;
}

static int merge_main(int count, char **operands)
{
    if (!count)
        return command_misused(&merge_command, "give the job's folder, or one from each node");
    if (!output)
        return command_misused(&merge_command, "give a folder for the result with -o");
    return scorep ? merge_with_scorep(operands) : merge(operands);
}

const struct command merge_command = {
    .name = "merge",
    .summary = "make one trace of a job's ranks and nodes, or with Score-P's",
    .usage = "DIR... -o OUT",
    .options = option_table,
    .examples = "metrihost merge job -o merged\n"
                "metrihost merge from-node1/job from-node2/job -o merged\n"
                "metrihost merge run --scorep scorep-results -o both",
    .main = merge_main,
};
