/* The names of regions: how they are compared, and the process's one copy of each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* With its length, this is the whole of a name of up to NAME_IN_ENDS bytes. */
struct name_ends {
    uint64_t head;
    uint64_t tail;
};

enum { NAME_IN_ENDS = sizeof(struct name_ends) };

/* What a handle points to. */
struct metrihost_name {
    uint64_t hash;
    const char *text;
    size_t length;
    bool is_wanted; /* by the filters */
};

/* NULL when out of memory. Takes a lock. */
const struct metrihost_name *names_keep(const char *text, size_t length);

/* Around fork. */
void names_lock(void);
void names_unlock(void);

static inline uint64_t name_load(const char *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

static inline struct name_ends name_ends(const char *text, size_t length)
{
    if (length >= 8)
        return (struct name_ends){name_load(text, 8), name_load(text + length - 8, 8)};
    if (length >= 4)
        return (struct name_ends){name_load(text, 4), name_load(text + length - 4, 4)};
    if (length >= 2)
        return (struct name_ends){name_load(text, 2), name_load(text + length - 2, 2)};
    return (struct name_ends){length ? name_load(text, 1) : 0, 0};
}

/* Its high bits depend on all bits of both. */
static inline uint64_t name_mix(uint64_t hash, uint64_t word)
{
    return ((hash << 32 | hash >> 32) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline uint64_t name_hash(const char *text, size_t length, struct name_ends ends)
{
    uint64_t hash = name_mix(name_mix(length, ends.head), ends.tail);
    for (size_t at = 8; at + 8 < length; at += 8)
        hash = name_mix(hash, name_load(text + at, 8));
    return hash;
}
