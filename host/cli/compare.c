#include <getopt.h>
#include <stdlib.h>

#include "campaign/folder.h"
#include "campaign/matrix.h"
#include "cli/campaigns.h"
#include "common/fail.h"

/* Options with no letter are told apart by their names, and get their keys at the start. */
enum { BY_NAME = OPTION_AFTER_SHARED };

static struct command_option options[] = {
    {"runs", 'r', "N", "runs of each command; default 30"},
    {"warmup", 'w', "N|TIME", "discarded runs of each, first, or for how long; default 1"},
    {"seed", BY_NAME, "N", "of the order of runs; default: a new one, or the folder's"},
    {"cooldown", BY_NAME, "TIME", "pause before each run; default 0"},
    {"wait-for-quiet", BY_NAME, "SHARE",
     "before each run, until others use no more, such as 10% of a CPU"},
    {"wait-for-cool", BY_NAME, "CELSIUS", "likewise, until the processor is no warmer"},
    {"wait-limit", BY_NAME, "TIME", "stop if such a wait takes longer; default 10m"},
    {"timeout", BY_NAME, "TIME", "end a run that takes longer, and count it as failed"},
    {"idle", BY_NAME, "TIME", "length of each idle measurement; default 1s, 0 for none"},
    {"confidence", BY_NAME, "LEVEL", "of the intervals; default 95%"},
    {"region", BY_NAME, "NAME", "compare only this region; several, beside the whole run",
     .is_repeatable = true},
    {"name", 'n', "NAME", "for the results; give one for each command", .is_repeatable = true},
    {"setup", BY_NAME, "COMMAND", "run once, before everything else"},
    {"teardown", BY_NAME, "COMMAND", "run once at the end, also after a failure or a signal"},
    {"prepare", BY_NAME, "COMMAND", "run before each run; give one, or one for each command",
     .is_repeatable = true},
    {"cleanup", BY_NAME, "COMMAND", "run after each run; likewise", .is_repeatable = true},
    {"launcher", BY_NAME, "PREFIX", "such as 'mpirun -n 4', to compare jobs; likewise",
     .is_repeatable = true},
    {"server", BY_NAME, "COMMAND", "run and measure in the background of each run; likewise",
     .is_repeatable = true},
    {"ready", BY_NAME, "PORT|COMMAND", "how to tell that the server is up; likewise",
     .is_repeatable = true},
    {"ready-timeout", BY_NAME, "TIME", "stop if it is not up by then; default 1m"},
    {"server-events", BY_NAME, "LIST", "more to measure of the server", .is_repeatable = true},
    {"capture", BY_NAME, "NAME=REGEX", "a number that the commands print, as a metric",
     .is_repeatable = true},
    {"event", 'e', "LIST", "what to measure besides energy and time, as for `run`",
     .is_repeatable = true},
    {"plugin", BY_NAME, "NAME[=TOKEN]", "as for `run`", .is_repeatable = true},
    {"derive", BY_NAME, "NAME=FORMULA", "such as per_token=energy/tokens", .is_repeatable = true},
    {"set", BY_NAME, "NAME", "as for `run`", .is_repeatable = true},
    {"per-thread", BY_NAME, NULL, "as for `run`"},
    {"meter", BY_NAME, "NAME:UNIT=SOURCE", "as for `run`", .is_repeatable = true},
    {"energy-from", BY_NAME, "LIST", "as for `run`", .is_repeatable = true},
    {"markers", BY_NAME, NULL, "as for `run`"},
    {"stacks", BY_NAME, "[=HZ]", "as for `run`, but off by default"},
    {"plugin-timeout", BY_NAME, "TIME", "as for `run`"},
    {"user", BY_NAME, "NAME", "as for `run`"},
    {"interval", 'i', "TIME", "between samples; default 100ms, or 10ms with --region"},
    {"no-energy", BY_NAME, NULL, "compare without energy, even if there is a source"},
    CAMPAIGNS_OPTIONS,
    {0},
};

struct compare_request {
    struct campaigns_options shared;
    struct plan plan;
    struct matrix matrix;
    struct strings
        own[COUNT_OF(options)]; /* what is given once for all commands, or once for each */
};

static void request_free(struct compare_request *request)
{
    plan_free(&request->plan);
    matrix_free(&request->matrix);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        strings_free(&request->own[i]);
}

static int take_option(struct compare_request *request, int key)
{
    if (campaigns_take_option(&request->shared, key))
        return 0;
    size_t index = 0;
    while (options[index].key != key)
        index++;
    const char *name = options[index].name;
    if (matrix_field(&request->matrix.common, name)) {
        strings_add(&request->own[index], optarg);
        return 0;
    }
    /* A file lists under "events" what --event gives one by one. */
    AUTO_FREE char *plural = xasprintf("%ss", name);
    const char *setting = plan_has_setting(name) ? name : plural;
    if (plan_set(&request->plan, setting, optarg ? optarg : "true"))
        return command_misused(&compare_command, "--%s: %s", name, fail_message());
    return 0;
}

static int add_commands(struct compare_request *request, char **commands, size_t count)
{
    for (size_t i = 0; i < count; i++)
        array_push(&request->matrix.variants)->command.text = commands[i];
    for (size_t option = 0; option < COUNT_OF(options); option++) {
        const struct strings *given = &request->own[option];
        bool is_name = options[option].key == 'n';
        if (given->count && given->count != count && (is_name || given->count > 1))
            return command_misused(&compare_command, "there are %zu commands and %zu --%s; give %s",
                                   count, given->count, options[option].name,
                                   is_name ? "one for each" : "one for all, or one for each");
        for (size_t i = 0; given->count && i < count; i++)
            matrix_field(&request->matrix.variants.items[i], options[option].name)->text =
                given->items[i % given->count];
    }
    return 0;
}

static int compare_main(int argc, char **argv)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        options[i].key += options[i].key == BY_NAME ? (int)i : 0;
    CLEANUP(request_free) struct compare_request request = {.plan = plan_new()};
    for (int key; (key = command_next_option(&compare_command, argc, argv)) != OPTIONS_DONE;)
        if (key == OPTIONS_BAD || take_option(&request, key))
            return EXIT_USAGE;
    if (argc - optind < 2)
        return command_misused(&compare_command,
                               "give two commands or more, each in quotes: './old 10' './new 10'");
    if (add_commands(&request, argv + optind, (size_t)(argc - optind)))
        return EXIT_USAGE;
    if (matrix_expand(&request.matrix, &request.plan))
        return command_fail(EXIT_USAGE);

    AUTO_FREE char *output = NULL;
    if (!request.shared.output)
        request.shared.output = output = folder_default_path(&request.plan);
    return campaigns_run(&request.plan, &request.shared);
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
    .main = compare_main,
};
