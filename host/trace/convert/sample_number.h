#pragma once

#include <scorep/SCOREP_MetricTypes.h>

/* What the raw bits of a value mean, not yet scaled. */
long double sample_number(uint64_t bits, SCOREP_MetricValueType type);
