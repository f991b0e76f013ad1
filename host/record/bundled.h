/* The plugins that come with metrihost, in the order in which they are asked for a name. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "common/plugin.h"

enum { BUNDLED_COUNT = 7 };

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

/* A line of `metrihost list`. */
struct listed {
    char *name, *unit, *description;
    const char *source;
    char *why_not;  /* NULL if it can be measured */
    bool is_shared; /* several plugins make it up together, so it is listed once */
};

/* An ARRAY. */
struct listing {
    struct listed *items;
    size_t count;
};

/*
 * Has each plugin list its metrics; none of them may be in use. `pattern` is a glob, or else a part
 * of a name; NULL for the common names. It must last, as a plugin that hangs may yet look at it.
 */
struct listing bundled_list(const char *pattern, uint64_t timeout_ns);
/* Whether some source can measure `name`. */
bool listing_serves(const struct listing *listing, const char *name);
void listing_free(struct listing *listing);

/* The listed name that `word` is most likely a slip for, or NULL. The caller frees it. */
char *bundled_suggest(const char *word, uint64_t timeout_ns);

/* Whether `name` fits such a pattern, in any case. */
bool bundled_matches(const char *pattern, const char *name);
