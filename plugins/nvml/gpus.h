/* The channels of each GPU. */
#ifndef NVML_GPUS_H
#define NVML_GPUS_H

#include <stdbool.h>

void gpus_add(unsigned count);

/* True for "power", "utilization" and the like. */
bool gpus_is_kind(const char *token);

#endif
