/*
 * The contract knows no fork: a child's plugin would hold its parent's files and samples, and lack
 * its threads. So the child loads a copy, which the loader takes for another library.
 */
#pragma once

#include <stdbool.h>

struct fresh_copy {
    int fd; /* close it once it is loaded */
    char path[1024];
};

int fresh_copy_make(struct fresh_copy *copy, const char *library);

/* Whether a library was loaded from such a path. */
bool fresh_copy_is_one(const char *path);
