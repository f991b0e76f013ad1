/* The machine's sensors, and the clock frequency of its CPUs. See metrihost-hwmon(7). */
#include <string.h>

#include <metrihost/helpers.h>

#include "../meter/cpu_counters.h"
#include "../meter/polled.h"
#include "sensors.h"

static bool sought;

/* Every default run asks for `energy`, and must not pay for a scan of all chips. */
static bool may_be_ours(const char *token)
{
    if (strcmp(token, ENERGY_TOKEN) == 0)
        return machine_has_socket_sensors() && !machine_has_rapl();
    return sensors_is_kind(token) || strpbrk(token, "/*?");
}

static void discover(const char *token)
{
    if (sought || !may_be_ours(token))
        return;
    sought = true;
    sensors_add_chips();
    sensors_add_frequencies();
}

static void explain_absence(const char *token)
{
    if (strcmp(token, "frequency") == 0)
        metrihost_fail("the kernel shows no CPU frequency, as in most virtual machines; on real "
                       "hardware, load a cpufreq driver");
    else if (sensors_is_kind(token) || strcmp(token, "*") == 0)
        metrihost_fail("no such sensor in " HWMON_FOLDER "; on real hardware, `sudo "
                       "sensors-detect` finds the drivers to load");
}

static int32_t initialize(void)
{
    static const char *const usual_tokens[] = {"temperature", "fan", "frequency", NULL};
    static const struct provider provider = {"hwmon", discover, explain_absence, usual_tokens};
    sought = false;
    catalog_initialize(&provider);
    return 0;
}

SCOREP_METRIC_PLUGIN_ENTRY(metrihost_hwmon)
{
    SCOREP_Metric_Plugin_Info info = polled_info();
    info.initialize = initialize;
    return info;
}

METRIHOST_EXTENSION_ENTRY(metrihost_hwmon)
{
    struct metrihost_extension *extension = polled_extension();
    extension->flags = METRIHOST_PLUGIN_SLOW; /* a reading may go through I2C or the firmware */
    return extension;
}
