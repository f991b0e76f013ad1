#include "agent/resident.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/fresh_copy.h"
#include "agent/here.h"
#include "agent/next.h"
#include "agent/quiet.h"
#include "base/fail.h"

bool resident_is_per_thread(const struct resident *resident)
{
    return resident->driver.plugin.info.run_per == SCOREP_METRIC_PER_THREAD;
}

bool resident_is_postponed(const struct resident *resident)
{
    return resident->driver.plugin.info.sync == SCOREP_METRIC_ASYNC;
}

static int open_library(struct resident *resident, void **handle)
{
    struct plugin *plugin = &resident->driver.plugin;
    const char *name = resident->fields[PLAN_NAME], *library = resident->fields[PLAN_LIBRARY];
    if (!resident->was_loaded) {
        resident->is_the_programs = dlopen(library, RTLD_LAZY | RTLD_NOLOAD) != NULL;
        resident->was_loaded = true;
        return plugin_open(plugin, name, library, handle);
    }
    struct fresh_copy copy;
    int error = fresh_copy_make(&copy, library);
    if (error)
        return error;
    error = plugin_open(plugin, name, copy.path, handle);
    plugin->path = library;
    close(copy.fd);
    return error;
}

static int load(struct resident *resident)
{
    struct driver *driver = &resident->driver;
    void *handle = NULL;
    int error, program_stdout = quiet_divert_stdout();
    WATCHED(driver->activity, CALLBACK_CONSTRUCTOR, error = open_library(resident, &handle));
    quiet_restore_stdout(program_stdout);
    if (error)
        return error;
    if (!resident->is_the_programs)
        quiet_library(handle);
    WATCHED(driver->activity, CALLBACK_GET_INFO,
            error = plugin_read_tables(&driver->plugin, handle));
    if (error || (error = plugin_validate(&driver->plugin)))
        return error;
    resident->asked_for_agent = driver->plugin.extension.needs_agent;
    /* A copy would be cut off from the program; and whoever asks for the agent knows of forks. */
    resident->survives_fork = resident->is_the_programs || resident->asked_for_agent;
    return 0;
}

void resident_report_failure(const struct resident *resident, struct channel *channel)
{
    const char *source = resident->fields[PLAN_SOURCE];
    channel_problem(channel, METRIHOST_LOSS, source, "it failed inside %s: %s",
                    program_invocation_short_name, fail_message());
    if (plan.may_refuse && !plan.refusal &&
        asprintf(&plan.refusal, "plugin %s: %s", source, fail_message()) < 0)
        plan.refusal = NULL;
}

static void offer_to_regions(struct resident *resident)
{
    const struct driver *driver = &resident->driver;
    if (resident->boundary_metrics || plugin_is_async(&driver->plugin) ||
        !resident_is_per_thread(resident))
        return;
    resident->at_boundaries |= driver->plugin.info.sync == SCOREP_METRIC_STRICTLY_SYNC;
    resident->boundary_metrics = driver->metrics;
    resident->boundary_metric_count = driver->metric_count;
}

void resident_start(struct resident *resident, struct channel *channel, struct activity *activity)
{
    struct driver *driver = &resident->driver;
    driver->activity = activity;
    if (resident->survives_fork)
        return;
    resident->is_running = false;
    *driver = (struct driver){.source = resident->fields[PLAN_SOURCE], .activity = activity};
    if (load(resident) || driver_initialize(driver, NULL, NULL)) {
        resident_report_failure(resident, channel);
        resident->survives_fork = false;
        return;
    }
    for (size_t i = 0; i < resident->token_count; i++) {
        char **fields = resident->fields + i * PLAN_TOKEN_FIELD_COUNT;
        if (driver_add_token(driver, fields[PLAN_TOKEN], fields[PLAN_LABEL]))
            resident_report_failure(resident, channel);
    }
    resident->is_running = driver->metric_count > 0;
    offer_to_regions(resident);
}

static bool belongs_to_plugin(void *function)
{
    Dl_info place;
    if (!dladdr(function, &place))
        return false;
    array_for_each (resident, &plan.residents)
        if (!resident->is_the_programs &&
            strcmp(place.dli_fname, resident->fields[PLAN_LIBRARY]) == 0)
            return true;
    return fresh_copy_is_one(place.dli_fname);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ ABI's name, which no header declares
int __cxa_atexit(void (*function)(void *), void *argument, void *library);

/*
 * As in a worker, a plugin's static objects are never destroyed. That would come before END, or
 * join a thread that a forked child does not have.
 */
STAND_IN(int, __cxa_atexit, void (*function)(void *), void *argument, void *library)
{
    if (here.is_in_agent && belongs_to_plugin(function))
        return 0;
    return NEXT(__cxa_atexit)(function, argument, library);
}
