/*
 * Unless libpfm4 has a table for the CPU, PAPI disables its whole perf_event component, and with it
 * the kernel's generic events, which need no table. libpapi is loaded as this plugin's dependency,
 * so its calls of pfm_get_pmu_info arrive here, and the "perf" table is passed off as the CPU's.
 */
#include "plugin.h"

#include <dlfcn.h>
#include <strings.h>

#include <perfmon/pfmlib.h>

static pfm_err_t real_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t *info)
{
    static __typeof__(pfm_get_pmu_info) *real;
    if (!real)
        real = (__typeof__(real))dlsym(RTLD_NEXT, "pfm_get_pmu_info");
    return real(pmu, info);
}

static bool cpu_is_known(void)
{
    pfm_err_t result = PFM_SUCCESS;
    for (pfm_pmu_t pmu = PFM_PMU_NONE; result != PFM_ERR_INVAL; pmu++) {
        pfm_pmu_info_t info = {.size = sizeof info};
        result = real_pmu_info(pmu, &info);
        /* PAPI does not take Intel's architectural table for the CPU's. */
        if (result == PFM_SUCCESS && info.is_present && info.type == PFM_PMU_TYPE_CORE &&
            pmu != PFM_PMU_INTEL_X86_ARCH)
            return true;
    }
    return false;
}

bool stand_in_used(void)
{
    static int used = -1;
    if (used < 0)
        used = !cpu_is_known();
    return used;
}

__attribute__((visibility("default"))) pfm_err_t pfm_get_pmu_info(pfm_pmu_t pmu,
                                                                  pfm_pmu_info_t *info)
{
    pfm_err_t result = real_pmu_info(pmu, info);
    if (result == PFM_SUCCESS && pmu == PFM_PMU_PERF_EVENT && stand_in_used())
        info->type = PFM_PMU_TYPE_CORE;
    return result;
}

const char *stand_in_for_preset(const char *preset)
{
    static const struct {
        const char *preset, *generic;
    } twins[] = {
        {"PAPI_TOT_INS", "perf::INSTRUCTIONS"},
        {"PAPI_TOT_CYC", "perf::CYCLES"},
        {"PAPI_BR_INS", "perf::BRANCHES"},
        {"PAPI_BR_MSP", "perf::BRANCH-MISSES"},
    };
    for (size_t i = 0; i < LENGTH(twins); i++)
        if (!strcasecmp(twins[i].preset, preset))
            return twins[i].generic;
    return NULL;
}
