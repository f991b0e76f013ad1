/* A trace's values as decimal text, in the manner of base/decimal.h. */
#pragma once

#include "base/decimal.h"
#include "trace/read/reader.h"

char *decimal_stored(char *at, enum value_type type, union value value);

/* In the metric's unit. Exact, but for powers of 2 that make a fraction or pass 64 bits. */
char *decimal_scaled(char *at, const struct metric *metric, union value value);
