/*
 * Extends base/memory.h's promise to the libraries in this program. When an allocation fails,
 * json-c drops a piece of its text and reports success, and OTF2 may crash.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"

#ifndef __has_feature
#define __has_feature(name) 0
#endif

/* A sanitizer needs the allocator for itself. */
#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__ &&                               \
    !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)

/* A larger request stems from a damaged file, and whoever made it says so. */
enum { LARGEST_SANE_REQUEST = 256 * 1024 * 1024 };

static __typeof__(malloc) *next_malloc;
static __typeof__(calloc) *next_calloc;
static __typeof__(realloc) *next_realloc;

/* False inside itself: before glibc 2.34 dlsym allocates, but can do without. */
static bool find_next(void)
{
    static volatile bool has_looked;
    if (!has_looked) {
        has_looked = true;
        next_malloc = dlsym(RTLD_NEXT, "malloc");
        next_calloc = dlsym(RTLD_NEXT, "calloc");
        next_realloc = dlsym(RTLD_NEXT, "realloc");
    }
    return next_realloc;
}

static void *checked(void *memory, size_t size)
{
    return size && size <= LARGEST_SANE_REQUEST ? must(memory) : memory;
}

__attribute__((visibility("default"))) void *malloc(size_t size)
{
    return find_next() ? checked(next_malloc(size), size) : NULL;
}

__attribute__((visibility("default"))) void *calloc(size_t count, size_t size)
{
    return find_next() ? checked(next_calloc(count, size), count * size) : NULL;
}

__attribute__((visibility("default"))) void *realloc(void *old, size_t size)
{
    return find_next() ? checked(next_realloc(old, size), size) : NULL;
}

#endif
