#include <stdio.h>
#include <stdlib.h>

#include "base/files.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "common/fail.h"
#include "trace/convert/finish.h"
#include "trace/journal.h"
#include "trace/read/reader.h"

static int recover(const char *folder)
{
    finish_show_with(progress_show_writing);
    int error = finish_abandoned(folder);
    if (error) {
        fail_context(error, "cannot recover %s", folder);
        return command_fail(EXIT_FAILURE);
    }
    return EXIT_SUCCESS;
}

static int recover_main(int count, char **operands)
{
    if (count != 1)
        return command_misused(&recover_command, "give the folder of one run or job");

    CLEANUP(strings_free) struct strings folders = {0};
    bool is_job = trace_list(operands[0], &folders);
    int status = EXIT_SUCCESS;
    size_t unfinished = 0;
    array_for_each (folder, &folders) {
        if (files_exist(*folder, JOURNAL_NAME) || !files_exist(*folder, "traces.otf2")) {
            unfinished++;
            status |= recover(*folder);
        }
    }
    if (!unfinished)
        fprintf(stderr, "%s is whole already.\n", operands[0]);
    else if (status == EXIT_SUCCESS)
        fprintf(stderr, "Recovered. `metrihost report %s` shows the %s, and what it lacks.\n",
                operands[0], is_job ? "job" : "run");
    return status;
}

const struct command recover_command = {
    .name = "recover",
    .summary = "finish a run whose recorder was killed, or ran out of disk",
    .usage = "DIR",
    .options = (const struct command_option[]){{0}},
    .examples = "metrihost recover metrihost-app-20270102-093000",
    .main = recover_main,
};
