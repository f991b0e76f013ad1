#include "support.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

void *append(void *address_of_items, size_t *count, size_t item_size)
{
    char *items;
    memcpy(&items, address_of_items, sizeof items);
    /* The capacity is implied: the next power of two. */
    if ((*count & (*count - 1)) == 0) {
        items = reallocarray(items, *count ? 2 * *count : 1, item_size);
        if (!items) {
            out_of_memory();
            return NULL;
        }
        memcpy(address_of_items, &items, sizeof items);
    }
    return memset(items + (*count)++ * item_size, 0, item_size);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

const char *lasting_text(const char *text)
{
    static void *texts;
    char *copy = strdup(text);
    char **kept = copy ? tsearch(copy, &texts, compare_texts) : NULL;
    if (!kept || *kept != copy)
        free(copy);
    return kept ? *kept : "";
}

int out_of_memory(void)
{
    return metrihost_fail("out of memory");
}
