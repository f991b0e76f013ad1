/* A trace's values as decimal text, in the manner of base/decimal.h. */
#pragma once

#include "base/decimal.h"
#include "trace/read/reader.h"

char *decimal_stored(char *at, enum trace_type type, union trace_value value);

/* In the metric's unit. Exact, but for powers of 2 that make a fraction or pass 64 bits. */
char *decimal_scaled(char *at, const struct trace_metric *metric, union trace_value value);
