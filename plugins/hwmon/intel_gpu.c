/* i915 and xe have a chip only for a discrete GPU. Its first counter covers the most. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "plugin.h"

/* The drivers state no pace. This is that of NVIDIA's counter, the slowest known of a GPU. */
static const struct sensor_quantity COUNTER = ENERGY_QUANTITY(
    "joules", "Energy of a whole GPU, whoever uses it", SHAPE_COUNTER, 100 * MILLISECOND_NS);

static int read_unless_asleep(struct sensor *sensor, int64_t *reading)
{
    if (!sensor->counter.started || !gpu_chip_is_asleep(sensor))
        return attribute_read(sensor, reading);
    *reading = sensor->counter.reading_uj;
    return 0;
}

/* A device cgroup answers EPERM; a file's own mode, EACCES. */
static bool is_outside_cgroup(const struct gpu_chip *gpu)
{
    char path[PATH_MAX] = "";
    glob_t nodes = find_paths("%s/device/drm/renderD*", gpu->folder);
    if (nodes.gl_pathc)
        snprintf(path, sizeof path, "/dev/dri/%s", basename(nodes.gl_pathv[0]));
    globfree(&nodes);
    return access(path, R_OK) != 0 && errno == EPERM;
}

/* Level Zero numbers each tile, unless its hierarchy is COMPOSITE: then a tile is CARD.TILE. */
static size_t count_numbers(const struct gpu_chip *gpu)
{
    char hierarchy[VARIABLE_SIZE];
    if (visible_variable("ZE_FLAT_DEVICE_HIERARCHY", hierarchy) &&
        strcmp(hierarchy, "COMPOSITE") == 0)
        return 1;
    glob_t tiles = find_paths("%s/device/{tile[0-9]*,drm/card*/gt/gt[0-9]*}", gpu->folder);
    size_t count = MAX(tiles.gl_pathc, 1);
    globfree(&tiles);
    return count;
}

static bool mask_has(const char *mask, size_t first, size_t count)
{
    for (const char *entry = mask; entry; entry = strchr(entry, ',')) {
        entry += *entry == ',';
        char *end;
        if (strtoul(entry, &end, 10) - first < count && end > entry)
            return true;
    }
    return false;
}

void intel_gpus_settle(struct gpu_chip *gpus, size_t count)
{
    char mask[VARIABLE_SIZE];
    bool is_masked = visible_variable("ZE_AFFINITY_MASK", mask) && mask[0];
    bool is_metered = cpu_counters_hold_gpus(machine_cpu_counters());
    size_t first = 0;
    for (const struct gpu_chip *gpu = gpus; gpu < gpus + count; gpu++) {
        size_t numbers = is_outside_cgroup(gpu) ? 0 : count_numbers(gpu);
        bool is_usable = numbers && (!is_masked || mask_has(mask, first, numbers));
        first += numbers;
        if (!gpu->energy || gpu->energy->quantity->shape != SHAPE_COUNTER)
            continue;
        gpu->energy->access.read = read_unless_asleep;
        gpu->energy->quantity = &COUNTER;
        gpu->energy->may_be_dead = true;
        gpu_chip_set_role(gpu, is_usable && !is_metered);
    }
}
