/* The names that the plugin answers to. */
#pragma once

#include <metrihost/helpers.h>

#include "usage.h"

enum entry_kind {
    ENTRY_COMMON,
    ENTRY_ALIAS,
    ENTRY_RUSAGE, /* a field of struct rusage, as in SCOREP_METRIC_RUSAGE */
};

struct entry {
    const char *name;
    enum quantity quantity;
    enum entry_kind kind;
    unsigned divisor; /* 0 for none */
};

/* It ends in an entry without a name. */
extern const struct entry catalog[];

const struct entry *catalog_find(const char *name);
/* Whether it is a field of struct rusage that Linux leaves at 0. */
bool catalog_is_unkept(const char *name);
struct metrihost_metric catalog_describe(const struct entry *entry);
