#include <getopt.h>
#include <stdlib.h>

#include "campaign/diff.h"
#include "cli/campaigns.h"

enum { OPTION_ALL = OPTION_AFTER_SHARED };

static int diff_main(int argc, char **argv)
{
    CLEANUP(gate_free) struct gate gate = {0};
    bool json = false, in_full = false;
    for (int key; (key = command_next_option(&diff_command, argc, argv)) != OPTIONS_DONE;) {
        if (key == OPTION_JSON)
            json = true;
        else if (key == OPTION_ALL)
            in_full = true;
        else if (key != OPTION_FAIL_IF)
            return EXIT_USAGE;
        else if (gate_add_rule(&gate, optarg))
            return command_fail(EXIT_USAGE);
    }
    if (argc - optind != 2)
        return command_misused(&diff_command,
                               "give two folders, the old one first: runs, jobs or campaigns");
    CLEANUP(diff_free) struct diff diff;
    if (diff_read(argv[optind], argv[optind + 1], &diff))
        return command_fail(EXIT_FAILURE);
    diff_judge(&diff, &gate);
    if (json)
        diff_write_json(stdout, &diff, &gate);
    else
        diff_write_text(stdout, &diff, in_full);
    return campaigns_close_gate(&gate);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "show what changed between two stored runs, jobs or campaigns",
    .usage = "A B [OPTIONS]",
    .options =
        (const struct command_option[]){
            {"json", OPTION_JSON, NULL, "print JSON, with every row"},
            {"all", OPTION_ALL, NULL, "list every region, program and function"},
            FAIL_IF_OPTION,
            {0},
        },
    .examples = "metrihost diff before after\n"
                "metrihost diff main-results branch-results --fail-if 'seconds>+5%'",
    .main = diff_main,
};
