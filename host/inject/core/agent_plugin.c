#include "inject/core/agent_plugin.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/fail.h"
#include "common/link.h"
#include "inject/loader.h"

struct agent_plugins agent_plugins;
char *agent_refusal;

static const char *field_of(size_t token, enum plan_token_field field)
{
    return agent->plan.tokens[token * PLAN_TOKEN_FIELD_COUNT + field];
}

void agent_plugin_read_plan(void)
{
    struct agent_plugin *plugin = NULL;
    for (size_t token = 0; token < agent->plan.token_count; token++) {
        if (!plugin || strcmp(field_of(token - 1, PLAN_NAME), field_of(token, PLAN_NAME)) != 0) {
            if (agent_plugins.count == PLAN_MOST_PLUGINS)
                return;
            plugin = &agent_plugins.items[agent_plugins.count];
            *plugin = (struct agent_plugin){
                .index = (uint32_t)agent_plugins.count++,
                .first_token = token,
                .driver.source = field_of(token, PLAN_SOURCE),
            };
        }
        plugin->token_count++;
        plugin->at_ticks |= strcmp(field_of(token, PLAN_WHEN), PLAN_AT_TICKS) == 0;
        plugin->at_boundaries |= strcmp(field_of(token, PLAN_WHEN), PLAN_AT_BOUNDARIES) == 0;
    }
}

bool agent_plugin_is_per_thread(const struct agent_plugin *plugin)
{
    return plugin->driver.plugin.info.run_per == SCOREP_METRIC_PER_THREAD;
}

bool agent_plugin_is_postponed(const struct agent_plugin *plugin)
{
    return plugin->driver.plugin.info.sync == SCOREP_METRIC_ASYNC;
}

bool agent_plugin_holds(const void *address)
{
    Dl_info place;
    void *library;
    if (!dladdr1(address, &place, &library, RTLD_DL_LINKMAP))
        return false;
    array_for_each (plugin, &agent_plugins)
        if (plugin->library == library)
            return true;
    return false;
}

/*
 * A program that links or preloads a plugin means it to see its data, so that instance is driven.
 * One that Score-P has loaded is not in the global scope.
 */
static bool adopt_programs_instance(struct agent_plugin *plugin, const char *name)
{
    char symbol[PLUGIN_NAME_SIZE + 64];
    snprintf(symbol, sizeof symbol, "SCOREP_MetricPlugin_%s_get_info", name);
    if (!lookup_in_program(symbol))
        return false;
    struct plugin *loaded = &plugin->driver.plugin;
    *loaded = (struct plugin){.free = lookup_in_program("free")};
    snprintf(loaded->name, sizeof loaded->name, "%s", name);
    plugin->library = dlopen(NULL, RTLD_NOW);
    plugin->is_the_programs = true;
    return true;
}

/* A tick may have interrupted the program while it holds a lock that such a plugin needs. */
static bool uses_programs_libc(const struct agent_plugin *plugin)
{
    return plugin->is_the_programs || loader_mentions(plugin->library, "mallinfo");
}

void agent_plugin_load(struct agent_plugin *plugin, struct activity *activity)
{
    struct driver *driver = &plugin->driver;
    driver->activity = activity;
    const char *name = field_of(plugin->first_token, PLAN_NAME);
    const char *library = field_of(plugin->first_token, PLAN_LIBRARY);
    int error = 0;
    if (!adopt_programs_instance(plugin, name))
        WATCHED(activity, CALLBACK_CONSTRUCTOR,
                error = plugin_open(&driver->plugin, name, library, &plugin->library));
    if (error)
        plugin->load_failure = strdup(fail_message());
    else if (uses_programs_libc(plugin))
        plugin->at_ticks = false;
}

static int initialize(struct agent_plugin *plugin)
{
    struct driver *driver = &plugin->driver;
    if (plugin->load_failure)
        return fail(ENOENT, "%s", plugin->load_failure);
    int error;
    WATCHED(driver->activity, CALLBACK_GET_INFO,
            error = plugin_read_tables(&driver->plugin, plugin->library));
    if (error || (error = plugin_validate(&driver->plugin)))
        return error;
    if (plugin->is_the_programs)
        driver->plugin.has_extension = false; /* or the driver would free its names */
    plugin->asked_for_agent = driver->plugin.extension.needs_agent;
    return driver_initialize(driver, NULL, NULL);
}

void agent_plugin_refuse(const struct agent_plugin *plugin, const char *reason)
{
    if (agent->plan.may_refuse && !agent_refusal &&
        asprintf(&agent_refusal, "plugin %s: %s", plugin->driver.source, reason) < 0)
        agent_refusal = NULL;
}

void agent_plugin_report_failure(const struct agent_plugin *plugin, struct channel *channel)
{
    channel_problem(channel, METRIHOST_LOSS, plugin->driver.source, "it failed inside %s: %s",
                    program_invocation_short_name, fail_message());
    agent_plugin_refuse(plugin, fail_message());
}

/* As taskset, env and a shell are. */
static bool program_may_be_wrapper(void)
{
    const struct link_map *program = dlopen(NULL, RTLD_NOW);
    return loader_mentions(program, "execv") || loader_mentions(program, "execl") ||
           loader_mentions(program, "posix_spawn");
}

/* A token may name something that only one program has, so the recorder judges an unknown one. */
static void add_token(struct agent_plugin *plugin, size_t token, struct channel *channel)
{
    uint64_t bit = token < PLAN_TRACKED_TOKENS ? UINT64_C(1) << token : 0;
    int error =
        driver_add_token(&plugin->driver, field_of(token, PLAN_TOKEN), field_of(token, PLAN_LABEL));
    bool is_unknown = error == -ENOENT && bit;
    if (!error)
        agent->status->known_tokens |= bit;
    else if (is_unknown && !agent->plan.may_refuse)
        agent->status->unknown_tokens |= bit;
    else if (is_unknown && program_may_be_wrapper())
        agent->status->deferred_tokens |= bit;
    else
        agent_plugin_report_failure(plugin, channel);
}

void agent_plugin_start(struct agent_plugin *plugin, struct channel *channel)
{
    struct driver *driver = &plugin->driver;
    if (initialize(plugin)) {
        agent_plugin_report_failure(plugin, channel);
        return;
    }
    for (size_t i = 0; i < plugin->token_count; i++)
        add_token(plugin, plugin->first_token + i, channel);
    plugin->at_boundaries |= driver->plugin.info.sync == SCOREP_METRIC_STRICTLY_SYNC;
    plugin->is_running = driver->metric_count > 0;
}

void agent_plugin_synchronize(struct agent_plugin *plugin, SCOREP_MetricSynchronizationMode mode)
{
    const struct driver *driver = &plugin->driver;
    bool is_responsible = true;
    for (size_t i = 0; i < driver->metric_count; i++)
        if (plugin_unit_is_energy(driver->metrics[i].properties.unit))
            is_responsible = agent->plan.responsible_pid == link_task_id(getpid());
    if (driver->plugin.info.synchronize)
        WATCHED(driver->activity, CALLBACK_SYNCHRONIZE,
                driver->plugin.info.synchronize(is_responsible, mode));
}

void agent_plugin_drop_shared_energy(struct counters *counters)
{
    if (counters->pid == agent->plan.responsible_pid && counters->tid == counters->pid)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < counters->count; i++)
        if (!plugin_unit_is_energy(counters->items[i].metric->properties.unit))
            counters->items[kept++] = counters->items[i];
    counters->count = kept;
}
