#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/outfile.h"
#include "check/scaffold.h"
#include "cli/command.h"
#include "common/fail.h"

enum { KIND = OPTION_LONG, CXX };

static const struct command_option option_table[] = {
    {"kind", KIND, "KIND", "sync (the default), async or thread"},
    {"c++", CXX, NULL, "write C++, not C"},
    {0},
};

static int create(const char *name, const char *example)
{
    struct stat existing;
    if (lstat(name, &existing) == 0)
        return fail(EEXIST, "'%s' exists already; choose another name, or move it away", name);
    CLEANUP(outfile_discard) struct outfile folder = {0};
    int error = outfile_open_folder(&folder, name);
    if (!error)
        error = scaffold_write(folder.temporary, name, example);
    return error ? error : outfile_commit(&folder);
}

static int new_main(int argc, char **argv)
{
    const char *kind = "sync", *suffix = "c";
    for (int key; (key = command_next_option(&new_command, argc, argv)) != OPTIONS_DONE;) {
        if (key == OPTIONS_BAD)
            return EXIT_USAGE;
        if (key == KIND)
            kind = optarg;
        else
            suffix = "cpp";
    }
    if (strcmp(kind, "sync") != 0 && strcmp(kind, "async") != 0 && strcmp(kind, "thread") != 0)
        return command_misused(&new_command, "'%s' is no kind; give sync, async or thread", kind);
    if (argc - optind != 1)
        return command_misused(&new_command, "give one name for the plugin");
    const char *name = argv[optind];
    if (scaffold_check_name(name))
        return command_fail(EXIT_USAGE);

    AUTO_FREE char *example = xasprintf("%s.%s", kind, suffix);
    if (create(name, example))
        return command_fail(EXIT_FAILURE);
    printf("Wrote %1$s/%1$s.%2$s and %1$s/Makefile. Next:\n"
           "  make -C %1$s\n"
           "  metrihost check %1$s/lib%1$s.so\n"
           "  metrihost run --plugin %1$s/lib%1$s.so -- sleep 1\n",
           name, suffix);
    return EXIT_SUCCESS;
}

const struct command new_command = {
    .name = "new",
    .summary = "start a plugin that builds and passes `check`",
    .usage = "[--kind KIND] [--c++] NAME",
    .options = option_table,
    .examples = "metrihost new my_sensor\n"
                "metrihost new --kind async --c++ power_meter",
    .main = new_main,
};
