/* Which of the installed sets work on this machine, for this user. */
#pragma once

#include "record/bundled.h"
#include "record/sets.h"

struct listed_set {
    char *name;
    struct set set;
    char *why_not; /* NULL if it works */
};

/* An ARRAY. */
struct set_listing {
    struct listed_set *items;
    size_t count;
};

/* Tries the events of each set whose name fits `pattern`, which is as for bundled_list. */
struct set_listing set_listing_new(const char *pattern, uint64_t timeout_ns);
void set_listing_free(struct set_listing *listing);

/* Fails with the reason why the set `name` does not work, and names sets that do. */
int set_refuse(const char *name, const char *reason, uint64_t timeout_ns);
