#include "cpu_counters.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

#include <metrihost/helpers.h>

/* With a `prefix`, a file must also begin with that. */
static bool any_file(const char *pattern, const char *prefix)
{
    glob_t paths;
    if (glob(pattern, GLOB_NOSORT | GLOB_BRACE, NULL, &paths) != 0)
        return false;
    bool found = !prefix;
    for (size_t i = 0; !found && i < paths.gl_pathc; i++) {
        char text[32];
        found = metrihost_read_text(text, sizeof text, "%s", paths.gl_pathv[i]) == 0 &&
                strncmp(text, prefix, strlen(prefix)) == 0;
    }
    globfree(&paths);
    return found;
}

bool machine_has_rapl(void)
{
    return access(PMU_FOLDER "/power/events/energy-pkg", F_OK) == 0 ||
           any_file(POWERCAP_FOLDER "/intel-rapl*:*", NULL);
}

bool machine_has_socket_sensors(void)
{
    return any_file(HWMON_FOLDER "/*/name", "amd_energy") ||
           any_file(HWMON_FOLDER "/*/{,device/}power1_oem_info", "Grace Power Socket");
}
