#include "support.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool add_range(struct cpus *cpus, const char *range)
{
    char *end;
    unsigned long first = strtoul(range, &end, 10);
    unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
    if (!isdigit((unsigned char)range[0]) || *end || last >= MAX_CPUS)
        return false;
    for (unsigned long cpu = first; cpu <= last; cpu++)
        CPU_SET_S(cpu, sizeof cpus->bits, cpus->bits);
    if ((int)last >= cpus->end)
        cpus->end = (int)last + 1;
    return true;
}

bool cpus_read(struct cpus *cpus, const char *folder, const char *file)
{
    char text[4096], *rest;
    memset(cpus, 0, sizeof *cpus);
    if (metrihost_read_text(text, sizeof text, "%s/%s", folder, file))
        return false;
    for (char *range = strtok_r(text, ",", &rest); range; range = strtok_r(NULL, ",", &rest))
        if (!add_range(cpus, range))
            return false;
    return true;
}

int cpus_online(struct cpus *cpus)
{
    if (!cpus_read(cpus, "/sys/devices/system/cpu", "online"))
        return metrihost_fail("cannot read /sys/devices/system/cpu/online: mount sysfs on /sys");
    return 0;
}

bool cpus_has(const struct cpus *cpus, int cpu)
{
    return CPU_ISSET_S(cpu, sizeof cpus->bits, cpus->bits);
}

size_t cpus_count(const struct cpus *cpus)
{
    return CPU_COUNT_S(sizeof cpus->bits, cpus->bits);
}

int cpus_next(const struct cpus *cpus, int from)
{
    for (int cpu = from; cpu < cpus->end; cpu++)
        if (cpus_has(cpus, cpu))
            return cpu;
    return -1;
}
