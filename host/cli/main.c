#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/command.h"
#include "record/plugin_thread.h"

static const struct command *const commands[] = {
    &run_command,      &list_command,  &report_command, &export_command,   &compare_command,
    &campaign_command, &diff_command,  &import_command, &merge_command,    &recover_command,
    &mark_command,     &check_command, &new_command,    &selftest_command,
};

static void print_help(FILE *out)
{
    fputs("metrihost: record counters, energy and Score-P metric plugins beside a command\n\n"
          "Usage: metrihost COMMAND [OPTIONS]\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nStart with: metrihost run -- make\nMore: metrihost COMMAND --help, man metrihost\n",
          out);
}

static int refuse_unknown(const char *word)
{
    CLEANUP(strings_free) struct strings names = {0};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        strings_add(&names, commands[i]->name);
    const char *meant = text_suggest(word, &names);
    if (meant)
        fprintf(stderr, "metrihost: unknown command '%s'; did you mean '%s'?\n", word, meant);
    else
        fprintf(stderr,
                "metrihost: unknown command '%s'. To measure a program, type "
                "`metrihost run -- PROGRAM`; `metrihost --help` lists the commands.\n",
                word);
    return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
    const char *word = argv[0];
    if (strcmp(word, "--version") == 0) {
        puts("metrihost " METRIHOST_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "help") == 0 && argc > 1)
        return dispatch(2, (char *[]){argv[1], "--help", NULL});
    if (strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i]->name) == 0)
            return command_run(commands[i], argc, argv);
    return refuse_unknown(word);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    /*
     * glibc reserves 64 MiB for each thread's arena, over 300 MiB in a default run. Under `ulimit
     * -v` that leaves no room to map the rings of the command's threads, and their regions are
     * lost.
     */
    mallopt(M_ARENA_MAX, 1);
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("metrihost: cannot write to standard output");
        status = status ? status : EXIT_FAILURE;
    }
    plugin_thread_exit_if_used(status);
    return status;
}
