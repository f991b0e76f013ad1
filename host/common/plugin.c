#include "common/plugin.h"

#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/fail.h"
#include "common/macros.h"

#define ASSERT_AT(type, field, offset)                                                             \
    static_assert(offsetof(type, field) == offset, "Score-P's ABI has " #field " at " #offset)

#ifdef __LP64__
static_assert(sizeof(SCOREP_Metric_Plugin_Info) == 832, "Score-P's ABI");
ASSERT_AT(SCOREP_Metric_Plugin_Info, run_per, 4);
ASSERT_AT(SCOREP_Metric_Plugin_Info, sync, 8);
ASSERT_AT(SCOREP_Metric_Plugin_Info, delta_t, 16);
ASSERT_AT(SCOREP_Metric_Plugin_Info, initialize, 24);
ASSERT_AT(SCOREP_Metric_Plugin_Info, finalize, 32);
ASSERT_AT(SCOREP_Metric_Plugin_Info, get_event_info, 40);
ASSERT_AT(SCOREP_Metric_Plugin_Info, add_counter, 48);
ASSERT_AT(SCOREP_Metric_Plugin_Info, get_current_value, 56);
ASSERT_AT(SCOREP_Metric_Plugin_Info, get_optional_value, 64);
ASSERT_AT(SCOREP_Metric_Plugin_Info, set_clock_function, 72);
ASSERT_AT(SCOREP_Metric_Plugin_Info, get_all_values, 80);
ASSERT_AT(SCOREP_Metric_Plugin_Info, synchronize, 88);
ASSERT_AT(SCOREP_Metric_Plugin_Info, reserved, 96);
static_assert(sizeof(SCOREP_Metric_Plugin_MetricProperties) == 48, "Score-P's ABI");
ASSERT_AT(SCOREP_Metric_Plugin_MetricProperties, description, 8);
ASSERT_AT(SCOREP_Metric_Plugin_MetricProperties, mode, 16);
ASSERT_AT(SCOREP_Metric_Plugin_MetricProperties, value_type, 20);
ASSERT_AT(SCOREP_Metric_Plugin_MetricProperties, base, 24);
ASSERT_AT(SCOREP_Metric_Plugin_MetricProperties, exponent, 32);
ASSERT_AT(SCOREP_Metric_Plugin_MetricProperties, unit, 40);
static_assert(sizeof(SCOREP_Metric_Properties) == 56, "Score-P's ABI");
static_assert(sizeof(SCOREP_MetricTimeValuePair) == 16, "Score-P's ABI");
#endif

/* The table is returned by value, and that of version 0 is larger than ours. */
struct roomy_info {
    SCOREP_Metric_Plugin_Info info;
    uint64_t spare[256];
};

enum { SYMBOL_SIZE = PLUGIN_NAME_SIZE + 64 };

/* Score-P links PAPI and libpfm4, so a plugin may call them without linking them itself. */
static void *open_with_papi(const char *library)
{
    if (!dlopen("$ORIGIN/libmetrihost-papi-symbols.so", RTLD_NOW | RTLD_GLOBAL))
        return NULL;
    return dlopen(library, RTLD_NOW | RTLD_LOCAL);
}

int plugin_open(struct plugin *plugin, const char *name, const char *library, void **handle)
{
    *plugin = (struct plugin){.path = library, .free = free};
    if (snprintf(plugin->name, sizeof plugin->name, "%s", name) >= (int)sizeof plugin->name)
        return fail(ENAMETOOLONG, "its name has over %d characters", PLUGIN_NAME_SIZE - 1);
    *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (*handle)
        return 0;
    int error =
        fail(ENOENT,
             "%s; give the path of the built plugin, as ./libNAME.so, and put the folder of "
             "each library that it needs on LD_LIBRARY_PATH",
             dlerror());
    *handle = open_with_papi(library);
    return *handle ? 0 : error;
}

int plugin_read_tables(struct plugin *plugin, void *handle)
{
    /* The optional one first, so that its failure is not left for the program's dlerror. */
    char symbol[SYMBOL_SIZE];
    snprintf(symbol, sizeof symbol, "metrihost_plugin_%s_extension", plugin->name);
    const struct metrihost_extension *(*get_extension)(void) = dlsym(handle, symbol);
    snprintf(symbol, sizeof symbol, "SCOREP_MetricPlugin_%s_get_info", plugin->name);
    void *entry = dlsym(handle, symbol);
    if (!entry)
        return fail(ENOENT,
                    "%s has no function %s; the file of SCOREP_METRIC_PLUGIN_ENTRY(NAME) must be "
                    "called libNAME.so",
                    plugin->path, symbol);
    Dl_info place;
    if (dladdr(entry, &place))
        plugin->path = place.dli_fname;
    plugin->info = ((struct roomy_info(*)(void))entry)().info;
    if (plugin->info.plugin_version == 0)
        plugin->info.synchronize = NULL; /* reserved space, in that version */

    const struct metrihost_extension *extension = get_extension ? get_extension() : NULL;
    if (extension)
        memcpy(&plugin->extension, extension, MIN(extension->size, sizeof plugin->extension));
    plugin->has_extension = extension != NULL;
    plugin->max_period_ns = plugin->extension.max_period_ns ? &extension->max_period_ns : NULL;
    return 0;
}

size_t plugin_missing_callbacks(const struct plugin *plugin,
                                const char *names[PLUGIN_REQUIRED_CALLBACKS])
{
    const SCOREP_Metric_Plugin_Info *info = &plugin->info;
    const struct {
        const char *name;
        bool missing;
    } callbacks[PLUGIN_REQUIRED_CALLBACKS] = {
        {"initialize", !info->initialize},
        {"finalize", !info->finalize},
        {"get_event_info", !info->get_event_info},
        {"add_counter", !info->add_counter},
        {"get_current_value",
         info->sync == SCOREP_METRIC_STRICTLY_SYNC && !info->get_current_value},
        {"get_optional_value", info->sync == SCOREP_METRIC_SYNC && !info->get_optional_value},
        {"get_all_values", plugin_is_async(plugin) && !info->get_all_values},
        {"set_clock_function", plugin_is_async(plugin) && !info->set_clock_function},
    };
    size_t count = 0;
    for (size_t i = 0; i < PLUGIN_REQUIRED_CALLBACKS; i++)
        if (callbacks[i].missing)
            names[count++] = callbacks[i].name;
    return count;
}

int plugin_validate(const struct plugin *plugin)
{
    const SCOREP_Metric_Plugin_Info *info = &plugin->info;
    if ((unsigned)info->run_per >= SCOREP_METRIC_PER_MAX)
        return fail(EINVAL, "its run_per is %u; set it to a SCOREP_MetricPer", info->run_per);
    if ((unsigned)info->sync >= SCOREP_METRIC_SYNC_TYPE_MAX)
        return fail(EINVAL, "its sync is %u; set it to a SCOREP_MetricSynchronicity", info->sync);
    if (info->sync == SCOREP_METRIC_STRICTLY_SYNC && info->run_per != SCOREP_METRIC_PER_THREAD)
        return fail(EINVAL, "it is STRICTLY_SYNC but not PER_THREAD; make it SYNC");
    const char *missing[PLUGIN_REQUIRED_CALLBACKS];
    if (plugin_missing_callbacks(plugin, missing))
        return fail(EINVAL, "its %s is NULL; a plugin of its kind must set it", missing[0]);
    return 0;
}

int plugin_check_name(const char *name)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t length = strlen(name);
    if (!length || !strchr(letters, *name))
        return fail(EINVAL, "the name '%s' does not begin with a letter", name);
    for (const char *c = name; *c; c++)
        if (!strchr(letters, *c) && !strchr("0123456789_", *c))
            return fail(EINVAL, "the name '%s' holds more than letters, digits and _", name);
    if (name[length - 1] == '_')
        return fail(EINVAL, "the name '%s' ends in _", name);
    if (length > PLUGIN_LONGEST_NAME)
        return fail(EINVAL, "the name '%s' has over %d characters", name, PLUGIN_LONGEST_NAME);
    return 0;
}

