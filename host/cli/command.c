#include "cli/command.h"

#include <assert.h>
#include <errno.h>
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

static bool has_letter(const struct command_option *option)
{
    return option->key && option->key < OPTION_LONG;
}

static int usage_status(const struct command *command)
{
    return command->wraps_program ? EXIT_TROUBLE : EXIT_USAGE;
}

static void print_help(const struct command *command)
{
    printf("metrihost %s: %s\n\nUsage: metrihost %s %s\n", command->name, command->summary,
           command->name, command->usage);
    if (command->options->name)
        puts("\nOptions:");
    for (const struct command_option *option = command->options; option->name; option++) {
        int width = has_letter(option) ? printf("  -%c, ", option->key) : printf("      ");
        width +=
            printf("--%s%s%s", option->name, argument_kind(option) == required_argument ? " " : "",
                   or_empty(option->argument));
        printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", option->help);
    }
    CLEANUP(strings_free) struct strings examples = {0};
    strings_split(&examples, command->examples, "\n");
    puts("\nExamples:");
    array_for_each (example, &examples)
        printf("  %s\n", *example);
    printf("\nMore: man metrihost-%s\n", command->name);
}

static int complain_of_unknown(const struct command *command, const char *word)
{
    if (!text_starts_with(word, "--"))
        return command_misused(command, "unknown option -%c", optopt);

    CLEANUP(strings_free) struct strings names = {0};
    for (const struct command_option *option = command->options; option->name; option++)
        strings_add(&names, option->name);
    AUTO_FREE char *name = xstrndup(word + 2, strcspn(word + 2, "="));
    const char *meant = text_suggest(name, &names);
    if (strings_contain(&names, name))
        return command_misused(command, "--%s takes no value", name);
    if (meant)
        return command_misused(command, "unknown option --%s; did you mean --%s?", name, meant);
    return command_misused(command, "unknown option --%s", name);
}

/* A script may override its own defaults, so it is no error; but it must not go unsaid. */
static void tell_if_given_twice(const struct command_option *option, const char *earlier)
{
    if (!earlier || !optarg || option->is_repeatable || option->list || !strcmp(earlier, optarg))
        return;
    AUTO_FREE char *text =
        xasprintf("--%s takes one value: '%s' counts, and not '%s'", option->name, optarg, earlier);
    command_tell(text);
}

static int store(const struct command *command, const struct command_option *option)
{
    if (option->flag)
        *option->flag = true;
    else if (option->text)
        *option->text = optarg;
    else if (option->list)
        strings_add(option->list, optarg);
    else if (!option->duration)
        return command->take(option, optarg);
    else if (parse_duration(optarg, option->duration))
        return fail_context(-EINVAL, "--%s", option->name);
    return 0;
}

int command_run(const struct command *command, int argc, char **argv)
{
    const struct command_option *options = command->options;
    struct option words[MOST_OPTIONS + 2] = {0};
    char letters[2 * MOST_OPTIONS + 4] = "";
    char *letter = stpcpy(letters, command->wraps_program ? "+:h" : ":h");
    int count = 0;
    for (const struct command_option *option = options; option->name; option++, count++) {
        assert(count < MOST_OPTIONS);
        words[count] = (struct option){option->name, argument_kind(option), NULL,
                                       has_letter(option) ? option->key : OPTION_LONG + count};
        if (has_letter(option))
            letter += sprintf(letter, "%c%s", option->key, option->argument ? ":" : "");
    }
    words[count] = (struct option){"help", no_argument, NULL, 'h'};

    const char *values[MOST_OPTIONS] = {0};
    for (int key; (key = getopt_long(argc, argv, letters, words, NULL)) != -1;) {
        if (key == ':')
            return command_misused(command, "%s needs a value", argv[optind - 1]);
        if (key == '?')
            return complain_of_unknown(command, argv[optind - 1]);
        if (key == 'h') {
            print_help(command);
            return EXIT_SUCCESS;
        }
        size_t i = 0;
        while (words[i].val != key)
            i++;
        /* For "[X]", a next word that begins with '-' is an option, and the value was left out. */
        if (optarg && optarg == argv[optind - 1] && *optarg == '-' && *options[i].argument == '[') {
            optarg = NULL;
            optind--;
        }
        tell_if_given_twice(&options[i], values[i]);
        values[i] = optarg ? optarg : values[i];
        if (store(command, &options[i]))
            return command_fail(usage_status(command));
    }
    return command->main(argc - optind, argv + optind);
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
    return usage_status(command);
}
