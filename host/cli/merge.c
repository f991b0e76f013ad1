#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/outfile.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "common/fail.h"
#include "job/overlay.h"
#include "job/stored_job.h"

enum { OPTION_PARTIAL = OPTION_LONG, OPTION_SCOREP };

static const struct command_option option_table[] = {
    {"output", 'o', "OUT", "a new or empty folder for the one archive"},
    {"partial", OPTION_PARTIAL, NULL, "merge although ranks or nodes are missing, and mark it"},
    {"scorep", OPTION_SCOREP, "TRACE",
     "lay the timelines over Score-P's trace of the same execution"},
    {0},
};

static int write_archive(const struct stored_job *job, const char *output)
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

static int survey(struct stored_job *job, char **inputs, const char *output, bool allow_missing)
{
    int error = 0;
    for (char **input = inputs; !error && *input; input++)
        error = outfile_spare_input(output, *input);
    if (error || (error = stored_job_survey(job, inputs)))
        return error;
    return stored_job_check(job, allow_missing);
}

static int merge(char **inputs, const char *output, bool allow_missing)
{
    CLEANUP(stored_job_free) struct stored_job job = {0};
    if (survey(&job, inputs, output, allow_missing) || write_archive(&job, output))
        return command_fail(EXIT_FAILURE);

    AUTO_FREE char *ranks =
        job.rank_count ? xasprintf("%zu rank%s on", job.rank_count, job.rank_count == 1 ? "" : "s")
                       : xstrdup("the runs of");
    AUTO_FREE char *text =
        xasprintf("merged %s %zu node%s into %s%s%s\n%s", ranks, job.host_count,
                  job.host_count == 1 ? "" : "s", output, job.missing ? "; partial, without " : "",
                  job.missing ? job.missing : "",
                  job.alignment ? job.alignment : "all share one clock, so times line up exactly");
    command_tell(text);
    return EXIT_SUCCESS;
}

static int merge_with_scorep(char **inputs, const char *scorep, const char *output,
                             bool allow_missing)
{
    CLEANUP(stored_job_free) struct stored_job job = {0};
    CLEANUP(outfile_discard) struct outfile out = {0};
    CLEANUP(strings_free) struct strings remarks = {0};
    if (survey(&job, inputs, output, allow_missing) || outfile_spare_input(output, scorep) ||
        outfile_open_folder(&out, output) || overlay_write(&job, scorep, out.temporary, &remarks) ||
        outfile_commit(&out))
        return command_fail(EXIT_FAILURE);
    AUTO_FREE char *lines = strings_join(&remarks, "\n");
    AUTO_FREE char *text =
        xasprintf("%s has Score-P's trace with the timelines over it\n%s", output, lines);
    command_tell(text);
    return EXIT_SUCCESS;
}

static int merge_main(int argc, char **argv)
{
    const char *output = NULL, *scorep = NULL;
    bool allow_missing = false;
    for (int key; (key = command_next_option(&merge_command, argc, argv)) != OPTIONS_DONE;) {
        if (key == OPTIONS_BAD)
            return EXIT_USAGE;
        if (key == 'o')
            output = optarg;
        else if (key == OPTION_SCOREP)
            scorep = optarg;
        else
            allow_missing = true;
    }
    if (optind == argc)
        return command_misused(&merge_command, "give the job's folder, or one from each node");
    if (!output)
        return command_misused(&merge_command, "give a folder for the result with -o");
    if (scorep)
        return merge_with_scorep(argv + optind, scorep, output, allow_missing);
    return merge(argv + optind, output, allow_missing);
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
