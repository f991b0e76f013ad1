#include "plugin.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The driver renews most values no faster than this. */
static const uint64_t LEVEL_PERIOD_NS = 100 * MILLISECOND_NS;
/*
 * An energy call takes 4 ms, and the counter moves in steps 100 ms apart: read more often, it would
 * show them as swings in power.
 */
static const uint64_t ENERGY_PERIOD_NS = 500 * MILLISECOND_NS;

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

static const struct sensor_quantity QUANTITIES[GAUGES] = {
    [ENERGY] = ENERGY_QUANTITY("gpu", "Energy of a whole GPU, whoever uses it", SHAPE_COUNTER,
                               100 * MILLISECOND_NS),
    [POWER] = {"power", "Power of a GPU and its memory", "W", -6, .is_power = true},
    [UTILIZATION] = {"utilization", "Share of the time in which a kernel ran", "%", .highest = 100},
    [MEMORY_UTILIZATION] = {"memory-utilization", "Share of the time in which memory was busy", "%",
                            .highest = 100},
    [MEMORY] = {"memory", "GPU memory in use or reserved by the driver", "B",
                .highest = INT64_C(1) << 46},
    [SM_CLOCK] = {"sm-clock", "Clock frequency of the multiprocessors", "Hz", 6, .highest = 50000},
    [MEMORY_CLOCK] = {"memory-clock", "Clock frequency of GPU memory", "Hz", 6, .highest = 50000},
    [TEMPERATURE] = {"temperature", "Temperature of the GPU's die", "degC", .highest = 200},
};
static const struct sensor_quantity INTEGRAL = ENERGY_QUANTITY(
    "gpu", "Energy of a whole GPU, integrated from power readings", SHAPE_INTEGRAL, 0);

struct gpu_sensor {
    struct sensor sensor;
    enum gauge gauge;
    nvml_device device;
    int handle_status;
    atomic_int failure;         /* the status of the last call that failed */
    unsigned long long seen_us; /* the newest of the driver's samples so far */
};

bool gpus_is_kind(const char *token)
{
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        if (strcmp(token, QUANTITIES[gauge].kind) == 0)
            return true;
    return false;
}

/* Returns an NVML status. */
static int query(const struct gpu_sensor *gpu, int64_t *reading)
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

static int gpu_read(struct sensor *sensor, int64_t *reading)
{
    struct gpu_sensor *gpu = (struct gpu_sensor *)sensor;
    int status = query(gpu, reading);
    if (status == NVML_SUCCESS)
        return 0;
    gpu->failure = status;
    return -EIO;
}

static const char *gpu_explain(const struct sensor *sensor)
{
    return library_error(((const struct gpu_sensor *)sensor)->failure);
}

static int by_time(const void *left, const void *right)
{
    const struct nvml_sample *a = left, *b = right;
    return (a->realtime_us > b->realtime_us) - (a->realtime_us < b->realtime_us);
}

static size_t read_power_samples(struct sensor *sensor, struct sensor_reading *readings)
{
    struct gpu_sensor *gpu = (struct gpu_sensor *)sensor;
    struct nvml_sample samples[MOST_HISTORY];
    unsigned count = MOST_HISTORY;
    int value_type;
    int status = nvml.samples(gpu->device, NVML_TOTAL_POWER_SAMPLES, gpu->seen_us, &value_type,
                              &count, samples);
    uint64_t wall_ns = metrihost_clock_ns(CLOCK_REALTIME);
    uint64_t now_ns = monotonic_now();
    if (status != NVML_SUCCESS && status != NVML_NOT_FOUND) {
        gpu->failure = status;
        readings[0] = (struct sensor_reading){.error = -EIO, .when = {now_ns, now_ns}};
        return 1;
    }
    count = status == NVML_SUCCESS ? MIN(count, MOST_HISTORY) : 0;
    qsort(samples, count, sizeof *samples, by_time); /* NVML promises no order */

    size_t taken = 0;
    /* Of the samples from before the run, the newest gives the power at the start. */
    for (unsigned i = gpu->seen_us || !count ? 0 : count - 1; i < count; i++) {
        uint64_t age_ns = wall_ns - MIN(samples[i].realtime_us * 1000, wall_ns);
        uint64_t ns = now_ns - MIN(age_ns, now_ns);
        readings[taken++] = (struct sensor_reading){.value = samples[i].milliwatts * INT64_C(1000),
                                                    .when = {ns, ns}};
        gpu->seen_us = samples[i].realtime_us;
    }
    /* The wall clock may have been set back. */
    gpu->seen_us = MIN(gpu->seen_us, wall_ns / 1000);
    return taken;
}

