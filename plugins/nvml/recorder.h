/* Reads the GPUs on a thread of its own, and keeps the samples until the host asks for them. */
#ifndef NVML_RECORDER_H
#define NVML_RECORDER_H

#include <scorep/SCOREP_MetricPlugins.h>

/* Each takes exact readings before it returns. `interval_ns` may be 0. */
void recorder_begin(uint64_t (*host_clock)(void), uint64_t interval_ns);
void recorder_end(void);

/* The contract's get_all_values; it never waits for NVML. */
uint64_t recorder_take(int32_t id, SCOREP_MetricTimeValuePair **samples);

void recorder_free(void);

#endif
