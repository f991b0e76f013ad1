#include "plugin.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_KEPT = 2048,
    /* The kernel fills a page of whole lines for each read, so one this short was the last. */
    SHORT_READ = 2048,
    LEAST_ROOM = 8192,
};

static unsigned may_keep;
static char *buffer;
static size_t buffer_size;

void procfile_allow_keeping(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    may_keep = limit.rlim_cur / 8 < MOST_KEPT ? limit.rlim_cur / 8 : MOST_KEPT;
}

void procfile_cleanup(void)
{
    free(buffer);
    buffer = NULL;
    buffer_size = 0;
    may_keep = 0;
}

__attribute__((format(printf, 2, 0))) static int borrow(struct procfile *file,
                                                        const char *path_format, va_list arguments)
{
    if (file && file->open)
        return file->fd;
    char path[PATH_MAX];
    vsnprintf(path, sizeof path, path_format, arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && file && may_keep) {
        may_keep--;
        *file = (struct procfile){.open = true, .fd = fd};
    }
    return fd;
}

static void give_back(const struct procfile *file, int fd)
{
    int error = errno;
    if (!file || !file->open)
        close(fd);
    errno = error;
}

void procfile_close(struct procfile *file)
{
    if (!file->open)
        return;
    close(file->fd);
    file->open = false;
    may_keep++;
}

static bool make_room(size_t used)
{
    if (buffer_size - used >= LEAST_ROOM)
        return true;
    size_t size = 2 * (buffer_size ? buffer_size : LEAST_ROOM);
    char *grown = realloc(buffer, size);
    if (!grown)
        return false;
    buffer = grown;
    buffer_size = size;
    return true;
}

static const char *read_whole(int fd)
{
    size_t used = 0;
    ssize_t length;
    do {
        if (!make_room(used))
            return NULL;
        length = pread(fd, buffer + used, buffer_size - used - 1, (off_t)used);
        if (length < 0)
            return NULL;
        used += length;
    } while (length >= SHORT_READ);
    buffer[used] = '\0';
    return buffer;
}

const char *procfile_read(struct procfile *file, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    int fd = borrow(file, path_format, arguments);
    va_end(arguments);
    if (fd < 0)
        return NULL;
    const char *text = read_whole(fd);
    give_back(file, fd);
    return text;
}

void procfile_list(struct procfile *folder, void (*visit)(pid_t id, void *context), void *context,
                   const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    int fd = borrow(folder, path_format, arguments);
    va_end(arguments);
    if (fd < 0)
        return;

    lseek(fd, 0, SEEK_SET);
    _Alignas(struct dirent64) char entries[8192];
    long length;
    while ((length = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0) {
        for (long at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            uint64_t id;
            if (procfile_numbers(entry->d_name, &id, 1))
                visit((pid_t)id, context);
            at += entry->d_reclen;
        }
    }
    give_back(folder, fd);
}

bool procfile_find(const char *text, const char *key, uint64_t *value)
{
    for (const char *at = text; (at = strstr(at, key)); at++)
        if (at == text || at[-1] == '\n')
            return procfile_numbers(at + strlen(key), value, 1);
    return false;
}

int procfile_numbers(const char *text, uint64_t *numbers, int count)
{
    for (int i = 0; i < count; i++) {
        while (*text == ' ' || *text == '\t' || *text == '-')
            text++;
        if (!isdigit((unsigned char)*text))
            return i;
        for (numbers[i] = 0; isdigit((unsigned char)*text); text++)
            numbers[i] = numbers[i] * 10 + (*text - '0');
    }
    return count;
}
