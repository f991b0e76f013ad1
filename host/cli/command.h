/* What each subcommand declares, and the option parsing, help and error printing they share. */
#pragma once

#include <stdbool.h>

enum {
    EXIT_USAGE = 2,     /* of commands that wrap no program */
    EXIT_TROUBLE = 125, /* of `run`: could not start, or lost requested data */
    OPTION_LONG = 256,  /* the first key for options with no letter */
    OPTIONS_DONE = -1,
    OPTIONS_BAD = -2,
};

struct command_option {
    const char *name;
    int key;              /* its letter, or OPTION_LONG and up */
    const char *argument; /* as shown in the help; NULL for none, "[=X]" if it may be left out */
    const char *help;
    bool is_repeatable; /* else the last value counts, and the user is told */
};

struct command {
    const char *name;
    const char *summary;
    const char *usage;                    /* what follows "metrihost NAME " */
    const struct command_option *options; /* ended by an empty one; may be NULL */
    const char *examples;                 /* one a line */
    bool wraps_program;                   /* options end at the first other word */
    int (*main)(int argc, char **argv);   /* argv[0] is the command's name */
};

/*
 * The key of the next option, with its argument in `optarg`; then OPTIONS_DONE, with `optind` at
 * the first operand. For OPTIONS_BAD the error is printed. Answers --help itself, and exits.
 */
int command_next_option(const struct command *command, int argc, char **argv);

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
