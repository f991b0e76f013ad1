/*
 * Allocation that cannot fail: out of memory, the program says so and calls quick_exit(125). What
 * must happen first is registered with at_quick_exit, and may not allocate. Not for code inside
 * the target.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/macros.h"

#define AUTO_FREE CLEANUP(free_indirect)

/* A growing array. Zeroed, it is empty; free `items`. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }

/* Appends a zeroed item and gives its address. Earlier items may move. */
#define array_push(array)                                                                          \
    ((array)->items = array_grow((array)->items, (array)->count, sizeof *(array)->items),          \
     &(array)->items[(array)->count++])

/* The item at `index`. The array first grows to hold it, by zeroed items. */
#define array_at(array, index)                                                                     \
    ({                                                                                             \
        while ((array)->count <= (index))                                                          \
            (void)array_push(array);                                                               \
        &(array)->items[index];                                                                    \
    })
/* The array must not be empty. */
#define array_last(array) (&(array)->items[(array)->count - 1])
/* qsort, which does not take the NULL of an empty array. */
#define array_sort(array, compare)                                                                 \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)       \
                    : (void)0)
/* How many items have a `field` of at most `limit`. They must be sorted by it. */
#define array_count_up_to(array, field, limit)                                                     \
    ({                                                                                             \
        size_t array_low = 0, array_high = (array)->count;                                         \
        while (array_low < array_high) {                                                           \
            size_t array_middle = array_low + (array_high - array_low) / 2;                        \
            if ((array)->items[array_middle].field <= (limit))                                     \
                array_low = array_middle + 1;                                                      \
            else                                                                                   \
                array_high = array_middle;                                                         \
        }                                                                                          \
        array_low;                                                                                 \
    })
/* Leaves it empty. */
#define array_free(array) (free((array)->items), (array)->items = NULL, (void)((array)->count = 0))

/* For an array of pointers: frees what they point to, and then the array. */
#define array_free_each(array)                                                                     \
    do {                                                                                           \
        array_for_each (array_item, array)                                                         \
            free(*array_item);                                                                     \
        array_free(array);                                                                         \
    } while (0)

/* -1, 0 or 1, for a sort's function. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* For qsort: the least first. */
int doubles_compare(const void *left, const void *right);

/* The indexes of `weights`, the heaviest first, and equal ones in their order. Caller frees. */
size_t *order_by_weight(const double *weights, size_t count);

_Noreturn void out_of_memory(void);
/* Returns `pointer`, which a library allocated, unless it is NULL. */
void *must(void *pointer) __attribute__((returns_nonnull));

void *xcalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *xreallocarray(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((malloc, returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((malloc, returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *xvasprintf(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));
/* As open_memstream, whose writes can fail unnoticed. It cannot seek. `size` may be NULL. */
FILE *xopen_memstream(char **text, size_t *size) __attribute__((returns_nonnull));

void *array_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
void free_indirect(void *address_of_pointer);
