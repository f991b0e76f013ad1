#include "campaign/runner.h"

#include <inttypes.h>
#include <string.h>

#define SERVER_EVENTS "task-clock,page-faults,rss"

static void add_each(struct strings *words, const char *option, const struct strings *values)
{
    array_for_each (value, values) {
        if (option)
            strings_add(words, option);
        strings_add(words, *value);
    }
}

static void add_option(struct strings *words, const char *option, const char *value)
{
    if (!value)
        return;
    strings_add(words, option);
    strings_add(words, value);
}

static void add_duration(struct strings *words, const char *option, uint64_t ns)
{
    strings_add(words, option);
    strings_format(words, "%" PRIu64 "ns", ns);
}

static void add_recorder(struct strings *words, const struct runner *runner, const char *path,
                         uint64_t interval_ns, const char *stacks)
{
    strings_add(words, runner->program);
    strings_split(words, "run -q -o", " ");
    strings_add(words, path);
    add_duration(words, "-i", interval_ns);
    if (!stacks)
        strings_add(words, "--no-stacks");
    else if (strcmp(stacks, "true") == 0)
        strings_add(words, "--stacks");
    else
        strings_format(words, "--stacks=%s", stacks);
}

static void add_launcher(struct strings *words, const struct configuration *configuration)
{
    AUTO_FREE char *script = xasprintf("%s \"$@\"", configuration->launcher);
    script_add_shell_call(words, script);
    strings_add(words, "launcher");
    /* mpirun does not carry the environment to other nodes. */
    if (configuration->environment.count)
        strings_add(words, "env");
    add_each(words, NULL, &configuration->environment);
}

static void add_what_to_measure(struct strings *words, const struct runner *runner)
{
    const struct plan *plan = runner->plan;
    /* `run` records energy by itself only if it is asked for nothing. Asking twice is harmless. */
    if (plan_chooses_metrics(plan) && runner->energy_source == SOURCE_TOTAL)
        strings_split(words, "-e energy", " ");
    add_each(words, "-e", &plan->events);
    add_each(words, "--plugin", &plan->plugins);
    add_each(words, "--set", &plan->sets);
    if (plan->per_thread)
        strings_add(words, "--per-thread");
    add_option(words, "--user", plan->user);
}

/* A script that cannot be followed is here the user's own `sh -c`, and runs as it is. */
static void add_command(struct strings *words, const struct strings *command)
{
    AUTO_FREE char *checked = NULL;
    if (script_is_shell_call(command))
        script_with_checks(command->items[2], FAILURE_STOPS, &checked);
    strings_add(words, "--");
    for (size_t i = 0; i < command->count; i++)
        strings_add(words, i == 2 && checked ? checked : command->items[i]);
}

void invocation_of_run(struct strings *words, const struct runner *runner,
                       enum runner_purpose purpose, const struct configuration *configuration,
                       const char *path)
{
    bool is_idle_or_energy = purpose == FOR_IDLE || purpose == FOR_TOTAL_PROBE;
    if (configuration->launcher)
        add_launcher(words, configuration);
    add_recorder(words, runner, path, runner->plan->interval_ns,
                 is_idle_or_energy ? NULL : runner->plan->stacks);
    if (runner->plan->plugin_timeout_given)
        add_duration(words, "--plugin-timeout", runner->plan->plugin_timeout_ns);
    add_each(words, "--meter", &runner->plan->meters);
    add_each(words, "--energy-from", &runner->plan->energy_from);
    if (purpose == FOR_TOTAL_PROBE) {
        strings_split(words, "-e energy -- /bin/sh -c :", " ");
        return;
    }
    if (purpose == FOR_IDLE && runner->energy_source == SOURCE_TOTAL) {
        strings_split(words, "-e energy -a", " ");
        add_duration(words, "--duration", runner->plan->idle_ns);
        return;
    }
    add_what_to_measure(words, runner);
    if (purpose == FOR_METER_PROBE) {
        strings_split(words, "-- /bin/sh -c :", " ");
    } else if (purpose == FOR_IDLE) {
        /* A meter's plugin may need a command to run beside. */
        AUTO_FREE char *sleep = xasprintf("-- sleep %.3f", (double)runner->plan->idle_ns / 1e9);
        strings_split(words, sleep, " ");
    } else {
        if (runner->plan->markers)
            strings_add(words, "--markers");
        add_command(words, &configuration->words);
    }
}

/* Energy and meters are the machine's, and the run's own recorder has them. */
void invocation_of_server(struct strings *words, const struct runner *runner,
                          const struct configuration *configuration, const char *path)
{
    add_recorder(words, runner, path, INVOCATION_SERVER_INTERVAL_NS, runner->plan->stacks);
    strings_split(words, "-e " SERVER_EVENTS, " ");
    add_each(words, "-e", &runner->plan->server_events);
    add_option(words, "--user", runner->plan->user);
    strings_add(words, "--");
    script_add_shell_call(words, configuration->server);
}
