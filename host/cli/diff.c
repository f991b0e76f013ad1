#include <stdlib.h>

#include "campaign/diff.h"
#include "cli/campaigns.h"

static bool json, in_full;
static struct strings rules;

static int diff_main(int count, char **operands)
{
    if (count != 2)
        return command_misused(&diff_command,
                               "give two folders, the old one first: runs, jobs or campaigns");
    CLEANUP(gate_free) struct gate gate = {0};
    if (gate_add_rules(&gate, &rules))
        return command_fail(EXIT_USAGE);
    CLEANUP(diff_free) struct diff diff;
    if (diff_read(operands[0], operands[1], &diff))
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
            {"json", 0, NULL, "print JSON, with every row", .flag = &json},
            {"all", 0, NULL, "list every region, program and function", .flag = &in_full},
            FAIL_IF_OPTION(rules),
            {0},
        },
    .examples = "metrihost diff before after\n"
                "metrihost diff main-results branch-results --fail-if 'seconds>+5%'",
    .main = diff_main,
};
