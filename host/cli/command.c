#include "cli/command.h"

#include <assert.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "common/fail.h"

enum { MOST_OPTIONS = 48, HELP_COLUMN = 30 };

static int argument_kind(const struct command_option *option)
{
    if (!option->argument)
        return no_argument;
    return text_starts_with(option->argument, "[=") ? optional_argument : required_argument;
}

static void print_help(const struct command *command)
{
    printf("metrihost %s: %s\n\nUsage: metrihost %s %s\n", command->name, command->summary,
           command->name, command->usage);
    if (command->options)
        puts("\nOptions:");
    for (const struct command_option *option = command->options; option && option->name; option++) {
        int width = option->key < OPTION_LONG ? printf("  -%c, ", option->key) : printf("      ");
        width +=
            printf("--%s%s%s", option->name, argument_kind(option) == required_argument ? " " : "",
                   option->argument ? option->argument : "");
        printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", option->help);
    }
    CLEANUP(strings_free) struct strings examples = {0};
    strings_split(&examples, command->examples, "\n");
    puts("\nExamples:");
    array_for_each (example, &examples)
        printf("  %s\n", *example);
    printf("\nMore: man metrihost-%s\n", command->name);
}

static void complain_of_unknown(const struct command *command, const char *word)
{
    if (!text_starts_with(word, "--")) {
        command_misused(command, "unknown option -%c", optopt);
        return;
    }
    CLEANUP(strings_free) struct strings names = {0};
    for (const struct command_option *option = command->options; option && option->name; option++)
        strings_add(&names, option->name);
    AUTO_FREE char *name = xstrndup(word + 2, strcspn(word + 2, "="));
    const char *meant = text_suggest(name, &names);
    if (strings_contain(&names, name))
        command_misused(command, "--%s takes no value", name);
    else if (meant)
        command_misused(command, "unknown option --%s; did you mean --%s?", name, meant);
    else
        command_misused(command, "unknown option --%s", name);
}

/* A script may override its own defaults, so it is no error; but it must not go unsaid. */
static void tell_if_given_twice(const struct command *command, int key)
{
    static const char *values[MOST_OPTIONS]; /* a process runs one command */
    for (size_t i = 0; command->options && command->options[i].name; i++) {
        const struct command_option *option = &command->options[i];
        if (option->key != key || !optarg || option->is_repeatable)
            continue;
        if (values[i] && strcmp(values[i], optarg) != 0) {
            AUTO_FREE char *text = xasprintf("--%s takes one value: '%s' counts, and not '%s'",
                                             option->name, optarg, values[i]);
            command_tell(text);
        }
        values[i] = optarg;
    }
}

int command_next_option(const struct command *command, int argc, char **argv)
{
    struct option words[MOST_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * MOST_OPTIONS + 4] = "";
    char *letter = stpcpy(letters, command->wraps_program ? "+:h" : ":h");
    for (size_t i = 0; command->options && command->options[i].name; i++) {
        assert(i < MOST_OPTIONS);
        const struct command_option *option = &command->options[i];
        words[i + 1] = (struct option){option->name, argument_kind(option), NULL, option->key};
        if (option->key < OPTION_LONG) {
            *letter++ = (char)option->key;
            if (option->argument)
                *letter++ = ':';
        }
    }

    int key = getopt_long(argc, argv, letters, words, NULL);
    switch (key) {
    case 'h':
        print_help(command);
        exit(EXIT_SUCCESS);
    case ':':
        command_misused(command, "%s needs a value", argv[optind - 1]);
        return OPTIONS_BAD;
    case '?':
        complain_of_unknown(command, argv[optind - 1]);
        return OPTIONS_BAD;
    default:
        tell_if_given_twice(command, key);
        return key;
    }
}

void command_tell(const char *message)
{
    /* A message may quote a plugin or a trace, and the terminal must not obey that. */
    CLEANUP(strings_free) struct strings lines = {0};
    strings_split(&lines, message, "\n");
    array_for_each (line, &lines) {
        AUTO_FREE char *text = printable(*line);
        fprintf(stderr, "%s%s\n", line == lines.items ? "metrihost: " : "", text);
    }
}

int command_fail(int status)
{
    command_tell(fail_message());
    return status;
}

int command_misused(const struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "metrihost %s: ", command->name);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\nSee `metrihost %s --help`.\n", command->name);
    return command->wraps_program ? EXIT_TROUBLE : EXIT_USAGE;
}
