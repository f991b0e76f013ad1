/* perf's `power` and `power_core` PMUs: one system-wide event on each CPU of their cpumask. */
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "plugin.h"

/* Its unit of 2^-14 J, in the PMU's counts of 2^-32 J. A kernel that takes 2^-16 J shows less. */
enum { SAPPHIRE_RAPIDS_DRAM_STEP = 1 << 18 };

struct power_event {
    uint32_t type;
    uint64_t config;
    double microjoules_per_count;
};

struct cpu {
    int number, package, die;
};

struct pmu_sensor {
    struct sensor sensor;
    struct power_event event;
    int cpu, fd;
    bool is_sapphire_rapids_dram;
};

bool pmu_distrusts_psys;

static int pmu_read(struct sensor *sensor, int64_t *reading)
{
    struct pmu_sensor *pmu = (struct pmu_sensor *)sensor;
    int64_t count;
    ssize_t length = read(pmu->fd, &count, sizeof count);
    if (length != sizeof count)
        return length < 0 ? -errno : -ENODATA;
    if (pmu->is_sapphire_rapids_dram && count % SAPPHIRE_RAPIDS_DRAM_STEP)
        sensor_invalidate(sensor, WRONG_DRAM_UNIT);
    *reading = (long double)count * pmu->event.microjoules_per_count;
    /*
     * The TPMI driver's rapl_event_update subtracts without a mask, so its count falls by a range
     * at each wrap, even below zero. Modulo that range, the fall vanishes.
     */
    int64_t wrap_uj = counter_wrap_uj(&sensor->counter);
    if (wrap_uj)
        *reading = MIN((*reading % wrap_uj + wrap_uj) % wrap_uj, (int64_t)sensor->counter.range_uj);
    else
        *reading = MAX(*reading, 0);
    return 0;
}

/* The kernel offers psys on some CPUs without probing it, even in a virtual machine. */
static bool is_dead_psys(struct sensor *sensor)
{
    if (!pmu_distrusts_psys || strcmp(sensor->name, "psys") != 0)
        return false;
    int64_t reading = 0;
    for (unsigned attempt = 1; !reading && sensor_wait_to_retry(attempt); attempt++)
        pmu_read(sensor, &reading);
    return !reading;
}

static int pmu_open(struct sensor *sensor)
{
    struct pmu_sensor *pmu = (struct pmu_sensor *)sensor;
    struct perf_event_attr attr = {
        .size = sizeof attr, .type = pmu->event.type, .config = pmu->event.config};
    pmu->fd = syscall(SYS_perf_event_open, &attr, -1, pmu->cpu, -1, PERF_FLAG_FD_CLOEXEC);
    int error = pmu->fd < 0 ? -errno : sensor_prove(sensor);
    if (error == -EACCES || error == -EPERM)
        return remedy_fail("/proc/sys/kernel/perf_event_paranoid forbids the power PMU; run "
                           "`sudo sysctl kernel.perf_event_paranoid=0`");
    if (error)
        return metrihost_fail("cannot read %s through the power PMU on CPU %d: %s", sensor->name,
                              pmu->cpu, strerror(-error));
    pmu->is_sapphire_rapids_dram =
        strcmp(sensor->quantity->kind, "dram") == 0 && processor_is_sapphire_rapids();
    return is_dead_psys(sensor) ? metrihost_fail("unavailable: the counter does not move") : 0;
}

static void pmu_close(struct sensor *sensor)
{
    struct pmu_sensor *pmu = (struct pmu_sensor *)sensor;
    if (pmu->fd >= 0)
        close(pmu->fd);
}

static struct sensor *pmu_sensor_new(const struct sensor_quantity *quantity, const char *name,
                                     struct power_event event, int cpu)
{
    static const struct sensor_access access = {
        .open = pmu_open, .read = pmu_read, .close = pmu_close};
    struct pmu_sensor *pmu = (struct pmu_sensor *)sensor_new(sizeof *pmu, &access, quantity, name);
    if (!pmu)
        return NULL;
    pmu->event = event;
    pmu->cpu = cpu;
    pmu->fd = -1;
    return &pmu->sensor;
}

