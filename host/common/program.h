/* Whether a program can take a preloaded library. Allocates nothing: the agent uses it too. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum program_kind {
    PROGRAM_ORDINARY, /* or unreadable, or of no known format */
    PROGRAM_STATIC,
    PROGRAM_PRIVILEGED,
    PROGRAM_FOREIGN, /* its loader would complain of our library, or give up */
    PROGRAM_KIND_COUNT,
};

/* Whether exec has a chance with this file. */
bool program_is_executable(const char *path);

/* The file that execvp would run: `name` itself, `found`, or NULL if there is none. */
const char *program_find(const char *name, char found[PATH_MAX]);

/* A script is of its interpreter's kind. */
enum program_kind program_inspect(const char *path);

/* What keeps the agent out, to follow "PROGRAM is "; NULL for PROGRAM_ORDINARY. */
const char *program_obstacle(enum program_kind kind);
