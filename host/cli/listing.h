/* What `metrihost list` prints. */
#pragma once

#include <stdio.h>

#include "base/memory.h"

struct listing_row {
    char *name;
    char *source;
    char *unit;
    char *description;
    char *why_not; /* NULL if it can be measured */
};

struct listing {
    ARRAY(struct listing_row) metrics;
    ARRAY(struct listing_row) sets; /* with no source or unit */
};

void listing_print(FILE *out, const struct listing *listing);
void listing_print_json(FILE *out, const struct listing *listing);
void listing_free(struct listing *listing);
