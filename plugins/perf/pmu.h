/* The PMUs that sysfs lists. Each is read when first asked for, and kept until pmu_forget_all. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "cpus.h"

enum pmu_kind {
    PMU_ANY_CPU, /* follows a task wherever it runs */
    PMU_HYBRID,  /* follows a task, but only on one of several kinds of core */
    PMU_UNCORE,  /* counts for the machine, and is opened on each CPU of its cpumask */
};

struct pmu {
    char *folder;
    const char *name;
    uint32_t type;
    enum pmu_kind kind;
    struct cpus cpus; /* unless PMU_ANY_CPU */
};

struct pmus {
    const struct pmu **items;
    size_t count;
};

const struct pmu *pmu_named(const char *name);
const struct pmu *pmu_of_type(uint32_t type);
const struct pmus *pmu_all(void);
/* Those of the CPU's cores: none in most virtual machines, several on a hybrid CPU. */
const struct pmus *pmu_cores(void);
void pmu_forget_all(void);

/* NULL counts as PMU_ANY_CPU. */
bool pmu_is(const struct pmu *pmu, enum pmu_kind kind);
/* True if `name` is the PMU's own, or that of a family of boxes: imc for uncore_imc_0. */
bool pmu_answers_to(const struct pmu *pmu, const char *name);
