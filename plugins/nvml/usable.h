#ifndef NVML_USABLE_H
#define NVML_USABLE_H

#include "../meter/visible.h"

/* Those of NVML's `count` GPUs that CUDA shows to the target. A key is NVML's index. */
void usable_gpus_find(struct gpu_list *list, unsigned count);

#endif
