#include "sensors.h"

#include <string.h>
#include <unistd.h>

/* The driver shows the northbridge's voltage, in1, for every APU but the MI300A. */
bool amdgpu_is_apu(const char *chip_folder)
{
    return file_matches(chip_folder, "in1_label", "vddnb*") ||
           file_matches(chip_folder, "device/device", "0x74a0*");
}

struct chip_counts {
    unsigned socket_sensors, gpus, apus, power_meters, jetson_chips;
};

/* By a rail of the Nano and NX modules, of AGX Orin, or of AGX Xavier. */
static bool is_jetson_chip(const char *folder)
{
    return file_matches(folder, "in1_label", "VDD_@(IN|GPU_SOC)*") ||
           file_matches(folder, "in3_label", "SYS5V*");
}

static void count_chip(struct chip_counts *counts, const char *folder)
{
    char name[32] = "";
    if (metrihost_read_text(name, sizeof name, "%s/name", folder))
        metrihost_read_text(name, sizeof name, "%s/device/name", folder);
    if (strcmp(name, "amd_energy") == 0) {
        counts->socket_sensors++;
    } else if (strcmp(name, "amdgpu") == 0) {
        counts->gpus++;
        counts->apus += amdgpu_is_apu(folder);
    } else if (strcmp(name, "i915") == 0 || strcmp(name, "xe") == 0) {
        counts->gpus++;
    } else if (strcmp(name, "ina3221") == 0) {
        counts->jetson_chips += is_jetson_chip(folder);
    } else if (strcmp(name, "power_meter") == 0) {
        counts->power_meters++;
        counts->socket_sensors +=
            file_matches(folder, "power1_oem_info", "Grace Power Socket*") ||
            file_matches(folder, "device/power1_oem_info", "Grace Power Socket*");
    }
}

static struct chip_counts count_chips(void)
{
    struct chip_counts counts = {0};
    glob_t folders = find_paths(HWMON_FOLDER "/hwmon*");
    for (size_t i = 0; i < folders.gl_pathc; i++)
        count_chip(&counts, folders.gl_pathv[i]);
    globfree(&folders);
    return counts;
}

enum cpu_counters machine_cpu_counters(void)
{
    if (access(CRAY_FOLDER "/energy", R_OK) == 0)
        return CPU_COUNTERS_CRAY;
    if (access(PMU_FOLDER "/power/events/energy-pkg", F_OK) == 0 ||
        count_paths(POWERCAP_FOLDER "/intel-rapl*:*") > 0)
        return CPU_COUNTERS_RAPL;
    struct chip_counts counts = count_chips();
    if (counts.jetson_chips)
        return CPU_COUNTERS_JETSON;
    if (counts.socket_sensors)
        return CPU_COUNTERS_SOCKET_SENSORS;
    if (counts.apus)
        return CPU_COUNTERS_APU;
    /* Nothing says what each of several meters covers. */
    return counts.power_meters == 1 ? CPU_COUNTERS_POWER_METER : CPU_COUNTERS_NONE;
}

bool hwmon_stands_for_cpus(void)
{
    enum cpu_counters counters = machine_cpu_counters();
    return counters != CPU_COUNTERS_RAPL && counters != CPU_COUNTERS_NONE;
}

bool cpu_counters_hold_gpus(enum cpu_counters counters)
{
    return counters == CPU_COUNTERS_CRAY || counters == CPU_COUNTERS_JETSON ||
           counters == CPU_COUNTERS_POWER_METER;
}

bool machine_has_energy_chips(void)
{
    struct chip_counts counts = count_chips();
    return counts.gpus > 0 || counts.power_meters == 1;
}
