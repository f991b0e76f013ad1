#include "inject/measuring.h"

#include <dlfcn.h>

#define NEXT_NAME(name) #name,
static const char *const names[] = {NEXT_FUNCTIONS(NEXT_NAME)};

void *next_function(enum next_index index)
{
    static void *functions[NEXT_COUNT];
    if (!functions[index])
        functions[index] = dlsym(RTLD_NEXT, names[index]);
    return functions[index];
}

void next_find_all(void)
{
    for (enum next_index index = 0; index < NEXT_COUNT; index++)
        next_function(index);
}
