#include <stdlib.h>

#include "cli/command.h"
#include "selftest/selftest.h"

enum { EXIT_UNTESTED = EXIT_USAGE, EXIT_SIGNALLED = 128 };

static bool as_json, lists;

static const struct command_option option_table[] = {
    {"json", 0, NULL, "print JSON for a bug report, with no personal data", .flag = &as_json},
    {"list", 0, NULL, "name the checks, and make none", .flag = &lists},
    {0},
};

static void print_row(const struct selftest *selftest, const struct selftest_result *result)
{
    struct screen screen = screen_for(stdout);
    selftest_print_row(&screen, selftest, result);
}

static int test(struct selftest *selftest)
{
    if (selftest_run(selftest, as_json ? NULL : print_row))
        return command_fail(selftest->interrupted_by ? EXIT_SIGNALLED + selftest->interrupted_by
                                                     : EXIT_UNTESTED);
    struct screen screen = screen_for(stdout);
    if (as_json)
        selftest_print_json(stdout, selftest);
    else
        selftest_print_end(&screen, selftest);
    return selftest->counts[SELFTEST_FAIL] ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int selftest_main(int count, char **operands)
{
    if (as_json && lists)
        return command_misused(&selftest_command, "--list has no JSON; leave out one of the two");
    CLEANUP(selftest_free) struct selftest selftest = {0};
    for (int i = 0; i < count; i++)
        if (selftest_choose(&selftest, operands[i]))
            return command_fail(EXIT_USAGE);
    if (!count)
        selftest_choose(&selftest, NULL);
    if (!lists)
        return test(&selftest);
    array_for_each (result, &selftest.results)
        printf("%-15s%s\n", result->check->name, result->check->description);
    return EXIT_SUCCESS;
}

const struct command selftest_command = {
    .name = "selftest",
    .summary = "prove the figures on this machine, against known answers",
    .usage = "[OPTIONS] [CHECK...]",
    .options = option_table,
    .examples = "metrihost selftest\n"
                "metrihost selftest instructions stacks\n"
                "metrihost selftest --json >selftest.json",
    .main = selftest_main,
};
