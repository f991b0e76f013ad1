#include "trace/convert/sample_number.h"

#include <string.h>

long double sample_number(uint64_t bits, SCOREP_MetricValueType type)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    if (type == SCOREP_METRIC_VALUE_DOUBLE)
        return real;
    return type == SCOREP_METRIC_VALUE_INT64 ? (long double)(int64_t)bits : (long double)bits;
}
