#include "trace/read/reader_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "common/fail.h"
#include "trace/otf2/otf2_error.h"

int reader_damaged(const char *anchor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *how = xvasprintf(format, arguments);
    va_end(arguments);
    return fail(EBADMSG, "%s is damaged: %s. If it is a copy, copy the whole folder again", anchor,
                how);
}

static const char *remedy_for(int code)
{
    switch (code) {
    case EACCES:
    case EPERM:
        return ". Its owner can allow it with `chmod -R a+rX` on the run's folder";
    case EMFILE:
        return ". Raise `ulimit -n`";
    case ENFILE:
    case ENOMEM:
        return ". Try again when the machine is less busy";
    default:
        return "";
    }
}

int reader_cannot_read(const char *path, int code)
{
    return fail(code, "cannot read %s: %m%s", path, remedy_for(code));
}

int reader_library_failed(const char *anchor, const char *path, const char *damage)
{
    int error = otf2_error_check(OTF2_SUCCESS);
    if (error && error != -EIO) /* which stands for all of the library's own errors */
        return reader_cannot_read(path, -error);
    return reader_damaged(anchor, "%s %s", path == anchor ? "it" : path, damage);
}

/* libotf2 does not notice a short read, and goes on through whatever its buffer held before. */
int reader_check_file(const char *anchor, const char *path, uint64_t *size)
{
    static const unsigned char end_of_file[] = {2, 1};
    CLEANUP(files_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT) {
        reader_damaged(anchor, "%s is missing", path);
        return -ENOENT;
    }
    off_t length = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    unsigned char end[sizeof end_of_file] = {0};
    if (length < 0 || (length >= READER_EMPTY_FILE_SIZE &&
                       pread(fd, end, sizeof end, length - (off_t)sizeof end) < 0))
        return reader_cannot_read(path, errno);
    if (memcmp(end, end_of_file, sizeof end) != 0)
        return reader_damaged(anchor, "%s is cut short", path);
    *size = (uint64_t)length;
    return 0;
}
