#include "event.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEVICES "/sys/bus/event_source/devices"

static struct {
    struct pmus loaded, cores;
    bool all_loaded, cores_found;
} known;

static bool add(struct pmus *pmus, const struct pmu *pmu)
{
    const struct pmu **slot = APPEND(pmus->items, pmus->count);
    if (slot)
        *slot = pmu;
    return slot;
}

static struct pmu *load(const char *name)
{
    uint64_t type;
    if (metrihost_read_u64(&type, DEVICES "/%s/type", name))
        return NULL;
    struct pmu *pmu = calloc(1, sizeof *pmu);
    if (!pmu || asprintf(&pmu->folder, DEVICES "/%s", name) < 0) {
        free(pmu);
        return NULL;
    }
    pmu->name = pmu->folder + sizeof DEVICES;
    pmu->type = (uint32_t)type;
    if (cpus_read(&pmu->cpus, pmu->folder, "cpumask"))
        pmu->kind = PMU_UNCORE;
    else if (cpus_read(&pmu->cpus, pmu->folder, "cpus"))
        pmu->kind = PMU_HYBRID; /* until find_cores sees that it is the only one */
    return pmu;
}

static void unload(const struct pmu *pmu)
{
    free(pmu->folder);
    free((struct pmu *)pmu);
}

static const struct pmu *find_or_load(const char *name)
{
    for (size_t i = 0; i < known.loaded.count; i++)
        if (strcmp(known.loaded.items[i]->name, name) == 0)
            return known.loaded.items[i];
    struct pmu *pmu = load(name);
    if (pmu && !add(&known.loaded, pmu)) {
        unload(pmu);
        return NULL;
    }
    return pmu;
}

/* `pattern` begins with the names of the PMUs, and may go on to a file that they must have. */
static void load_each(const char *pattern)
{
    glob_t paths = find_paths(DEVICES "/%s", pattern);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char *name = paths.gl_pathv[i] + sizeof DEVICES;
        find_or_load(strsep(&name, "/"));
    }
    globfree(&paths);
}

static void find_cores(void)
{
    known.cores_found = true;
    const struct pmu *usual = find_or_load("cpu");
    if (usual) {
        add(&known.cores, usual);
    } else {
        load_each("*/cpus");
        for (size_t i = 0; i < known.loaded.count; i++) {
            const struct pmu *pmu = known.loaded.items[i];
            if (pmu->kind == PMU_HYBRID && pmu->cpus.end > 0)
                add(&known.cores, pmu);
        }
    }
    if (known.cores.count == 1)
        ((struct pmu *)known.cores.items[0])->kind = PMU_ANY_CPU;
}

const struct pmus *pmu_cores(void)
{
    if (!known.cores_found)
        find_cores();
    return &known.cores;
}

const struct pmus *pmu_all(void)
{
    if (!known.all_loaded)
        load_each("*");
    known.all_loaded = true;
    pmu_cores();
    return &known.loaded;
}

const struct pmu *pmu_named(const char *name)
{
    const struct pmu *pmu = find_or_load(name);
    if (pmu_is(pmu, PMU_HYBRID))
        pmu_cores();
    return pmu;
}

const struct pmu *pmu_of_type(uint32_t type)
{
    const struct pmus *all = pmu_all();
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i]->type == type)
            return all->items[i];
    return NULL;
}

void pmu_forget_all(void)
{
    for (size_t i = 0; i < known.loaded.count; i++)
        unload(known.loaded.items[i]);
    free(known.loaded.items);
    free(known.cores.items);
    memset(&known, 0, sizeof known);
}

bool pmu_is(const struct pmu *pmu, enum pmu_kind kind)
{
    return (pmu ? pmu->kind : PMU_ANY_CPU) == kind;
}

static bool is_box_of(const char *box, const char *family)
{
    size_t length = strlen(family);
    if (strncmp(box, family, length) != 0)
        return fnmatch(family, box, 0) == 0;
    const char *rest = box + length;
    return !*rest || (*rest == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

bool pmu_answers_to(const struct pmu *pmu, const char *name)
{
    static const char prefix[] = "uncore_";
    if (pmu->kind != PMU_UNCORE)
        return strcmp(pmu->name, name) == 0;
    return is_box_of(pmu->name, name) || (strncmp(pmu->name, prefix, strlen(prefix)) == 0 &&
                                          is_box_of(pmu->name + strlen(prefix), name));
}
