/* What a recorded value means. */
#pragma once

#include <scorep/SCOREP_MetricTypes.h>

/* Not yet scaled. */
long double sample_number(uint64_t bits, SCOREP_MetricValueType type);

/* What to multiply it by. */
double sample_scale(SCOREP_MetricBase base, int64_t exponent);
