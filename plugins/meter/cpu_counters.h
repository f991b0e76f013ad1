/* What stands for the CPUs in the total. The three plugins must agree on it. */
#ifndef METER_CPU_COUNTERS_H
#define METER_CPU_COUNTERS_H

#include <stdbool.h>

#define POWERCAP_FOLDER "/sys/class/powercap"
#define PMU_FOLDER "/sys/bus/event_source/devices"
#define HWMON_FOLDER "/sys/class/hwmon"

/* The first that the machine has, readable or not. */
enum cpu_counters {
    CPU_COUNTERS_RAPL,
    CPU_COUNTERS_SOCKET_SENSORS, /* amd_energy, or Grace's power meters */
    CPU_COUNTERS_APU,            /* amdgpu's power of the whole package */
    CPU_COUNTERS_POWER_METER,    /* ACPI's, of the whole machine, GPUs and all */
    CPU_COUNTERS_NONE,
};

enum cpu_counters machine_cpu_counters(void);
bool machine_has_gpu_chips(void);
/* Whether an amdgpu chip's power is that of a package which also holds the CPU. */
bool amdgpu_is_apu(const char *chip_folder);

#endif
