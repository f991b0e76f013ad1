#include "base/files.h"

#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/memory.h"

char *files_installed(const char *relative)
{
    char program[4096] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return xasprintf("/proc/self/exe/../../%s", relative); /* opening it names the cause */
    return xasprintf("%s/%s", dirname(dirname(program)), relative);
}

bool files_exist(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

int files_make_folders(const char *path)
{
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return 0;
    if (errno == ENOENT && *path) {
        AUTO_FREE char *copy = xstrdup(path);
        int error = files_make_folders(dirname(copy));
        if (error || mkdir(path, 0777) == 0 || errno == EEXIST)
            return error;
    }
    return fail(errno, "cannot make the folder %s: %m", path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

int files_remove_tree(const char *path)
{
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT)
        return fail(errno, "cannot remove %s: %m", path);
    return 0;
}

int files_write_all(int fd, const void *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes, size));
        if (written < 0)
            return -errno;
        bytes = (const char *)bytes + written;
        size -= (size_t)written;
    }
    return 0;
}

void files_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
