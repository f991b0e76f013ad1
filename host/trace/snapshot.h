/* A readable copy of a run or job that is still being recorded. The run is only read. */
#pragma once

#include <sys/types.h>

struct snapshot {
    char *path; /* what to read: the copy, or the path given if nothing there is being recorded */

    char *temporary; /* the folder in TMPDIR that holds the copy, or NULL */
    pid_t remover;
    int remover_fd;
};

/* `output` is what the caller will write, or NULL: it must not be a file of the run itself. */
int snapshot_take(struct snapshot *snapshot, const char *path, const char *output);
/* Removes the copy. That happens too if the process dies. */
void snapshot_free(struct snapshot *snapshot);
