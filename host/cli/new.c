/* Starts a plugin: copies one of the installed examples under a new name, with a Makefile. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/outfile.h"
#include "cli/command.h"
#include "common/fail.h"
#include "record/bundled.h"
#include "record/selection.h"

static const char *kind = "sync";
static bool in_cxx;

static const struct command_option option_table[] = {
    {"kind", 0, "KIND", "sync (the default), async or thread", .text = &kind},
    {"c++", 0, NULL, "write C++, not C", .flag = &in_cxx},
    {0},
};

struct replacement {
    const char *from, *to;
};

/* Fails, with the remedy, unless every host can take a plugin of this name. */
static int check_name(const char *name)
{
    if (plugin_check_name(name))
        return fail(EINVAL, "%s, which Score-P refuses; choose one like my_sensor", fail_message());
    const char *source = bundled_strip_prefix(name);
    if (plugin_name_is_taken(name) || bundled_find(source, strlen(source)) >= 0)
        return fail(EINVAL, "the name '%s' is in use by Score-P or metrihost; choose %s_plugin",
                    name, name);
    return 0;
}

/* `replacements` ends in an empty one. What was put in is not looked at again. */
static void put_line(FILE *out, const char *line, const struct replacement *replacements)
{
    while (*line) {
        const struct replacement *found = replacements;
        while (found->from && !text_starts_with(line, found->from))
            found++;
        if (found->from)
            fputs(found->to, out);
        else
            fputc(*line, out);
        line += found->from ? strlen(found->from) : 1;
    }
}

static int copy(const char *example, const char *folder, const char *file,
                const struct replacement *replacements)
{
    AUTO_FREE char *relative = xasprintf("share/metrihost/examples/%s", example);
    AUTO_FREE char *from = files_installed(relative);
    AUTO_FREE char *to = xasprintf("%s/%s", folder, file);
    FILE *in = fopen(from, "re");
    if (!in)
        return fail(errno, "cannot read %s: %m; install metrihost again", from);
    FILE *out = fopen(to, "wxe");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; out && getline(&line, &size, in) > 0;)
        put_line(out, line, replacements);
    bool failed = !out || ((feof(in) == 0) | ferror(out) | fclose(out));
    int error = failed ? fail(errno, "cannot write %s: %m", file) : 0;
    fclose(in);
    return error;
}

/* The prefix as the value of a variable of make. The caller frees it. */
static char *prefix_for_make(void)
{
    static const struct replacement escapes[] = {{"$", "$$"}, {"#", "\\#"}, {0}};
    AUTO_FREE char *prefix = files_installed("");
    prefix[strlen(prefix) - 1] = '\0';
    char *text;
    FILE *out = xopen_memstream(&text, NULL);
    put_line(out, prefix, escapes);
    fclose(out);
    return must(text);
}

/* `example` is the file name of an installed one, such as "sync.c". */
static int fill_folder(const char *folder, const char *name, const char *example)
{
    AUTO_FREE char *prefix = prefix_for_make();
    AUTO_FREE char *variable = plugin_variable(name);
    const struct replacement replacements[] = {
        {"myplugin", name}, {"SCOREP_METRIC_MYPLUGIN", variable}, {"@PREFIX@", prefix}, {0}};
    AUTO_FREE char *source = xasprintf("%s%s", name, strrchr(example, '.'));
    int error = copy(example, folder, source, replacements);
    return error ? error : copy("Makefile.in", folder, "Makefile", replacements);
}

static int create(const char *name, const char *example)
{
    struct stat existing;
    if (lstat(name, &existing) == 0)
        return fail(EEXIST, "'%s' exists already; choose another name, or move it away", name);
    CLEANUP(outfile_discard) struct outfile folder = {0};
    int error = outfile_open_folder(&folder, name);
    if (!error)
        error = fill_folder(folder.temporary, name, example);
    return error ? error : outfile_commit(&folder);
}

static int new_main(int count, char **operands)
{
    if (!text_matches(kind, "@(sync|async|thread)"))
        return command_misused(&new_command, "'%s' is no kind; give sync, async or thread", kind);
    if (count != 1)
        return command_misused(&new_command, "give one name for the plugin");
    const char *name = operands[0], *suffix = in_cxx ? "cpp" : "c";
    if (check_name(name))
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
