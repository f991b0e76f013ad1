/* What each subcommand declares, and the option parsing, help and error printing they share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

enum {
    EXIT_USAGE = 2,     /* of commands that wrap no program */
    EXIT_TROUBLE = 125, /* of `run`: could not start, or lost requested data */
    OPTION_LONG = 256,  /* the first key for options with no letter */
};

/* A process runs one command, so a command keeps what it was given in static variables. */
struct command_option {
    const char *name;
    int key;              /* its letter; OPTION_LONG and up, for `take` to know it by; or 0 */
    const char *argument; /* as in the help; NULL for none; "[=X]" or "[X]" if it may be left out */
    const char *help;
    bool is_repeatable; /* as a list is; else the last value counts, and the user is told */

    /* Where its value goes. With none of these, the command's `take` gets it. */
    bool *flag;
    const char **text;
    struct strings *list;
    uint64_t *duration;
};

struct command {
    const char *name;
    const char *summary;
    const char *usage;                    /* what follows "metrihost NAME " */
    const struct command_option *options; /* ended by an empty one */
    const char *examples;                 /* one a line */
    bool wraps_program;                   /* options end at the first other word */
    int (*take)(const struct command_option *option, const char *value);
    int (*main)(int count, char **operands); /* they end in NULL */
};

/* Takes the options and calls `main`, or answers --help. argv[0] is its name. Gives the status. */
int command_run(const struct command *command, int argc, char **argv);

/* Prints "metrihost: MESSAGE" on stderr. */
void command_tell(const char *message);

/* Prints the message of common/fail.h, and returns `status`. */
int command_fail(int status);

/* Prints a complaint and where the help is. Returns the command's status for bad usage. */
int command_misused(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

extern const struct command run_command, list_command, report_command, export_command,
    compare_command, campaign_command, diff_command, import_command, merge_command, recover_command,
    mark_command, check_command, new_command, selftest_command;
