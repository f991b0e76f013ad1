/* The macros that allocate nothing, and so also serve code inside the target. */
#pragma once

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Runs function(&variable) when the variable leaves its scope. */
#define CLEANUP(function) __attribute__((cleanup(function), unused))

/* Declares `item`, a pointer to each of the `count` `items` of a struct in turn. */
#define array_for_each(item, array)                                                                \
    for (__typeof__(*(array)->items) *item = (array)->items;                                       \
         item && item < (array)->items + (array)->count; item++)
