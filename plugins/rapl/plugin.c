/* Energy of CPU packages and their DRAM, from RAPL. See metrihost-rapl(7). */
#include <string.h>

#include "plugin.h"

static bool zones_sought, cores_sought;

static bool is_ours(const char *token)
{
    return name_matches(token, "@(energy|package*|psys*|dram|core|uncore|per-core|[*?]*)");
}

/*
 * One route serves a whole run, since their DRAM units differ. Powercap comes first: it opens
 * faster, and the PMU of the TPMI driver wraps at a range that only powercap knows.
 */
static void choose_route(void)
{
    struct zones powercap = {0}, pmu = {0};
    powercap_find_zones(&powercap);
    zones_settle(&powercap);
    if (powercap.refused || !powercap.readable) {
        pmu_find_zones(&pmu);
        zones_settle(&pmu);
    }

    /* The PMU must not hide a part of the total that powercap knows of. */
    bool use_pmu =
        !powercap.count || (pmu.readable && !powercap.readable) ||
        (pmu.readable > powercap.readable && pmu.readable >= powercap.readable + powercap.refused);
    if (use_pmu)
        zones_learn_from(&pmu, &powercap);
    zones_publish(use_pmu ? &pmu : &powercap);
    if (use_pmu ? pmu.readable : powercap.readable) {
        catalog_fact("route", use_pmu ? "perf" : "powercap");
        catalog_fact("update_ns", "1000000"); /* how often the counters advance */
    }
    zones_free(&powercap);
    zones_free(&pmu);
}

static void discover(const char *token)
{
    if (!is_ours(token))
        return;
    if (!zones_sought)
        choose_route();
    zones_sought = true;
    /* Each core's reading interrupts that core, so `energy` does without them. */
    if (!cores_sought && strcmp(token, ENERGY_TOKEN) != 0) {
        pmu_add_cores();
        cores_sought = true;
    }
}

/* For a host that takes only asynchronous plugins, such as lo2s. */
static bool samples_by_itself(void)
{
    return metrihost_option_text("metrihost_rapl", "INTERVAL", NULL) != NULL;
}

static void explain_absence(const char *token)
{
    bool total = strcmp(token, ENERGY_TOKEN) == 0;
    if (!is_ours(token) || (total && hwmon_stands_for_cpus()))
        return;
    catalog.lacks_hardware = !catalog.first || total;
    if (!catalog.first)
        metrihost_fail("no RAPL counters in " POWERCAP_FOLDER
                       " or perf, as in most virtual machines; on real hardware try `sudo modprobe "
                       "intel_rapl_msr`, or read a power meter with --meter");
    else if (total)
        metrihost_fail("RAPL has %s but no package counter, as in some virtual "
                       "machines; measure on real hardware",
                       catalog.first->name);
    else
        metrihost_fail("RAPL has no such domain here; `metrihost list rapl` shows those it has");
}

static int32_t initialize(void)
{
    static const struct provider provider = {
        .name = "metrihost_rapl", .discover = discover, .explain_absence = explain_absence};
    zones_sought = cores_sought = false;
    if (samples_by_itself())
        return async_initialize(&provider);
    catalog.provider = &provider;
    return 0;
}

static void list(const struct metrihost_lister *lister)
{
    pmu_distrusts_psys = true;
    catalog_list(lister);
    pmu_distrusts_psys = false;
}

SCOREP_METRIC_PLUGIN_ENTRY(metrihost_rapl)
{
    return samples_by_itself() ? async_info(initialize) : polled_info(initialize);
}

METRIHOST_EXTENSION_ENTRY(metrihost_rapl)
{
    sensors_extension.min_period_ns = MILLISECOND_NS; /* the counters move no more often */
    sensors_extension.list = list;
    return &sensors_extension;
}
