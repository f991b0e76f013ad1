/* The power of AMD's GPUs, as a part of the total. */
#ifndef HWMON_AMDGPU_H
#define HWMON_AMDGPU_H

#include "../meter/channel.h"

struct amdgpu {
    const char *folder;     /* of its chip */
    const char *name;       /* likewise */
    struct channel *energy; /* the integral of power1, or NULL */
};

/* Gives each its share of the total. They come in the order of their devices. */
void amdgpus_settle(struct amdgpu *gpus, size_t count);

#endif
