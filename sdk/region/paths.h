/* Finds a thread's call path by its parent and name. */
#pragma once

#include "caller.h"

/* Gives caller->unknown, after a report, for what cannot be added. */
struct path *paths_add(struct caller *caller, uint16_t *bucket, const char *text, size_t length,
                       enum call_kind kind) __attribute__((cold));

/* The path below the innermost call on which a call of this name goes on, or caller->unknown. */
struct path *paths_continued(struct caller *caller, const struct metrihost_name *name,
                             enum call_kind kind);

FAST_PATH bool path_is_named(const struct path *path, const char *text, size_t length,
                             struct name_ends ends)
{
    return path->length == length && path->ends.head == ends.head && path->ends.tail == ends.tail &&
           (length <= NAME_IN_ENDS || memcmp(path->name->text, text, length) == 0);
}

FAST_PATH size_t paths_first_bucket(uint16_t parent, uint64_t hash)
{
    return name_mix(hash, parent) >> (64 - PATH_BUCKET_BITS);
}

FAST_PATH size_t paths_next_bucket(size_t bucket)
{
    return (bucket + 1) % (1 << PATH_BUCKET_BITS);
}

/* Holds the first of a chain that has all the paths of a name, and some others; 0 ends it. */
FAST_PATH uint16_t *paths_chain(struct caller *caller, uint64_t hash)
{
    return &caller->chains[hash >> (64 - NAME_CHAIN_BITS)];
}

/* These two look below the innermost call, and add what is not there. */
FAST_PATH struct path *paths_by_text(struct caller *caller, const char *text, size_t length,
                                     enum call_kind kind)
{
    uint16_t parent = caller->top->scope;
    struct name_ends ends = name_ends(text, length);
    size_t at = paths_first_bucket(parent, name_hash(text, length, ends));
    for (; likely(caller->buckets[at]); at = paths_next_bucket(at)) {
        struct path *path = &caller->paths[caller->buckets[at]];
        if (likely(path->parent == parent && path_is_named(path, text, length, ends)))
            return path;
    }
    return paths_add(caller, &caller->buckets[at], text, length, kind);
}

FAST_PATH struct path *paths_by_handle(struct caller *caller, const struct metrihost_name *name)
{
    uint16_t parent = caller->top->scope;
    size_t at = paths_first_bucket(parent, name->hash);
    for (; likely(caller->buckets[at]); at = paths_next_bucket(at)) {
        struct path *path = &caller->paths[caller->buckets[at]];
        if (likely(path->parent == parent && path->name == name))
            return path;
    }
    return paths_add(caller, &caller->buckets[at], name->text, name->length, CALL_REGION);
}
