#include <getopt.h>
#include <stdlib.h>

#include "campaign/folder.h"
#include "campaign/matrix.h"
#include "cli/campaigns.h"
#include "common/fail.h"

enum {
    OPTION_SEED = OPTION_AFTER_SHARED,
    OPTION_COOLDOWN,
    OPTION_TIMEOUT,
    OPTION_IDLE,
    OPTION_CONFIDENCE,
    OPTION_REGION,
    OPTION_SETUP,
    OPTION_PREPARE,
    OPTION_CLEANUP,
    OPTION_LAUNCHER,
    OPTION_PLUGIN,
    OPTION_PLUGIN_TIMEOUT,
    OPTION_DERIVE,
    OPTION_SET,
    OPTION_PER_THREAD,
    OPTION_USER,
    OPTION_NO_ENERGY,
    OPTION_METER,
    OPTION_ENERGY_FROM,
    OPTION_MARKERS,
    OPTION_STACKS,
    OPTION_TEARDOWN,
    OPTION_SERVER,
    OPTION_READY,
    OPTION_READY_TIMEOUT,
    OPTION_SERVER_EVENTS,
    OPTION_CAPTURE,
    OPTION_WAIT_FOR_QUIET,
    OPTION_WAIT_FOR_COOL,
    OPTION_WAIT_LIMIT,
};

static const struct command_option options[] = {
    {"runs", 'r', "N", "runs of each command; default 30"},
    {"warmup", 'w', "N|TIME", "discarded runs of each, first, or for how long; default 1"},
    {"seed", OPTION_SEED, "N", "of the order of runs; default: a new one, or the folder's"},
    {"cooldown", OPTION_COOLDOWN, "TIME", "pause before each run; default 0"},
    {"wait-for-quiet", OPTION_WAIT_FOR_QUIET, "SHARE",
     "before each run, until others use no more, such as 10% of a CPU"},
    {"wait-for-cool", OPTION_WAIT_FOR_COOL, "CELSIUS",
     "likewise, until the processor is no warmer"},
    {"wait-limit", OPTION_WAIT_LIMIT, "TIME", "stop if such a wait takes longer; default 10m"},
    {"timeout", OPTION_TIMEOUT, "TIME", "end a run that takes longer, and count it as failed"},
    {"idle", OPTION_IDLE, "TIME", "length of each idle measurement; default 1s, 0 for none"},
    {"confidence", OPTION_CONFIDENCE, "LEVEL", "of the intervals; default 95%"},
    {"region", OPTION_REGION, "NAME", "compare only this region; several, beside the whole run",
     .is_repeatable = true},
    {"name", 'n', "NAME", "for the results; give one for each command", .is_repeatable = true},
    {"setup", OPTION_SETUP, "COMMAND", "run once, before everything else"},
    {"teardown", OPTION_TEARDOWN, "COMMAND",
     "run once at the end, also after a failure or a signal"},
    {"prepare", OPTION_PREPARE, "COMMAND", "run before each run; give one, or one for each command",
     .is_repeatable = true},
    {"cleanup", OPTION_CLEANUP, "COMMAND", "run after each run; likewise", .is_repeatable = true},
    {"launcher", OPTION_LAUNCHER, "PREFIX", "such as 'mpirun -n 4', to compare jobs; likewise",
     .is_repeatable = true},
    {"server", OPTION_SERVER, "COMMAND", "run and measure in the background of each run; likewise",
     .is_repeatable = true},
    {"ready", OPTION_READY, "PORT|COMMAND", "how to tell that the server is up; likewise",
     .is_repeatable = true},
    {"ready-timeout", OPTION_READY_TIMEOUT, "TIME", "stop if it is not up by then; default 1m"},
    {"server-events", OPTION_SERVER_EVENTS, "LIST", "more to measure of the server",
     .is_repeatable = true},
    {"capture", OPTION_CAPTURE, "NAME=REGEX", "a number that the commands print, as a metric",
     .is_repeatable = true},
    {"event", 'e', "LIST", "what to measure besides energy and time, as for `run`",
     .is_repeatable = true},
    {"plugin", OPTION_PLUGIN, "NAME[=TOKEN]", "as for `run`", .is_repeatable = true},
    {"derive", OPTION_DERIVE, "NAME=FORMULA", "such as per_token=energy/tokens",
     .is_repeatable = true},
    {"set", OPTION_SET, "NAME", "as for `run`", .is_repeatable = true},
    {"per-thread", OPTION_PER_THREAD, NULL, "as for `run`"},
    {"meter", OPTION_METER, "NAME:UNIT=SOURCE", "as for `run`", .is_repeatable = true},
    {"energy-from", OPTION_ENERGY_FROM, "LIST", "as for `run`", .is_repeatable = true},
    {"markers", OPTION_MARKERS, NULL, "as for `run`"},
    {"stacks", OPTION_STACKS, "[=HZ]", "as for `run`, but off by default"},
    {"plugin-timeout", OPTION_PLUGIN_TIMEOUT, "TIME", "as for `run`"},
    {"user", OPTION_USER, "NAME", "as for `run`"},
    {"interval", 'i', "TIME", "between samples; default 100ms, or 10ms with --region"},
    {"no-energy", OPTION_NO_ENERGY, NULL, "compare without energy, even if there is a source"},
    CAMPAIGNS_OPTIONS,
    {0},
};

