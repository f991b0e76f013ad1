#include "campaign/outcome.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "../plugins/meter/spec.h"
#include "base/memory.h"
#include "common/fail.h"

double meter_scale(const struct metric_summary *metric)
{
    struct meter_unit unit =
        meter_unit_of(metric->definition.unit, strlen(metric->definition.unit));
    bool fits = (unit.kind == METER_ENERGY && metric->kind == METRIC_COUNTER) ||
                (unit.kind == METER_POWER && metric->kind == METRIC_GAUGE);
    return fits ? unit.scale : 0;
}

static void take_energy_from(struct summary *summary, struct metric_summary *meter)
{
    struct energy_summary *energy = &summary->energy;
    const struct figures *figures = &meter->figures;
    energy->quality = figures->quality;
    energy->joules = figures->total * meter_scale(meter);
    if (meter->kind == METRIC_GAUGE) {
        /* In a job, each node has a meter. */
        const struct spread *nodes = &meter->spread;
        double level = nodes->count ? nodes->mean * (double)nodes->count : figures->mean;
        energy->joules = level * meter_scale(meter) * summary->seconds;
        quality_mark(&energy->quality, METRIHOST_MARK_ESTIMATE,
                     "integrated from readings of power");
    }
    energy->measured = true;
    energy->valid = !isnan(energy->joules);
    if (!energy->valid && !energy->quality.invalid)
        energy->quality.invalid = "the meter gave too few readings";
    energy->mean_watts = energy->joules / summary->seconds;
    energy->route = NULL;
    meter->energy = ENERGY_IN_TOTAL;
    *array_push(&energy->domains) =
        (struct energy_domain){.name = meter->definition.name, .in_total = true};
}

int meter_adopt(struct summary *summary)
{
    static const enum metric_kind by_preference[] = {METRIC_COUNTER, METRIC_GAUGE};
    summary->energy.measured = summary->energy.valid = false;
    for (size_t i = 0; i < COUNT_OF(by_preference); i++) {
        struct metric_summary *meter = NULL;
        array_for_each (metric, &summary->metrics) {
            if (metric->kind != by_preference[i] || !meter_scale(metric))
                continue;
            if (meter)
                return fail(EINVAL,
                            "the meters %s and %s may overlap, so each is compared by itself; ask "
                            "for one alone to make it the energy",
                            meter->definition.name, metric->definition.name);
            meter = metric;
        }
        if (meter) {
            take_energy_from(summary, meter);
            break;
        }
    }
    return 0;
}
