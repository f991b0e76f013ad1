#include "trace/convert/sample_number.h"

#include <math.h>
#include <string.h>

long double sample_number(uint64_t bits, SCOREP_MetricValueType type)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    if (type == SCOREP_METRIC_VALUE_DOUBLE)
        return real;
    return type == SCOREP_METRIC_VALUE_INT64 ? (long double)(int64_t)bits : (long double)bits;
}

double sample_scale(SCOREP_MetricBase base, int64_t exponent)
{
    return pow(base == SCOREP_METRIC_BASE_BINARY ? 2 : 10, (double)exponent);
}
