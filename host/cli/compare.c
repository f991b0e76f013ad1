#include <stdlib.h>
#include <string.h>

#include "campaign/folder.h"
#include "campaign/matrix.h"
#include "cli/campaigns.h"
#include "common/fail.h"

static struct campaigns_options shared;

static const struct command_option options[] = {
    {"runs", 'r', "N", "runs of each command; default 30"},
    {"warmup", 'w', "N|TIME", "discarded runs of each, first, or for how long; default 1"},
    {"seed", 0, "N", "of the order of runs; default: a new one, or the folder's"},
    {"cooldown", 0, "TIME", "pause before each run; default 0"},
    {"wait-for-quiet", 0, "SHARE",
     "before each run, until others use no more, such as 10% of a CPU"},
    {"wait-for-cool", 0, "CELSIUS", "likewise, until the processor is no warmer"},
    {"wait-limit", 0, "TIME", "stop if such a wait takes longer; default 10m"},
    {"timeout", 0, "TIME", "end a run that takes longer, and count it as failed"},
    {"idle", 0, "TIME", "length of each idle measurement; default 1s, 0 for none"},
    {"confidence", 0, "LEVEL", "of the intervals; default 95%"},
    {"region", 0, "NAME", "compare only this region; several, beside the whole run",
     .is_repeatable = true},
    {"name", 'n', "NAME", "for the results; give one for each command", .is_repeatable = true},
    {"setup", 0, "COMMAND", "run once, before everything else"},
    {"teardown", 0, "COMMAND", "run once at the end, also after a failure or a signal"},
    {"prepare", 0, "COMMAND", "run before each run; give one, or one for each command",
     .is_repeatable = true},
    {"cleanup", 0, "COMMAND", "run after each run; likewise", .is_repeatable = true},
    {"launcher", 0, "PREFIX", "such as 'mpirun -n 4', to compare jobs; likewise",
     .is_repeatable = true},
    {"server", 0, "COMMAND", "run and measure in the background of each run; likewise",
     .is_repeatable = true},
    {"ready", 0, "PORT|COMMAND", "how to tell that the server is up; likewise",
     .is_repeatable = true},
    {"ready-timeout", 0, "TIME", "stop if it is not up by then; default 1m"},
    {"server-events", 0, "LIST", "more to measure of the server", .is_repeatable = true},
    {"capture", 0, "NAME=REGEX", "a number that the commands print, as a metric",
     .is_repeatable = true},
    {"event", 'e', "LIST", "what to measure besides energy and time, as for `run`",
     .is_repeatable = true},
    {"plugin", 0, "NAME[=TOKEN]", "as for `run`", .is_repeatable = true},
    {"derive", 0, "NAME=FORMULA", "such as per_token=energy/tokens", .is_repeatable = true},
    {"set", 0, "NAME", "as for `run`", .is_repeatable = true},
    {"per-thread", 0, NULL, "as for `run`"},
    {"meter", 0, "NAME:UNIT=SOURCE", "as for `run`", .is_repeatable = true},
    {"energy-from", 0, "LIST", "as for `run`", .is_repeatable = true},
    {"markers", 0, NULL, "as for `run`"},
    {"stacks", 0, "[=HZ]", "as for `run`, but off by default"},
    {"plugin-timeout", 0, "TIME", "as for `run`"},
    {"user", 0, "NAME", "as for `run`"},
    {"interval", 'i', "TIME", "between samples; default 100ms, or 10ms with --region"},
    {"no-energy", 0, NULL, "compare without energy, even if there is a source"},
    CAMPAIGNS_OPTIONS(shared),
    {0},
};

/* By option. Each is a setting of the plan, or is given once for all commands or once for each. */
static struct strings given[COUNT_OF(options)];

static int take_option(const struct command_option *option, const char *value)
{
    strings_add(&given[option - options], value ? value : "true");
    return 0;
}

static int add_setting(struct plan *plan, const char *name, const struct strings *values)
{
    /* A file lists under "events" what --event gives one by one. */
    AUTO_FREE char *plural = xasprintf("%ss", name);
    array_for_each (value, values)
        if (plan_set(plan, plan_has_setting(name) ? name : plural, *value))
            return command_misused(&compare_command, "--%s: %s", name, fail_message());
    return 0;
}

static int add_to_commands(struct matrix *matrix, const char *name, const struct strings *values)
{
    size_t count = matrix->variants.count;
    bool is_name = strcmp(name, "name") == 0;
    if (values->count && values->count != count && (is_name || values->count > 1))
        return command_misused(&compare_command, "there are %zu commands and %zu --%s; give %s",
                               count, values->count, name,
                               is_name ? "one for each" : "one for all, or one for each");
    for (size_t i = 0; values->count && i < count; i++)
        matrix_field(&matrix->variants.items[i], name)->text = values->items[i % values->count];
    return 0;
}

static int compare_main(int count, char **operands)
{
    if (count < 2)
        return command_misused(&compare_command,
                               "give two commands or more, each in quotes: './old 10' './new 10'");
    CLEANUP(plan_free) struct plan plan = plan_new();
    CLEANUP(matrix_free) struct matrix matrix = {0};
    for (int i = 0; i < count; i++)
        array_push(&matrix.variants)->command.text = operands[i];
    for (size_t i = 0; options[i].name; i++) {
        const char *name = options[i].name;
        if (matrix_field(&matrix.common, name) ? add_to_commands(&matrix, name, &given[i])
                                               : add_setting(&plan, name, &given[i]))
            return EXIT_USAGE;
    }
    if (matrix_expand(&matrix, &plan))
        return command_fail(EXIT_USAGE);

    AUTO_FREE char *output = NULL;
    if (!shared.output)
        shared.output = output = folder_default_path(&plan);
    return campaigns_run(&plan, &shared);
}

const struct command compare_command = {
    .name = "compare",
    .summary = "say how much less energy and time one command takes than another",
    .usage = "[OPTIONS] 'BASELINE' 'COMMAND'...",
    .options = options,
    .examples =
        "metrihost compare 'gzip -c data' 'zstd -c data'\n"
        "metrihost compare --cooldown 30s -o study -n old -n new ./old ./new\n"
        "metrihost compare --launcher 'mpirun -n 8' --region solve './app cg' './app gmres'",
    .take = take_option,
    .main = compare_main,
};
