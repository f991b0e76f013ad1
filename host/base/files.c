#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/memory.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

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

void files_keep_only(int *const *kept, size_t count)
{
    enum { FIRST_FREE = STDERR_FILENO + 1 };
    /* In two moves, so that none lands on another. */
    for (size_t i = 0; i < count; i++) {
        CLEANUP(files_close) int old = *kept[i];
        *kept[i] = fcntl(old, F_DUPFD_CLOEXEC, FIRST_FREE + (int)count);
    }
    int next = FIRST_FREE;
    for (size_t i = 0; i < count; i++) {
        CLEANUP(files_close) int old = *kept[i];
        if (old >= 0)
            *kept[i] = dup3(old, next++, O_CLOEXEC);
    }
    syscall(SYS_close_range, next, ~0U, 0); /* before Linux 5.9 they stay open */

    close(STDIN_FILENO);
    open("/dev/null", O_RDWR);
    dup2(STDIN_FILENO, STDOUT_FILENO);
    if (fcntl(STDERR_FILENO, F_GETFD) < 0)
        dup2(STDIN_FILENO, STDERR_FILENO);
}

void files_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