bool plugin_name_is_taken(const char *name)
{
    static const char *const taken[] = {"papi", "perf", "rusage", "plugins"};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (strcasecmp(name, taken[i]) == 0)
            return true;
    return false;
}

int plugin_load(struct plugin *plugin, const char *name, const char *library)
{
    void *handle = NULL;
    int error = plugin_open(plugin, name, library, &handle);
    if (!error)
        error = plugin_read_tables(plugin, handle);
    return error ? error : plugin_validate(plugin);
}

size_t plugin_find_bad_fields(const SCOREP_Metric_Plugin_MetricProperties *metric,
                              struct bad_field bad[PROPERTY_FIELD_COUNT])
{
    enum { LARGEST_EXPONENT = 300 };
    const struct {
        const char *name;
        int64_t value, least, most;
    } fields[PROPERTY_FIELD_COUNT] = {
        {"mode", metric->mode, 0, SCOREP_INVALID_METRIC_MODE - 1},
        {"value_type", metric->value_type, 0, SCOREP_INVALID_METRIC_VALUE_TYPE - 1},
        {"base", metric->base, 0, SCOREP_INVALID_METRIC_BASE - 1},
        {"exponent", metric->exponent, -LARGEST_EXPONENT, LARGEST_EXPONENT},
    };
    size_t count = 0;
    for (size_t i = 0; i < PROPERTY_FIELD_COUNT; i++)
        if (fields[i].value < fields[i].least || fields[i].value > fields[i].most)
            bad[count++] = (struct bad_field){fields[i].name, fields[i].value};
    return count;
}

bool plugin_is_async(const struct plugin *plugin)
{
    return plugin->info.sync == SCOREP_METRIC_ASYNC_EVENT ||
           plugin->info.sync == SCOREP_METRIC_ASYNC;
}

bool plugin_measures_caller(const struct plugin *plugin)
{
    return plugin->info.run_per <= SCOREP_METRIC_PER_PROCESS &&
           !(plugin->extension.flags & METRIHOST_PLUGIN_FOLLOWS_TARGET);
}

uint64_t plugin_period(const struct plugin *plugin, uint64_t interval_ns)
{
    uint64_t period = MAX(interval_ns, plugin->extension.min_period_ns);
    return plugin->max_period_ns ? MIN(period, *plugin->max_period_ns) : period;
}

bool plugin_unit_is_energy(const char *unit)
{
    static const char *const units[] = {"J",  "kJ", "mJ",  "uJ",    "\u00b5J", "nJ",
                                        "Ws", "Wh", "kWh", "Joule", "Joules",  "W",
                                        "kW", "mW", "uW",  "Watt",  "Watts"};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasecmp(unit, units[i]) == 0)
            return true;
    return false;
}
