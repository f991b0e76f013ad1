/* Numbers with units, and names, as people read them. */
#pragma once

#include <stdbool.h>

/* Returned by value, so that it can be an argument of printf. */
struct quantity {
    char number[48]; /* "12.3", "1,234,567"; "-" if unknown */
    char unit[48];   /* with its prefix: "ms", "MiB/s", "k/s"; "" for a plain count */
    char text[96];   /* both */
};

/* To four digits, with the prefix that suits the unit. A whole count is given in full. */
struct quantity quantity_of(double value, const char *unit);
/* The same for `value` per second: joules become watts, and seconds CPUs. */
struct quantity quantity_rate(double value, const char *unit);

/* A copy with '?' for each control character, which a terminal would obey. The caller frees it. */
char *printable(const char *text);
