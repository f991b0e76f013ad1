#include <stdlib.h>
#include <string.h>

#include "check/check.h"
#include "cli/command.h"
#include "common/clock.h"
#include "record/bundled.h"
#include "record/selection.h"

enum { EXIT_BREACH = 1, EXIT_UNCHECKED = EXIT_USAGE };

static struct check_request request = {.duration_ns = 300 * NS_PER_MS, .timeout_ns = 10 * NS_PER_S};
static bool as_json;

static const struct command_option option_table[] = {
    {"duration", 0, "TIME", "how long to read the plugin (default 300ms)",
     .duration = &request.duration_ns},
    {"plugin-timeout", 0, "TIME",
     "a callback that takes longer hangs (default 10s; 0 for no limit)",
     .duration = &request.timeout_ns},
    {"json", 0, NULL, "print JSON", .flag = &as_json},
    {0},
};

/* A bundled plugin goes by its file, with or without the prefix, and is then like any other. */
static int add_plugin(struct selection *selection, const char *argument)
{
    const char *source = bundled_strip_prefix(argument);
    size_t length = strcspn(source, "=");
    int index = bundled_find(source, length);
    if (index < 0)
        return selection_add_plugin(selection, argument);

    /* Its path is put in afterwards, since that may hold a '='. */
    AUTO_FREE char *by_file =
        xasprintf("lib" BUNDLED_PREFIX "%.*s.so%s", (int)length, source, source + length);
    int error = selection_add_plugin(selection, by_file);
    if (error)
        return error;
    struct plugin_request *plugin = array_last(&selection->plugins);
    free(plugin->library);
    plugin->library = bundled_path((size_t)index);
    return 0;
}

static int check(struct selection *selection)
{
    struct plugin_request *plugin = selection->plugins.items;
    AUTO_FREE char *variable = plugin_variable(plugin->name);
    const char *set_tokens = getenv(variable);
    if (set_tokens && *set_tokens)
        selection_complete(selection);
    request.name = plugin->name;
    request.library = plugin->library;
    request.tokens = plugin->tokens;

    CLEANUP(verdict_free) struct check_verdict verdict;
    if (check_plugin(&request, &verdict))
        return command_fail(EXIT_UNCHECKED);
    (as_json ? verdict_print_json : verdict_print)(stdout, &verdict);
    if (verdict.counts[GRAVITY_BREACH])
        return EXIT_BREACH;
    return verdict.counts[GRAVITY_OBSTACLE] ? EXIT_UNCHECKED : EXIT_SUCCESS;
}

static int check_main(int count, char **operands)
{
    CLEANUP(selection_free) struct selection selection = {0};
    for (int i = 0; i < count; i++)
        if (add_plugin(&selection, operands[i]))
            return command_fail(EXIT_USAGE);
    if (selection.plugins.count != 1)
        return command_misused(&check_command, "name one plugin; give a token as PLUGIN=TOKEN");
    return check(&selection);
}

const struct command check_command = {
    .name = "check",
    .summary = "test a plugin against the Score-P contract",
    .usage = "[OPTIONS] PLUGIN[=TOKEN]",
    .options = option_table,
    .examples = "metrihost check ./libmyplugin.so\n"
                "metrihost check meminfo_plugin=MemFree\n"
                "metrihost check --json rapl",
    .main = check_main,
};
