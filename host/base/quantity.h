/* Numbers and times, as people read and type them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/text.h"

/* Returned by value, so that it can be an argument of printf. */
struct quantity {
    char number[56]; /* "12.30", "1,234,567"; "-" if unknown */
    char unit[40];   /* with its prefix: "ms", "MiB/s", "k/s"; "" for a plain count */
    char text[96];   /* both */
};

/* To four digits, with the prefix that suits the unit. A whole count is given in full. */
struct quantity quantity_of(double value, const char *unit);
/* The same, with no digit of a count lost. */
struct quantity quantity_whole(__int128 value, const char *unit);
/* The same, with a prefix for a count too: for an estimate, whose last digits mean nothing. */
struct quantity quantity_rough(double value, const char *unit);
/* The same for `value` per second: joules become watts, and seconds a percentage. */
struct quantity quantity_rate(double value, const char *unit);
/* To a tenth. */
struct quantity quantity_percent(double percent);

/* Without zeros at the end of the fraction: for a setting, such as "10 ms". */
struct quantity quantity_trimmed(struct quantity quantity);

/* What users type. The program stays in the "C" numeric locale. */

/* "100us", "1ms", "2.5s", "30 seconds", "1m30s", "01:30:00". A unit is required, except of 0. */
int parse_duration(const char *text, uint64_t *ns);

/* A whole decimal number from `min` to `max`. */
int parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count);