static bool find_event(const char *pmu, const char *name, struct power_event *event)
{
    static const char KEY[] = "event=";
    char code[32], scale[64];
    uint64_t type;
    if (metrihost_read_text(code, sizeof code, PMU_FOLDER "/%s/events/%s", pmu, name) ||
        metrihost_read_text(scale, sizeof scale, PMU_FOLDER "/%s/events/%s.scale", pmu, name) ||
        metrihost_read_u64(&type, PMU_FOLDER "/%s/type", pmu) ||
        strncmp(code, KEY, strlen(KEY)) != 0)
        return false;
    *event = (struct power_event){.type = type,
                                  .config = strtoull(code + strlen(KEY), NULL, 0),
                                  .microjoules_per_count = parse_scale(scale) * 1e6};
    return event->microjoules_per_count > 0;
}

static int topology(int cpu, const char *name, int otherwise)
{
    uint64_t id;
    int error = metrihost_read_u64(&id, "/sys/devices/system/cpu/cpu%d/topology/%s", cpu, name);
    return error ? otherwise : (int)id;
}

/* The CPUs of the PMU's cpumask. The caller frees them. */
static size_t find_cpus(const char *pmu_folder, struct cpu **cpus)
{
    struct cpus mask;
    size_t count = 0;
    *cpus = NULL;
    cpus_read(&mask, pmu_folder, "cpumask");
    for (int number = cpus_next(&mask, 0); number >= 0; number = cpus_next(&mask, number + 1)) {
        int package = topology(number, "physical_package_id", count);
        struct cpu *cpu = APPEND(*cpus, count);
        if (cpu)
            *cpu = (struct cpu){.number = number, .package = package, .die = NO_DIE};
        else
            catalog_add(NULL);
    }
    return count;
}

/* Several CPUs of the mask in one package stand for its dies. */
static void number_dies(struct cpu *cpus, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int earlier = 0, siblings = 0;
        for (size_t j = 0; j < count; j++) {
            siblings += cpus[j].package == cpus[i].package;
            earlier += cpus[j].package == cpus[i].package && j < i;
        }
        if (siblings > 1)
            cpus[i].die = topology(cpus[i].number, "die_id", earlier);
    }
}

void pmu_find_zones(struct zones *zones)
{
    static const char *const EVENTS[] = {
        [PART_PACKAGE] = "energy-pkg", [PART_DRAM] = "energy-ram",  [PART_CORE] = "energy-cores",
        [PART_UNCORE] = "energy-gpu",  [PART_PSYS] = "energy-psys",
    };
    struct cpu *cpus;
    size_t count = find_cpus(PMU_FOLDER "/power", &cpus);
    number_dies(cpus, count);
    for (enum zone_part part = 0; count && part <= PART_PSYS; part++) {
        struct power_event event;
        if (!find_event("power", EVENTS[part], &event))
            continue;
        /* The platform has one counter. */
        for (size_t i = 0; i < (part == PART_PSYS ? 1 : count); i++) {
            const char *name = part == PART_PSYS ? "psys" : "";
            zones_add(zones,
                      (struct zone){.sensor = pmu_sensor_new(NULL, name, event, cpus[i].number),
                                    .part = part,
                                    .package = cpus[i].package,
                                    .die = cpus[i].die});
        }
    }
    free(cpus);
}

void pmu_add_cores(void)
{
    static const struct sensor_quantity CORE =
        ENERGY_QUANTITY("per-core", "Energy of the core that holds this CPU; part of the package",
                        SHAPE_COUNTER, MILLISECOND_NS);
    struct power_event event;
    if (!find_event("power_core", "energy-core", &event))
        return;
    struct cpu *cpus;
    size_t count = find_cpus(PMU_FOLDER "/power_core", &cpus);
    for (size_t i = 0; i < count; i++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "package-%d/core-%d", cpus[i].package, cpus[i].number);
        struct sensor *sensor = catalog_add(pmu_sensor_new(&CORE, name, event, cpus[i].number));
        if (sensor)
            sensor->may_rest = true;
    }
    free(cpus);
}
