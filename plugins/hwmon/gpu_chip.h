/* The chips of AMD's and Intel's GPUs, whose energy is a part of the total. */
#ifndef HWMON_GPU_CHIP_H
#define HWMON_GPU_CHIP_H

#include "../meter/channel.h"

struct gpu_chip {
    const char *folder;
    const char *name;
    struct channel *energy; /* its first channel of energy, or NULL */
};

/* Each gives a vendor's GPUs their shares. They come in the order of their devices. */
void amdgpus_settle(struct gpu_chip *gpus, size_t count);
void intel_gpus_settle(struct gpu_chip *gpus, size_t count);

/* Makes `energy` a domain that a run shows, in the total or apart. */
void gpu_chip_share(const struct gpu_chip *gpu, bool in_total);
/* Whether the kernel has powered its GPU off. A read would wake it, or be refused. */
bool gpu_chip_is_asleep(const struct channel *channel);

#endif
