#include "check/scaffold.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/fail.h"
#include "record/bundled.h"
#include "record/selection.h"

struct replacement {
    const char *from, *to;
};

int scaffold_check_name(const char *name)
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
    size_t size;
    FILE *out = xopen_memstream(&text, &size);
    put_line(out, prefix, escapes);
    fclose(out);
    return must(text);
}

int scaffold_write(const char *folder, const char *name, const char *example)
{
    AUTO_FREE char *prefix = prefix_for_make();
    AUTO_FREE char *variable = plugin_variable(name);
    const struct replacement replacements[] = {
        {"myplugin", name}, {"SCOREP_METRIC_MYPLUGIN", variable}, {"@PREFIX@", prefix}, {0}};
    AUTO_FREE char *source = xasprintf("%s%s", name, strrchr(example, '.'));
    int error = copy(example, folder, source, replacements);
    return error ? error : copy("Makefile.in", folder, "Makefile", replacements);
}