static bool has_power_samples(nvml_device device)
{
    int value_type;
    unsigned count = 0;
    return nvml.samples(device, NVML_TOTAL_POWER_SAMPLES, 0, &value_type, &count, NULL) ==
               NVML_SUCCESS &&
           count > 0;
}

static int gpu_open(struct sensor *sensor)
{
    struct gpu_sensor *gpu = (struct gpu_sensor *)sensor;
    int64_t reading;
    int status = gpu->handle_status ? gpu->handle_status : query(gpu, &reading);
    /* GPUs before Volta have no energy counter. */
    if (gpu->gauge == ENERGY && status == NVML_NOT_SUPPORTED && !gpu->handle_status) {
        gpu->gauge = POWER;
        sensor->quantity = &INTEGRAL;
        status = query(gpu, &reading);
        char key[NAME_SIZE + sizeof ".integrated"];
        snprintf(key, sizeof key, "%s.integrated", sensor->name);
        catalog_fact(key, "1");
    }
    if (status != NVML_SUCCESS)
        return metrihost_fail("NVML cannot read %s: %s; see what `nvidia-smi -q` shows",
                              sensor->name, library_error(status));
    if (sensor->quantity == &QUANTITIES[POWER] && has_power_samples(gpu->device))
        sensor->access.read_history = read_power_samples;
    return 0;
}

static void add_gpu(unsigned index, enum total_role role)
{
    static const struct sensor_access access = {
        .open = gpu_open, .read = gpu_read, .explain = gpu_explain};
    char model[IDENTITY_SIZE] = "", uuid[IDENTITY_SIZE] = "", fact[2 * IDENTITY_SIZE + 2];
    nvml_device device = NULL;
    int handle_status = nvml.handle(index, &device);
    if (handle_status == NVML_SUCCESS) {
        nvml.name(device, model, sizeof model);
        nvml.uuid(device, uuid, sizeof uuid);
    }
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "gpu%u%s%s", index, gauge == ENERGY ? "" : "/",
                 gauge == ENERGY ? "" : QUANTITIES[gauge].kind);
        struct gpu_sensor *gpu = (struct gpu_sensor *)catalog_add(
            sensor_new(sizeof *gpu, &access, &QUANTITIES[gauge], name));
        if (!gpu)
            return;
        gpu->gauge = gauge;
        gpu->device = device;
        gpu->handle_status = handle_status;
        gpu->sensor.device = index;
        gpu->sensor.least_period_ns = gauge == ENERGY ? ENERGY_PERIOD_NS : LEVEL_PERIOD_NS;
        gpu->sensor.counter.most_watts = MOST_GPU_WATTS;
        memcpy(gpu->sensor.identity, uuid, sizeof uuid);
        if (gauge != ENERGY)
            continue;
        snprintf(gpu->sensor.alias, NAME_SIZE, "gpu%u/energy", index);
        gpu->sensor.role = role;
        gpu->sensor.counter.range_uj = RANGE_ENDLESS;
        snprintf(fact, sizeof fact, "%s, %s", model, uuid);
        if (handle_status == NVML_SUCCESS)
            catalog_fact(name, fact);
    }
}

void gpus_add(unsigned count)
{
    struct gpu_list usable = {0};
    /* A meter of the whole machine has the GPUs in it already. */
    if (!cpu_counters_hold_gpus(machine_cpu_counters()))
        usable_gpus_find(&usable, count);
    for (unsigned index = 0; index < count; index++)
        add_gpu(index, visible_has(&usable, index) ? ROLE_IN_TOTAL : ROLE_APART);
}
