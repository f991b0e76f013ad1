/* Memory for code that may run inside a user's program, and so must not abort. */
#pragma once

#include <stddef.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Adds a zeroed item to an array that began as NULL. Gives the item, or NULL and explains. */
#define APPEND(items, count) ((__typeof__(items))append(&(items), &(count), sizeof *(items)))
void *append(void *address_of_items, size_t *count, size_t item_size);

/* A copy that is never freed, as the contract wants of units and descriptions. */
const char *lasting_text(const char *text);

/* Explains, and returns -1. */
int out_of_memory(void);
