/* The parts of the hwmon plugin. */
#pragma once

#include "../sensors/sensors.h"

/* Each adds sensors to the catalog. */
void hwmon_add_chips(void);
void hwmon_add_frequencies(void);
void hwmon_add_cray(void);
void hwmon_add_battery(void);
/* Those of one ina3221 chip. */
void hwmon_add_jetson_rails(const char *folder, unsigned device);

/* Values of `device`. The chips count from 0. */
enum { CRAY_DEVICE = 1 << 15, BATTERY_DEVICE, FIRST_CPU_DEVICE };

/* True for "temperature", "fan" and the like. */
bool hwmon_is_kind(const char *token);

/* The chips of AMD's and Intel's GPUs, whose energy is a part of the total. */
struct gpu_chip {
    const char *folder;
    const char *name;
    struct sensor *energy; /* its first sensor of energy, or NULL */
};

/* Each gives a vendor's GPUs their roles in the total. They come in the order of their devices. */
void amdgpus_settle(struct gpu_chip *gpus, size_t count);
void intel_gpus_settle(struct gpu_chip *gpus, size_t count);

/* Makes `energy` a domain that a run shows, in the total or apart. */
void gpu_chip_set_role(const struct gpu_chip *gpu, bool in_total);
/* Whether the kernel has powered its GPU off. A read would wake it, or be refused. */
bool gpu_chip_is_asleep(const struct sensor *sensor);
