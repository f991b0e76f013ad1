/* The channels of each GPU. */
#ifndef NVML_GPUS_H
#define NVML_GPUS_H

#include "../meter/channel.h"
#include "library.h"

void gpus_add(unsigned count);

/* True for "power", "utilization" and the like. */
bool gpus_is_kind(const char *token);

/* The GPU of a power channel whose driver keeps samples of it; NULL for any other channel. */
nvml_device gpus_sampled_device(const struct channel *channel);

#endif
