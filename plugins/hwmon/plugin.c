/* The machine's sensors, and the clock frequency of its CPUs. See metrihost-hwmon(7). */
#include <string.h>

#include "plugin.h"

static bool sought, has_sought_battery;

/* Every default run asks for `energy`, and must not pay for a scan of all chips. */
static bool may_be_ours(const char *token)
{
    if (strcmp(token, ENERGY_TOKEN) != 0)
        return hwmon_is_kind(token) || strpbrk(token, "/*?");
    return hwmon_stands_for_cpus() || machine_has_energy_chips();
}

static void discover(const char *token)
{
    bool means_energy = strcmp(token, ENERGY_TOKEN) == 0 || strcmp(token, "battery") == 0;
    if (!has_sought_battery && (means_energy || may_be_ours(token))) {
        has_sought_battery = true;
        hwmon_add_battery();
    }
    if (sought || !may_be_ours(token))
        return;
    sought = true;
    if (machine_cpu_counters() == CPU_COUNTERS_CRAY)
        hwmon_add_cray();
    hwmon_add_chips();
    hwmon_add_frequencies();
}

static void explain_absence(const char *token)
{
    if (strcmp(token, "frequency") == 0)
        metrihost_fail("the kernel shows no CPU frequency, as in most virtual machines; on real "
                       "hardware, load a cpufreq driver");
    else if (hwmon_is_kind(token) || strcmp(token, "*") == 0)
        metrihost_fail("no such sensor in " HWMON_FOLDER "; on real hardware, `sudo "
                       "sensors-detect` finds the drivers to load");
}

static int32_t initialize(void)
{
    static const struct provider provider = {.name = "metrihost_hwmon",
                                             .discover = discover,
                                             .explain_absence = explain_absence,
                                             .usual_tokens = {"temperature", "fan", "frequency"},
                                             .has_slow_devices = true};
    sought = has_sought_battery = false;
    return async_initialize(&provider);
}

SCOREP_METRIC_PLUGIN_ENTRY(metrihost_hwmon)
{
    return async_info(initialize);
}

METRIHOST_EXTENSION_ENTRY(metrihost_hwmon)
{
    return &sensors_extension;
}
