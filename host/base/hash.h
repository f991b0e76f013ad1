/* uthash, and what it lacks. */
#pragma once

#include <stdlib.h>

#include "base/memory.h"

#define uthash_fatal(message) out_of_memory()
#include <uthash.h>

/* Empties a table whose handles are named `hh`, and gives each item to `free_item`. */
#define HASH_FREE(table, free_item)                                                                \
    do {                                                                                           \
        __typeof__(table) hash_item = (table), hash_next;                                          \
        HASH_CLEAR(hh, table);                                                                     \
        for (; hash_item; hash_item = hash_next) {                                                 \
            hash_next = hash_item->hh.next;                                                        \
            free_item(hash_item);                                                                  \
        }                                                                                          \
    } while (0)

/* Sets `item` to the one whose `field` equals the variable `key`. A new one is added zeroed. */
#define HASH_FIND_OR_ADD(table, field, key, item)                                                  \
    do {                                                                                           \
        HASH_FIND(hh, table, &(key), sizeof(key), item);                                           \
        if (!(item)) {                                                                             \
            (item) = xcalloc(1, sizeof *(item));                                                   \
            (item)->field = (key);                                                                 \
            HASH_ADD(hh, table, field, sizeof(key), item);                                         \
        }                                                                                          \
    } while (0)
