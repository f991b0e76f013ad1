#include "inject/next.h"

#include <dlfcn.h>

#define NEXT_NAME(name) #name,
static const char *const names[] = {NEXT_FUNCTIONS(NEXT_NAME)};

void *next_functions[NEXT_COUNT];

void *next_find(enum next_index index)
{
    return next_functions[index] = dlsym(RTLD_NEXT, names[index]);
}

void next_find_all(void)
{
    for (enum next_index index = 0; index < NEXT_COUNT; index++)
        next_find(index);
}