/* Options that are given once for all commands, or once for each. */
static const struct {
    int key;
    size_t field;
} own_options[] = {
    {'n', offsetof(struct variant, name)},
    {OPTION_PREPARE, offsetof(struct variant, prepare)},
    {OPTION_CLEANUP, offsetof(struct variant, cleanup)},
    {OPTION_LAUNCHER, offsetof(struct variant, launcher)},
    {OPTION_SERVER, offsetof(struct variant, server)},
    {OPTION_READY, offsetof(struct variant, ready)},
};

struct compare_request {
    struct campaigns_options shared;
    struct plan plan;
    struct matrix matrix;
    struct strings own[COUNT_OF(own_options)];
};

static void request_free(struct compare_request *request)
{
    plan_free(&request->plan);
    matrix_free(&request->matrix);
    for (size_t i = 0; i < COUNT_OF(own_options); i++)
        strings_free(&request->own[i]);
}

static const char *option_name(int key)
{
    const struct command_option *option = options;
    while (option->key != key)
        option++;
    return option->name;
}

static int take_option(struct compare_request *request, int key)
{
    if (campaigns_take_option(&request->shared, key))
        return 0;
    for (size_t i = 0; i < COUNT_OF(own_options); i++) {
        if (own_options[i].key == key) {
            strings_add(&request->own[i], optarg);
            return 0;
        }
    }
    /* A file lists under "events" what --event gives one by one. */
    AUTO_FREE char *plural = xasprintf("%ss", option_name(key));
    const char *setting = plan_has_setting(option_name(key)) ? option_name(key) : plural;
    if (plan_set(&request->plan, setting, optarg ? optarg : "true"))
        return command_misused(&compare_command, "--%s: %s", option_name(key), fail_message());
    return 0;
}

static int add_commands(struct compare_request *request, char **commands, size_t count)
{
    for (size_t i = 0; i < count; i++)
        array_push(&request->matrix.variants)->command.text = commands[i];
    for (size_t option = 0; option < COUNT_OF(own_options); option++) {
        const struct strings *given = &request->own[option];
        bool is_name = own_options[option].key == 'n';
        if (given->count && given->count != count && (is_name || given->count > 1))
            return command_misused(&compare_command, "there are %zu commands and %zu --%s; give %s",
                                   count, given->count, option_name(own_options[option].key),
                                   is_name ? "one for each" : "one for all, or one for each");
        for (size_t i = 0; given->count && i < count; i++) {
            void *field = (char *)&request->matrix.variants.items[i] + own_options[option].field;
            ((struct given *)field)->text = given->items[i % given->count];
        }
    }
    return 0;
}

static int compare_main(int argc, char **argv)
{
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
