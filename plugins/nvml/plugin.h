/* The parts of the nvml plugin. */
#pragma once

#include "../sensors/sensors.h"

/* The few calls of NVIDIA's management library that we use, bound at run time. */
enum { NVML_SUCCESS = 0, NVML_NOT_SUPPORTED = 3, NVML_NOT_FOUND = 6 };
enum { NVML_DRIVER_NOT_LOADED = 9, NVML_NO_GPU = 28 };
enum { NVML_CLOCK_SM = 1, NVML_CLOCK_MEMORY = 2 };
enum { NVML_TEMPERATURE_GPU = 0, NVML_TOTAL_POWER_SAMPLES = 0 };

typedef struct nvml_device *nvml_device;

struct nvml_utilization {
    unsigned gpu, memory;
};

struct nvml_memory {
    unsigned long long total, free, used;
};

struct nvml_sample {
    unsigned long long realtime_us;
    union {
        unsigned milliwatts;
        double widest;
    };
};

/* Each but error_string, which may be NULL, returns an NVML status. */
extern struct nvml_calls {
    int (*init)(void);
    int (*shutdown)(void);
    const char *(*error_string)(int status);
    int (*count)(unsigned *count);
    int (*handle)(unsigned index, nvml_device *device);
    int (*handle_by_uuid)(const char *uuid, nvml_device *device);
    int (*mig_parent)(nvml_device instance, nvml_device *device);
    int (*name)(nvml_device device, char *name, unsigned size);
    int (*uuid)(nvml_device device, char *uuid, unsigned size);
    int (*energy)(nvml_device device, unsigned long long *millijoules);
    int (*power)(nvml_device device, unsigned *milliwatts);
    int (*samples)(nvml_device device, int type, unsigned long long after_us, int *value_type,
                   unsigned *count, struct nvml_sample *samples);
    int (*utilization)(nvml_device device, struct nvml_utilization *percent);
    int (*memory)(nvml_device device, struct nvml_memory *bytes);
    int (*clock)(nvml_device device, int clock, unsigned *megahertz);
    int (*temperature)(nvml_device device, int sensor, unsigned *celsius);
} nvml;

/*
 * Loads and starts it, and counts the GPUs. Returns 0, or -1 through metrihost_fail; then `*absent`
 * says whether the machine simply has no NVIDIA GPU in use.
 */
int library_open(unsigned *gpus, bool *absent);
void library_close(void);
const char *library_error(int status);

/* The sensors of each GPU. */
void gpus_add(unsigned count);

/* True for "power", "utilization" and the like. */
bool gpus_is_kind(const char *token);

/* Those of NVML's `count` GPUs that CUDA shows to the target. A key is NVML's index. */
void usable_gpus_find(struct gpu_list *list, unsigned count);
