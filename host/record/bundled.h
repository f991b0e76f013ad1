/* The plugins that come with metrihost, in the order in which they are asked for a name. */
#pragma once

#include "base/text.h"
#include "common/plugin.h"

enum { BUNDLED_COUNT = 6 };

struct bundled_kind {
    const char *source; /* "perf" is libmetrihost_perf.so */
    bool heavy;         /* too slow to load on the off chance */
};

extern const struct bundled_kind bundled_kinds[BUNDLED_COUNT];

/* What the name of each, as a Score-P plugin, has before its source. */
#define BUNDLED_PREFIX "metrihost_"

/* `name` past that prefix, if it has it. */
const char *bundled_strip_prefix(const char *name);

/* Where its library is installed. The caller frees it. */
char *bundled_path(size_t index);

/* -ENOENT if it is not installed. */
int bundled_load(struct plugin *plugin, size_t index);

/* The index of a source, or -1. */
int bundled_find(const char *source, size_t length);

struct bundled_listing {
    const char *source;
    const struct metrihost_listing *entry;
};

struct bundled_query {
    const char *pattern; /* a glob, or else a part of a name; NULL for the common names */
    void (*found)(void *context, const struct bundled_listing *listing);
    void *context;
    uint64_t timeout_ns; /* for one callback; 0 for no limit */
};

/* Has each plugin list its metrics. None of them may be in use. */
void bundled_list(const struct bundled_query *query);

/* The listed name that `word` is most likely a slip for, or NULL. The caller frees it. */
char *bundled_suggest(const char *word, uint64_t timeout_ns);

/* Whether `name` fits a pattern as in bundled_query, in any case. */
bool bundled_matches(const char *pattern, const char *name);
