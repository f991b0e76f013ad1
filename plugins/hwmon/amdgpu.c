/* AMD's GPUs give power, which is integrated. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plugin.h"

#define KFD_NODES "/sys/class/kfd/kfd/topology/nodes"

static int read_unless_asleep(struct sensor *sensor, int64_t *reading)
{
    if (!gpu_chip_is_asleep(sensor))
        return attribute_read(sensor, reading);
    *reading = 0;
    return 0;
}

static uint64_t property(const char *properties, const char *key)
{
    char needle[32];
    snprintf(needle, sizeof needle, "\n%s ", key);
    const char *line = strstr(properties, needle);
    return line ? strtoull(line + strlen(needle), NULL, 10) : 0;
}

/* The partitions of a GPU have render nodes of their own, but share its PCI slot. */
static bool is_device_of(const char *properties, const struct gpu_chip *gpu)
{
    char path[PATH_MAX], device[PATH_MAX], slot[32];
    snprintf(path, sizeof path, "%s/device/drm/renderD%" PRIu64, gpu->folder,
             property(properties, "drm_render_minor"));
    if (access(path, F_OK) == 0)
        return true;
    unsigned location = property(properties, "location_id");
    snprintf(slot, sizeof slot, "%04x:%02x:%02x.", (unsigned)property(properties, "domain"),
             location >> 8 & 0xff, location >> 3 & 0x1f);
    snprintf(path, sizeof path, "%s/device", gpu->folder);
    return realpath(path, device) && strncmp(basename(device), slot, strlen(slot)) == 0;
}

static void add_to_list(struct gpu_list *list, unsigned key, uint64_t unique_id)
{
    if (list->count == MOST_GPUS)
        return;
    struct listed_gpu *gpu = &list->items[list->count++];
    gpu->key = key;
    snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-%016" PRIx64, unique_id);
}

/*
 * ROCm numbers the GPUs as KFD's topology does, where those outside our device cgroup cannot be
 * read. False if there is no topology.
 */
static bool list_by_topology(struct gpu_list *list, const struct gpu_chip *gpus, size_t count)
{
    for (unsigned node = 0;; node++) {
        char folder[sizeof KFD_NODES + 12], properties[4096] = "\n";
        snprintf(folder, sizeof folder, KFD_NODES "/%u", node);
        if (access(folder, F_OK) != 0)
            return node > 0;
        if (metrihost_read_text(properties + 1, sizeof properties - 1, "%s/properties", folder) ||
            !property(properties, "simd_count"))
            continue;
        unsigned key = 0;
        while (key < count && !is_device_of(properties, &gpus[key]))
            key++;
        add_to_list(list, key, property(properties, "unique_id"));
    }
}

static void find_usable(struct gpu_list *list, const struct gpu_chip *gpus, size_t count)
{
    char text[VARIABLE_SIZE];
    if (!list_by_topology(list, gpus, count)) {
        for (unsigned key = 0; key < count; key++) {
            if (metrihost_read_text(text, sizeof text, "%s/device/unique_id", gpus[key].folder))
                text[0] = '\0';
            add_to_list(list, key, strtoull(text, NULL, 16));
        }
    }
    bool is_narrowed = visible_variable("ROCR_VISIBLE_DEVICES", text);
    if (is_narrowed)
        visible_filter(list, text, NULL);
    /*
     * HIP chooses among those that are left, and takes an empty text for none set. It obeys CUDA's
     * variable too, but Slurm sets that beside ROCr's, to name the same GPUs.
     */
    if ((visible_variable("HIP_VISIBLE_DEVICES", text) && text[0]) ||
        (!is_narrowed && visible_variable("CUDA_VISIBLE_DEVICES", text) && text[0]))
        visible_filter(list, text, NULL);
}

/* An MI250 is two GPUs, and the first has the power of both. */
static bool is_second_die(const struct gpu_chip *gpu)
{
    return file_matches(gpu->folder, "device/device", "0x740[8c]") &&
           (!gpu->energy || !sensor_probe(gpu->energy));
}

static struct sensor *add_missing_sensor(const struct gpu_chip *gpu)
{
    static const struct sensor_quantity ENERGY =
        ENERGY_QUANTITY("joules", "Energy of a GPU", SHAPE_INTEGRAL, 0);
    struct sensor *sensor =
        catalog_add(attribute_sensor_new(&ENERGY, gpu->name, gpu->folder, NULL));
    if (sensor)
        sensor_refuse(sensor, "amdgpu shows no power for this GPU");
    return sensor;
}

void amdgpus_settle(struct gpu_chip *gpus, size_t count)
{
    struct gpu_list usable = {0};
    find_usable(&usable, gpus, count);
    enum cpu_counters cpu_counters = machine_cpu_counters();
    bool has_usable_die = false;
    for (size_t i = count; i-- > 0;) {
        struct gpu_chip *gpu = &gpus[i];
        if (gpu->energy)
            gpu->energy->access.read = read_unless_asleep;
        has_usable_die |= visible_has(&usable, i);
        if (i > 0 && is_second_die(gpu))
            continue;
        bool is_apu = amdgpu_is_apu(gpu->folder);
        bool in_total = is_apu ? cpu_counters == CPU_COUNTERS_APU
                               : has_usable_die && !cpu_counters_hold_gpus(cpu_counters);
        has_usable_die = false;
        if (!gpu->energy && in_total)
            gpu->energy = add_missing_sensor(gpu);
        if (gpu->energy && (in_total || !is_apu))
            gpu_chip_set_role(gpu, in_total);
    }
}
