#include "agent/next.h"

#include <dlfcn.h>
#include <stddef.h>

#include "agent/here.h"

#define NEXT_NAME(name) #name,
static const char *const names[] = {NEXT_FUNCTIONS(NEXT_NAME)};

void *_Atomic next_functions[NEXT_COUNT];

static void *no_memory(size_t count, size_t size)
{
    return NULL;
}

void *next_find(enum next_index index)
{
    /* Before glibc 2.34 dlsym calls calloc, and makes do without. */
    if (here.is_finding_next && index == NEXT_INDEX_calloc)
        return no_memory;
    here.is_finding_next = true;
    next_functions[index] = dlsym(RTLD_NEXT, names[index]);
    here.is_finding_next = false;
    return next_functions[index];
}

void next_find_all(void)
{
    for (enum next_index index = 0; index < NEXT_COUNT; index++)
        if (!next_functions[index] && !next_find(index))
            dlerror(); /* an older C library lacks it; the program must not see our error */
}
