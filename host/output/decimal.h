/*
 * Numbers as decimal text that reads back exactly, several times faster than printf, and the same
 * in every locale. Each function writes at `at`, adds no NUL, and returns the end.
 */
#pragma once

#include <stdint.h>

#include "trace/read/reader.h"

/* The room that any of these needs. */
enum { DECIMAL_SIZE = 64 };

char *decimal_unsigned(char *at, uint64_t number);

/* With as few digits as give it back, mostly; or "NaN", "Inf" or "-Inf". */
char *decimal_double(char *at, double number);

char *decimal_stored(char *at, enum trace_type type, union trace_value value);

/* In the metric's unit. Exact, but for powers of 2 that make a fraction or pass 64 bits. */
char *decimal_scaled(char *at, const struct trace_metric *metric, union trace_value value);

/* From `origin` to `time`, both in nanoseconds. */
char *decimal_seconds(char *at, uint64_t origin, uint64_t time);
