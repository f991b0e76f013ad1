/* Copies the global definitions of one run after another into one archive, each only once. */
#pragma once

#include "job/merge.h"
#include "trace/libotf2.h"

enum unify_kind {
    UNIFY_STRING,
    UNIFY_ATTRIBUTE,
    UNIFY_NODE,
    UNIFY_NODE_DOMAIN,
    UNIFY_GROUP,
    UNIFY_LOCATION,
    UNIFY_REGION,
    UNIFY_MEMBER,
    UNIFY_METRIC,
    UNIFY_KINDS,
};

/* Set strings.writer, and leave the rest zeroed. */
struct unifier {
    struct otf2_strings strings;
    struct unified *table;
    uint32_t counts[UNIFY_KINDS];
    /* Of the run in hand: by its ids, which count from 0, those of the result. */
    const struct merge_part *part;
    ARRAY(uint32_t) maps[UNIFY_KINDS];
    ARRAY(char *) texts;   /* by its string ids */
    size_t record_strings; /* how many of its strings its records can use */
    bool is_foreign;       /* it has what metrihost does not write */
};

int unify_part(struct unifier *unifier, const struct merge_part *part);

/* Adds a fact of docs/format.md to the run in hand. */
void unify_add_fact(struct unifier *unifier, const char *key, const char *value);

void unifier_free(struct unifier *unifier);
