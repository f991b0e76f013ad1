#include "common/region_filter.h"

#include <argz.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/records.h"

struct patterns {
    char *texts;
    size_t size;
};

static struct patterns included, excluded;
static uint32_t deepest = CALL_DEEPEST;
static bool wants_counters;

static bool load_patterns(struct patterns *patterns, const char *variable)
{
    const char *list = getenv(variable);
    return !list || argz_create_sep(list, ',', &patterns->texts, &patterns->size) == 0;
}

static bool load_depth(void)
{
    const char *text = getenv(REGION_DEPTH_VARIABLE);
    if (!text || !*text)
        return true;
    char *end;
    unsigned long depth = strtoul(text, &end, 10);
    if (*end || depth < 1 || depth > CALL_DEEPEST)
        return false;
    deepest = (uint32_t)depth;
    return true;
}

bool region_filter_load(void)
{
    wants_counters = getenv(REGION_COUNTERS_VARIABLE);
    bool included_ok = load_patterns(&included, REGION_INCLUDE_VARIABLE);
    bool excluded_ok = load_patterns(&excluded, REGION_EXCLUDE_VARIABLE);
    return load_depth() && included_ok && excluded_ok;
}

bool region_filter_wants_counters(void)
{
    return wants_counters;
}

uint32_t region_filter_deepest(void)
{
    return deepest;
}

/* A name such as "a[i]" also matches itself, and a blank may follow a comma. */
static bool matches(const struct patterns *patterns, const char *name)
{
    for (char *at = NULL; (at = argz_next(patterns->texts, patterns->size, at));) {
        const char *pattern = at + strspn(at, " ");
        if (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

bool region_filter_wants(const char *name)
{
    return (!included.size || matches(&included, name)) && !matches(&excluded, name);
}
