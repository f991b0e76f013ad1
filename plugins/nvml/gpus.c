#include "gpus.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <metrihost/helpers.h>

#include "../meter/catalog.h"

enum { MOST_GPU_WATTS = 5000, TEXT_SIZE = 96 };

enum gauge {
    ENERGY,
    POWER,
    UTILIZATION,
    MEMORY_UTILIZATION,
    MEMORY,
    SM_CLOCK,
    MEMORY_CLOCK,
    TEMPERATURE,
    GAUGES
};

static const struct quantity QUANTITIES[GAUGES] = {
    [ENERGY] = ENERGY_QUANTITY("gpu", "Energy of a whole GPU, whoever uses it", SHAPE_COUNTER,
                               100 * MILLISECOND_NS),
    [POWER] = {"power", "Power of a GPU and its memory", "W", -6},
    [UTILIZATION] = {"utilization", "Share of the time in which a kernel ran", "%"},
    [MEMORY_UTILIZATION] = {"memory-utilization", "Share of the time in which memory was busy",
                            "%"},
    [MEMORY] = {"memory", "GPU memory in use or reserved by the driver", "B"},
    [SM_CLOCK] = {"sm-clock", "Clock frequency of the multiprocessors", "Hz", 6},
    [MEMORY_CLOCK] = {"memory-clock", "Clock frequency of GPU memory", "Hz", 6},
    [TEMPERATURE] = {"temperature", "Temperature of the GPU's die", "degC"},
};
static const struct quantity INTEGRAL = ENERGY_QUANTITY(
    "gpu", "Energy of a whole GPU, integrated from power readings", SHAPE_INTEGRAL, 0);

struct gpu_channel {
    struct channel channel;
    enum gauge gauge;
    nvml_device device;
    int handle_status;
    bool sampled;
};

bool gpus_is_kind(const char *token)
{
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        if (strcmp(token, QUANTITIES[gauge].kind) == 0)
            return true;
    return false;
}

/* Returns an NVML status. */
static int query(const struct gpu_channel *gpu, int64_t *reading)
{
    unsigned number = 0;
    unsigned long long millijoules = 0;
    struct nvml_utilization percent = {0};
    struct nvml_memory bytes = {0};
    int status;
    switch (gpu->gauge) {
    case ENERGY:
        status = nvml.energy(gpu->device, &millijoules);
        *reading = millijoules * 1000;
        return status;
    case POWER:
        status = nvml.power(gpu->device, &number);
        *reading = number * INT64_C(1000);
        return status;
    case UTILIZATION:
    case MEMORY_UTILIZATION:
        status = nvml.utilization(gpu->device, &percent);
        *reading = gpu->gauge == UTILIZATION ? percent.gpu : percent.memory;
        return status;
    case MEMORY:
        status = nvml.memory(gpu->device, &bytes);
        *reading = bytes.used;
        return status;
    case SM_CLOCK:
    case MEMORY_CLOCK:
        status = nvml.clock(gpu->device, gpu->gauge == SM_CLOCK ? NVML_CLOCK_SM : NVML_CLOCK_MEMORY,
                            &number);
        *reading = number;
        return status;
    default:
        status = nvml.temperature(gpu->device, NVML_TEMPERATURE_GPU, &number);
        *reading = number;
        return status;
    }
}

static int gpu_read(struct channel *channel, int64_t *reading)
{
    return query((struct gpu_channel *)channel, reading) == NVML_SUCCESS ? 0 : -EIO;
}

static bool has_power_samples(nvml_device device)
{
    int value_type;
    unsigned count = 0;
    return nvml.samples(device, NVML_TOTAL_POWER_SAMPLES, 0, &value_type, &count, NULL) ==
               NVML_SUCCESS &&
           count > 0;
}

static int gpu_open(struct channel *channel)
{
    struct gpu_channel *gpu = (struct gpu_channel *)channel;
    int64_t reading;
    int status = gpu->handle_status ? gpu->handle_status : query(gpu, &reading);
    /* GPUs before Volta have no energy counter. */
    if (gpu->gauge == ENERGY && status == NVML_NOT_SUPPORTED && !gpu->handle_status) {
        gpu->gauge = POWER;
        channel->quantity = &INTEGRAL;
        status = query(gpu, &reading);
    }
    if (status != NVML_SUCCESS)
        return metrihost_fail("NVML cannot read %s: %s; see what `nvidia-smi -q` shows",
                              channel->name, library_error(status));
    gpu->sampled = channel->quantity == &QUANTITIES[POWER] && has_power_samples(gpu->device);
    return 0;
}

nvml_device gpus_sampled_device(const struct channel *channel)
{
    const struct gpu_channel *gpu = (const struct gpu_channel *)channel;
    return gpu && gpu->sampled ? gpu->device : NULL;
}

/* CUDA may number the GPUs otherwise; the UUID says which one this is. */
static void record_identity(const char *gpu_name, nvml_device device)
{
    char model[TEXT_SIZE] = "", uuid[TEXT_SIZE] = "", identity[2 * TEXT_SIZE + 2];
    nvml.name(device, model, sizeof model);
    nvml.uuid(device, uuid, sizeof uuid);
    snprintf(identity, sizeof identity, "%s, %s", model, uuid);
    catalog_fact(gpu_name, identity);
}

static void add_gpu(unsigned index)
{
    static const struct access access = {gpu_open, gpu_read};
    nvml_device device = NULL;
    int handle_status = nvml.handle(index, &device);
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "gpu%u%s%s", index, gauge == ENERGY ? "" : "/",
                 gauge == ENERGY ? "" : QUANTITIES[gauge].kind);
        struct gpu_channel *gpu =
            (struct gpu_channel *)channel_new(sizeof *gpu, &access, &QUANTITIES[gauge], name);
        catalog_add((struct channel *)gpu);
        if (!gpu)
            return;
        gpu->gauge = gauge;
        gpu->device = device;
        gpu->handle_status = handle_status;
        if (gauge != ENERGY)
            continue;
        snprintf(gpu->channel.alias, NAME_SIZE, "gpu%u/energy", index);
        gpu->channel.share = SHARE_IN_TOTAL;
        gpu->channel.counter.range_uj = RANGE_ENDLESS;
        gpu->channel.counter.most_watts = MOST_GPU_WATTS;
        if (handle_status == NVML_SUCCESS)
            record_identity(name, device);
    }
}

void gpus_add(unsigned count)
{
    for (unsigned index = 0; index < count; index++)
        add_gpu(index);
}
