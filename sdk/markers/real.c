/* Finds the function that a preloaded adapter stands before. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>

#include "markers.h"

struct object_search {
    size_t index; /* of the object that is wanted; counts down */
    char path[4096];
};

static int copy_path(struct dl_phdr_info *object, size_t size, void *context)
{
    struct object_search *search = context;
    if (search->index--)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return 1;
}

static bool is_ours(const void *address)
{
    Dl_info theirs, ours;
    return dladdr(address, &theirs) && dladdr(is_ours, &ours) && theirs.dli_fbase == ours.dli_fbase;
}

/*
 * RTLD_NEXT misses what was loaded with RTLD_LOCAL, as the libraries of Python's modules are.
 * dlopen must not be called within dl_iterate_phdr, whose lock comes second. Object 0 is the
 * program.
 */
static void *find_local(const char *name)
{
    for (size_t index = 1;; index++) {
        struct object_search search = {.index = index};
        if (!dl_iterate_phdr(copy_path, &search))
            return NULL;
        void *object = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        if (!object)
            continue;
        void *address = dlsym(object, name);
        if (address && !is_ours(address))
            return address;
        dlclose(object);
    }
}

void *real_find(const char *name)
{
    int saved_errno = errno;
    void *address = dlsym(RTLD_NEXT, name);
    if (!address)
        address = find_local(name);
    /* The address is kept, so its library must stay. */
    Dl_info library;
    if (address && dladdr(address, &library))
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    dlerror();
    errno = saved_errno;
    return address;
}
