/* Numbers with units, and names, as people read them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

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

/* In decimal, with `separator` between thousands unless it is '\0'. Only `number` is set. */
struct quantity quantity_digits(__int128 value, char separator);

/* A copy with '?' for each control character, which a terminal would obey. The caller frees it. */
char *printable(const char *text);
