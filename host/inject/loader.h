/* What the agent needs of glibc's loader beyond its interface. Both halves use it. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* As "2.34". */
bool loader_is_older_than(const char *version);

/* dlmopen into a new namespace, which leaves the program's threads as they were. */
void *loader_open_namespace(const char *path);

/* The library whose dlopen, dlsym and dlerror work for code in the namespace of `library`. */
void *loader_open_libdl_for(void *library);

/* Releases the loader's locks that this thread holds, after a jump out of a constructor. */
void loader_unlock(void);

/* Keeps the loader from running the library's destructors at exit. */
void loader_drop_destructors(const struct link_map *library);

/* Whether the name of a symbol that the library defines or imports holds `text`. */
bool loader_mentions(const struct link_map *library, const char *text);
