/*
 * Numbers as decimal text that reads back exactly, several times faster than printf, and the same
 * in every locale. Each function writes at `at`, adds no NUL, and returns the end.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The room that any of these needs. */
enum { DECIMAL_SIZE = 64 };

char *decimal_unsigned(char *at, uint64_t number);
char *decimal_integer(char *at, __int128 number);

/* With as few digits as give it back, mostly; or "NaN", "Inf" or "-Inf". */
char *decimal_double(char *at, double number);

/* These two give the number times ten to the `exponent`, by moving the point. */
char *decimal_integer_times(char *at, bool negative, uint64_t magnitude, int exponent);
char *decimal_double_times(char *at, double value, int exponent);

/* From `origin` to `time`, both in nanoseconds. */
char *decimal_seconds(char *at, uint64_t origin, uint64_t time);
