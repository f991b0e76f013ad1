#include "model/metric.h"

#include <math.h>
#include <stdlib.h>

double metric_scale(const struct metric *metric, double stored)
{
    enum { BEYOND_DOUBLES = 2000 };
    uint64_t power =
        metric->exponent < 0 ? -(uint64_t)metric->exponent : (uint64_t)metric->exponent;
    /* As exact as pow up to 1e22, without the page faults of its tables. */
    double factor =
        __builtin_powi(metric->base, power < BEYOND_DOUBLES ? (int)power : BEYOND_DOUBLES);
    /* 1e6 is exact and 1e-6 is not, so divide. */
    return metric->exponent < 0 ? stored / factor : stored * factor;
}

const char *metric_mode_name(enum metric_mode mode)
{
    static const char *const names[] = {"accumulated", "absolute", "relative"};
    return names[mode];
}
