#include "export/export_internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* For all nodes together, at 16 bytes each; and what one node keeps in any case. */
enum { MOST_POINTS = 1 << 22, FEWEST_POINTS = 4096 };

int call_energy_read(struct call_energy *energy, struct trace *trace)
{
    array_for_each (series, &trace->series)
        if ((*series)->energy == ENERGY_TOTAL)
            array_push(&energy->curves)->series = *series;
    array_for_each (curve, &energy->curves) {
        curve->most = MAX(MOST_POINTS / energy->curves.count, FEWEST_POINTS);
        int error = series_read(trace, &(struct series_sink){curve->series, curve}, 1, curve_add);
        if (error)
            return error;
    }
    return 0;
}

void call_energy_free(struct call_energy *energy)
{
    array_for_each (curve, &energy->curves)
        curve_free(curve);
    free(energy->curves.items);
}

/* Where each rank has a meter of its own, a node has several totals, which may overlap. */
void call_energy_choose(struct call_energy *energy, const char *host)
{
    size_t count = 0;
    struct curve *found = NULL;
    array_for_each (curve, &energy->curves) {
        if (strcmp(curve->series->host, host) == 0) {
            found = curve;
            count++;
        }
    }
    bool is_usable = count == 1 && found->points.count > 1 && !found->series->quality.invalid;
    energy->current = is_usable ? found : NULL;
}

static double joules_at(struct curve *curve, uint64_t time)
{
    const struct curve_point *point = &curve->points.items[curve_locate(curve, time)];
    if (time == point[1].time)
        return point[1].value;
    return point->value + curve_slope(curve, time) * (double)(time - point->time);
}

double call_energy_between(struct call_energy *energy, uint64_t from, uint64_t to)
{
    if (!energy->current)
        return NAN;
    double before = joules_at(energy->current, from);
    return joules_at(energy->current, to) - before;
}
