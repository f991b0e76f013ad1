/* A trace's values as decimal text. */
#include "export/exporter.h"

enum { MOST_SHIFT = 1000 };

static char *put_shifted(char *at, enum value_type type, union value value, int exponent)
{
    if (type == TYPE_DOUBLE)
        return decimal_double_times(at, value.d, exponent);
    bool negative = type == TYPE_INT64 && value.i < 0;
    return decimal_integer_times(at, negative, negative ? -value.u : value.u, exponent);
}

char *decimal_stored(char *at, enum value_type type, union value value)
{
    return put_shifted(at, type, value, 0);
}

char *decimal_scaled(char *at, const struct metric *metric, union value value)
{
    int64_t exponent = metric->exponent;
    if (exponent == 0 || (metric->base == 10 && exponent > -MOST_SHIFT && exponent < MOST_SHIFT))
        return put_shifted(at, metric->type, value, (int)exponent);
    if (metric->type != TYPE_DOUBLE && exponent > 0 && exponent < 63 &&
        value.u >> (63 - exponent) == 0)
        return decimal_unsigned(at, value.u << exponent);
    return decimal_double(at, metric_scale(metric, value_as_double(metric->type, value)));
}
