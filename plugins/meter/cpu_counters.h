/* Which plugin speaks for the CPUs in the total: rapl where there is RAPL, or else hwmon. */
#ifndef METER_CPU_COUNTERS_H
#define METER_CPU_COUNTERS_H

#include <stdbool.h>

#define POWERCAP_FOLDER "/sys/class/powercap"
#define PMU_FOLDER "/sys/bus/event_source/devices"
#define HWMON_FOLDER "/sys/class/hwmon"

/* Readable or not. */
bool machine_has_rapl(void);
/* True if there is an amd_energy chip, or a power meter like Grace's. */
bool machine_has_socket_sensors(void);

#endif
