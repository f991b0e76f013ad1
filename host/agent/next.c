#include "agent/next.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#define NEXT_NAME(name) #name,
static const char *const names[] = {NEXT_FUNCTIONS(NEXT_NAME)};

void *next_functions[NEXT_COUNT];

static void *no_memory(size_t count, size_t size)
{
    return NULL;
}

/* All at once, and before there is a second thread: a later dlsym could call free, and so us. */
void next_find_all(void)
{
    static bool has_begun;
    if (has_begun)
        return;
    has_begun = true;
    for (enum next_index index = 0; index < NEXT_COUNT; index++)
        if (!(next_functions[index] = dlsym(RTLD_NEXT, names[index])))
            dlerror(); /* an older C library lacks it; the program must not see our error */
}

void *next_find(enum next_index index)
{
    next_find_all();
    /* Before glibc 2.34 dlsym calls calloc, and makes do without. */
    return next_functions[index] ?: (void *)no_memory;
}
