/* Numbers and times as users type them. The program stays in the "C" numeric locale. */
#pragma once

#include <stdint.h>

/* "100us", "1ms", "2.5s", "30 seconds", "1m30s", "01:30:00". A unit is required, except of 0. */
int parse_duration(const char *text, uint64_t *ns);

/* A whole decimal number from `min` to `max`. */
int parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count);
