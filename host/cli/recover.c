#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fail.h"
#include "base/files.h"
#include "base/memory.h"
#include "cli/command.h"
#include "trace/finish.h"
#include "trace/journal.h"

static int recover(const char *folder)
{
    if (!files_exist(folder, JOURNAL_NAME) && files_exist(folder, "traces.otf2")) {
        fprintf(stderr, "%s is whole already.\n", folder);
        return EXIT_SUCCESS;
    }
    CLEANUP(strings_free) struct strings losses = {0};
    int error = finish_abandoned(folder, &losses);
    if (error) {
        fail_context(error, "cannot recover %s", folder);
        return command_fail(EXIT_FAILURE);
    }
    fprintf(stderr, "Recovered. `metrihost report %s` shows the run%s.\n", folder,
            losses.count ? ", and what it lacks" : "");
    return EXIT_SUCCESS;
}

static int recover_main(int argc, char **argv)
{
    if (command_next_option(&recover_command, argc, argv) != OPTIONS_DONE)
        return EXIT_USAGE;
    if (argc - optind != 1)
        return command_misused(&recover_command, "give the folder of one run");
    return recover(argv[optind]);
}

const struct command recover_command = {
    .name = "recover",
    .summary = "finish a run whose recorder was killed, or ran out of disk",
    .usage = "DIR",
    .examples = "metrihost recover metrihost-app-20270102-093000",
    .main = recover_main,
};
