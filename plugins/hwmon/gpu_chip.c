#include "plugin.h"

#include <stdio.h>
#include <string.h>

/* A reading may be a message to the GPU's firmware, and a default run takes them. */
static const uint64_t PERIOD_NS = 50 * MILLISECOND_NS;

void gpu_chip_set_role(const struct gpu_chip *gpu, bool in_total)
{
    struct sensor *energy = gpu->energy;
    energy->role = in_total ? ROLE_IN_TOTAL : ROLE_APART;
    energy->may_rest = true;
    energy->least_period_ns = PERIOD_NS;
    energy->counter.most_watts = MOST_GPU_WATTS;
    /* sysfs is the same for all the ranks of a node. */
    snprintf(energy->identity, sizeof energy->identity, "%s", gpu->name);
}

bool gpu_chip_is_asleep(const struct sensor *sensor)
{
    const char *path = attribute_path(sensor);
    char status[16] = "";
    metrihost_read_text(status, sizeof status, "%.*s/device/power/runtime_status",
                        (int)(strrchr(path, '/') - path), path);
    return strcmp(status, "suspended") == 0;
}
