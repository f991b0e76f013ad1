#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "common/fail.h"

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

char *files_module(const char *name)
{
    AUTO_FREE char *relative = xasprintf(METRIHOST_LIBDIR "/metrihost/%s", name);
    return files_installed(relative);
}

const char *files_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

bool files_exist(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

int files_any_named(const char *folder, const char *pattern)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return -errno;
    const struct dirent *entry;
    while ((entry = readdir(listing)) &&
           (text_matches(entry->d_name, ".?(.)") || !text_matches(entry->d_name, pattern)))
        continue;
    closedir(listing);
    return entry != NULL;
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

/* It walks by descriptors, so that it cannot follow a symbolic link that replaces a folder. */
static int remove_at(int parent, const char *name, int depth)
{
    enum { DEEPEST = 64 };
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR || depth > DEEPEST)
        return -errno;
    CLEANUP(files_close) int folder = openat(parent, name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[1024];
    int error = 0;
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; !error && at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                error = remove_at(folder, entry->d_name, depth + 1);
            at += entry->d_reclen;
        }
    }
    return error || unlinkat(parent, name, AT_REMOVEDIR) == 0 ? error : -errno;
}

int files_remove_at(int parent, const char *name)
{
    return remove_at(parent, name, 0);
}

int files_remove_tree(const char *path)
{
    int error = files_remove_at(AT_FDCWD, path);
    return error ? fail(-error, "cannot remove %s: %m", path) : 0;
}

char *files_path_of(int fd)
{
    return xasprintf("/proc/self/fd/%d", fd);
}

bool files_is_at(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

bool files_are_private(int folder)
{
    struct stat status;
    return fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

int files_read_text(const char *path, char **text)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(errno, "cannot open %s: %m", path);
    *text = xstrdup("");
    ssize_t size = getdelim(text, &(size_t){1}, '\0', file);
    int error = size < 0 && !feof(file) ? fail(errno, "cannot read %s: %m", path) : 0;
    fclose(file);
    return error;
}

void files_matching(const char *pattern, struct strings *paths)
{
    CLEANUP(globfree) glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        strings_add(paths, found.gl_pathv[i]);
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

static void close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    DIR *listing = opendir("/proc/self/fd"); /* before Linux 5.9 */
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (atoi(entry->d_name) >= first && atoi(entry->d_name) != dirfd(listing))
            close(atoi(entry->d_name));
    if (listing)
        closedir(listing);
}

void files_keep_only(int *const *kept, size_t count)
{
    enum { FIRST_FREE = STDERR_FILENO + 1 };
    /* They are first moved above the final range, so that dup3 closes none that is kept. */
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
    close_from(next);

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
