#include "plugin.h"

#include <dlfcn.h>

#define LIBRARY "libnvidia-ml.so.1"

struct nvml_calls nvml;
static bool started;

/* Stands in for a query that this version of the library lacks. */
static int not_supported(void)
{
    return NVML_NOT_SUPPORTED;
}

static void *query(void *library, const char *name)
{
    void *function = dlsym(library, name);
    return function ? function : (void *)not_supported;
}

static void bind_calls(void *library)
{
    nvml = (struct nvml_calls){
        .init = query(library, "nvmlInit_v2"),
        .shutdown = query(library, "nvmlShutdown"),
        .error_string = dlsym(library, "nvmlErrorString"),
        .count = query(library, "nvmlDeviceGetCount_v2"),
        .handle = query(library, "nvmlDeviceGetHandleByIndex_v2"),
        .handle_by_uuid = query(library, "nvmlDeviceGetHandleByUUID"),
        .mig_parent = query(library, "nvmlDeviceGetDeviceHandleFromMigDeviceHandle"),
        .name = query(library, "nvmlDeviceGetName"),
        .uuid = query(library, "nvmlDeviceGetUUID"),
        .energy = query(library, "nvmlDeviceGetTotalEnergyConsumption"),
        .power = query(library, "nvmlDeviceGetPowerUsage"),
        .samples = query(library, "nvmlDeviceGetSamples"),
        .utilization = query(library, "nvmlDeviceGetUtilizationRates"),
        .memory = query(library, "nvmlDeviceGetMemoryInfo"),
        .clock = query(library, "nvmlDeviceGetClockInfo"),
        .temperature = query(library, "nvmlDeviceGetTemperature"),
    };
}

const char *library_error(int status)
{
    return nvml.error_string ? nvml.error_string(status) : "NVML failed";
}

int library_open(unsigned *gpus, bool *absent)
{
    *absent = true;
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library)
        return metrihost_fail(LIBRARY " was not found; it comes with NVIDIA's driver");
    bind_calls(library);

    int status = nvml.init();
    started = status == NVML_SUCCESS;
    if (started)
        status = nvml.count(gpus);
    if (status == NVML_SUCCESS)
        return *gpus ? 0 : metrihost_fail("NVIDIA's driver shows no GPU to this process");
    *absent = status == NVML_DRIVER_NOT_LOADED || status == NVML_NO_GPU;
    return metrihost_fail("NVML does not start: %s; see whether `nvidia-smi` works",
                          library_error(status));
}

/* The library stays loaded: threads of its own may outlive the shutdown. */
void library_close(void)
{
    if (started)
        nvml.shutdown();
    started = false;
}
