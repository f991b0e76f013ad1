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
